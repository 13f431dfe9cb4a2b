"""The windows of selection.pyx that an edge clips, by staging their cells for its loop.

Padding becomes a chessboard of the least and greatest values. That gives one middle cell, and the opposite
chessboard gives the other.
"""

from planewise._pool.passes cimport *
from planewise._runtime.transfer cimport Mover, copy
from planewise._simd.convert cimport *
from planewise._simd.cpu cimport FloatState, restore_floats, use_default_floats


cdef enum:
    LONGEST_EDGE = 1024  # outputs, to stage at once


# A block's source is the first cell of its first window, and its run a vector or more.
ctypedef struct Task:
    int kernel
    Py_ssize_t tap  # from a cell to the next along a row
    Loop rows


cdef inline void fill_alternately(char* cells, Py_ssize_t size, Type type) noexcept nogil:
    cdef int64_t greatest = infinity_bits(type) if is_float(type) else magnitude_bits(type) if is_signed(type) else -1
    cdef int64_t least = greatest | sign_bit(type) if is_float(type) else ~greatest
    cdef vec pattern = v_zip_low(v_bits(least, type), v_bits(greatest, type), size_of(type))
    cdef Py_ssize_t i
    for i in range(size // VECTOR_BYTES):
        v_store(cells + i * VECTOR_BYTES, pattern)


cdef inline void halve_sums(char* medians, Py_ssize_t count, Type lane, vec flip) noexcept nogil:
    cdef Py_ssize_t size = count * size_of(lane)
    cdef char* stop = medians + size
    cdef vec a, b
    while medians < stop:
        a, b = v_load(medians), v_load(medians + size)
        if is_float(lane):
            v_store(medians, midpoint(a, b, lane))
        else:
            v_store(medians, v_xor(key_midpoint(v_xor(a, flip), v_xor(b, flip), flip, lane), flip))
        medians += VECTOR_BYTES


cdef inline void take_midpoints(char* medians, Py_ssize_t count, Type type) noexcept nogil:
    """Of each of some medians and the one that is `count` further on."""
    if type == U8:
        halve_sums(medians, count, I8, v_bits(sign_bit(I8), I8))
    elif size_of(type) == 2:
        halve_sums(medians, count, I16, v_bits(sign_bit(I16) * (type == U16), I16))
    elif type == F32:
        halve_sums(medians, count, F32, v_zero())
    else:
        halve_sums(medians, count, F64, v_zero())


cdef inline void run_staged(
    Context* context, const Pass* step, const Box* box, const Range* outputs, int along, Py_ssize_t opposite
) noexcept nogil:
    """Some outputs along H and W, with all planes and channels side by side.

    Their cells are staged twice. But the two lines under a 3x3 edge can lie between both chessboards, and so the
    second place is free for the other edge, if that is `opposite` outputs away.
    """
    cdef Type source = context.chain.elements.kind.source, result = context.finishing.finish.result
    cdef int across = HEIGHT + WIDTH - along, kernel = step.option, depth = context.worker.arena.depth, place, axis
    cdef Py_ssize_t size = size_of(source), lanes = VECTOR_BYTES // size, once = length(outputs[along]) + kernel - 1
    cdef bint between = length(cells_under(&context.axes[across].window, outputs[across])) == 2 == kernel - 1
    cdef Py_ssize_t rows = length(outputs[across]) + between, places = 2 if opposite or not between else 1
    cdef Loop copies_in[AXES]
    cdef Loop copies_out[AXES]
    for place in range(3, 0, -1):
        axis = CHANNEL if place == 3 else place
        copies_in[place] = Loop(box.dims[axis].count, box.dims[axis].source_step, once * size)
        copies_out[place] = Loop(box.dims[axis].count, once * size_of(result), box.dims[axis].target_step)
        once *= box.dims[axis].count
    once = once if between else max(once, lanes) | 1  # odd steps make the chessboards
    cdef Py_ssize_t run = ceil_divide(places * once, lanes) * lanes, pitch = run + kernel
    cdef Task task = Task(kernel, size, Loop(rows, pitch * size, run * size_of(result)))
    cdef Py_ssize_t staged_bytes = ceil_divide((rows + kernel - 1) * pitch, lanes) * VECTOR_BYTES
    cdef char* staged = claim(context.worker.arena, staged_bytes + rows * task.rows.target_step)
    if staged == NULL or not goes_on(context.worker, 8 * rows * run):
        return
    cdef char* medians = staged + staged_bytes
    cdef const char* p = box.source
    cdef char* q = box.target
    cdef char* first = staged
    cdef const Window* w
    cdef Range real
    cdef Py_ssize_t apart
    copies_in[0] = Loop(places, max(opposite - 1, 0) * box.dims[across].source_step, once * size)
    copies_out[0] = Loop(1 + (opposite > 0), once * size_of(result), opposite * box.dims[across].target_step)
    for place in range(4, AXES):
        axis = across if place == 4 else along
        w, apart = &context.axes[axis].window, size if axis == along else pitch * size
        real = cells_under(w, outputs[axis])
        copies_in[place] = Loop(length(real), box.dims[axis].source_step, apart)
        copies_out[place] = Loop(
            length(outputs[axis]), size_of(result) * (1 if axis == along else run), box.dims[axis].target_step
        )
        p += (real.start - context.tile.inputs[axis].start) * box.dims[axis].source_step
        q += (outputs[axis].start - context.tile.outputs[axis].start) * box.dims[axis].target_step
        first += apart * (1 if between and axis == across else real.start - window_start(w, outputs[axis].start))
    cdef Mover mover = Mover(size, 1, context.elements.end)
    fill_alternately(staged, staged_bytes, source)
    copy(&mover, copies_in, AXES, p, first)
    walk_loops(copies_in, 0, run, step.loop, &task, staged, medians)
    cdef FloatState state
    if is_float(source):  # the unused lanes may make a NaN, which is no news
        state = use_default_floats()
    for apart in range(rows - between):
        take_midpoints(medians + apart * task.rows.target_step, run if between else once, result)
    if is_float(source):
        restore_floats(state)
    mover = Mover(size_of(result), 1, <const char*>(1ULL << 62))
    copy(&mover, copies_out, AXES, medians, q)
    release(context.worker.arena, depth)


cdef inline void run_edges(
    Context* context, const Pass* step, const Box* box, int along, Range stretch, Range done
) noexcept nogil:
    """A stretch of outputs along H or W, and across that the tile's, on both sides of those that are done."""
    cdef int across = HEIGHT + WIDTH - along, side
    cdef Range[2] sides = [
        Range(context.tile.outputs[across].start, done.start), Range(done.stop, context.tile.outputs[across].stop)
    ]
    cdef bint together = step.option == 3 and length(sides[0]) == 1 == length(sides[1])
    cdef Range outputs[AXES]
    for side in range(2 - together):
        outputs[across], outputs[along].start = sides[side], stretch.start
        while outputs[along].start < stretch.stop and length(sides[side]):
            outputs[along].stop = min(outputs[along].start + LONGEST_EDGE, stretch.stop)
            run_staged(context, step, box, outputs, along, together * (done.stop - sides[0].start))
            outputs[along].start = outputs[along].stop
