"""Axes, windows and tiles. Every array is folded into six axes: batch, plane, D, H, W, channel."""

from planewise._kernels.tasks cimport Loop


cdef enum:
    BATCH, PLANE, DEPTH, HEIGHT, WIDTH, CHANNEL, AXES


# Output i covers `kernel` cells, `dilation` apart, from i * stride - before. If `bins` is not 0,
# it covers bin first_bin + i of that many, over `kernel` cells from -before.
ctypedef struct Window:
    Py_ssize_t size
    Py_ssize_t outputs
    Py_ssize_t kernel
    Py_ssize_t stride
    Py_ssize_t dilation
    Py_ssize_t before
    Py_ssize_t bins
    Py_ssize_t first_bin


ctypedef struct Range:
    Py_ssize_t start
    Py_ssize_t stop


# Some outputs, and the input cells to reduce into them. Any other cell counts as padding.
ctypedef struct Tile:
    Range outputs[AXES]
    Range inputs[AXES]


# Consecutive outputs whose windows each have `taps` cells, one stride on from the last.
ctypedef struct Group:
    Py_ssize_t outputs
    Py_ssize_t taps
    Py_ssize_t first  # the first cell of the first window


cdef inline Py_ssize_t length(Range r) noexcept nogil:
    return r.stop - r.start


cdef inline Py_ssize_t window_start(const Window* w, Py_ssize_t output) noexcept nogil:
    if w.bins:
        return (w.first_bin + output) * w.kernel // w.bins - w.before
    return output * w.stride - w.before


cdef inline Py_ssize_t window_taps(const Window* w, Py_ssize_t output) noexcept nogil:
    if w.bins:
        return ((w.first_bin + output + 1) * w.kernel - 1) // w.bins + 1 - w.before - window_start(w, output)
    return w.kernel


cdef inline Py_ssize_t steps_within(Py_ssize_t cells, Py_ssize_t step) noexcept nogil:
    """How many of 0, step, 2 * step and so on are below `cells`."""
    if cells <= 0:
        return 0
    return cells if step == 1 else (cells - 1) // step + 1


cdef inline Group group_at(const Window* w, Py_ssize_t output, Py_ssize_t stop, Range cells) noexcept nogil:
    """The group that starts at `output` and ends by `stop`, with its windows clipped to `cells`."""
    cdef Py_ssize_t start = window_start(w, output), taps = window_taps(w, output)
    cdef Py_ssize_t room = cells.stop - start - (taps - 1) * w.dilation
    cdef Py_ssize_t skipped = steps_within(cells.start - start, w.dilation)
    if skipped == 0 and room > 0:
        return Group(1 if w.bins else min(stop - output, steps_within(room, w.stride)), taps, start)
    taps = min(taps, steps_within(cells.stop - start, w.dilation)) - skipped
    if taps <= 0:
        return Group(1, 0, cells.start)
    return Group(1, taps, start + skipped * w.dilation)


cdef inline Range cells_under(const Window* w, Range outputs) noexcept nogil:
    cdef Py_ssize_t last = window_start(w, outputs.stop - 1)
    cdef Py_ssize_t span = (window_taps(w, outputs.stop - 1) - 1) * w.dilation + 1
    # The last tile takes any cells left over, which keeps whole rows contiguous.
    cdef Py_ssize_t stop = w.size if outputs.stop == w.outputs else last + min(span, w.size - last)
    return Range(max(window_start(w, outputs.start), 0), stop)


cdef inline Py_ssize_t pack_target(Loop* dims, Py_ssize_t item_size) noexcept nogil:
    """Make the target of a box dense, and return its bytes."""
    cdef int axis
    for axis in range(AXES - 1, -1, -1):
        dims[axis].target_step = item_size
        item_size *= dims[axis].count
    return item_size


cdef inline void turn_around(Loop* dims) noexcept nogil:
    """What was the target becomes the source."""
    cdef int axis
    for axis in range(AXES):
        dims[axis].source_step = dims[axis].target_step


cdef inline char* take(char** free, Py_ssize_t size) noexcept nogil:
    """Claim scratch memory, with a line to spare for loops that round up to whole vectors."""
    cdef char* claimed = free[0]
    free[0] += (size + 127) & ~63
    return claimed
