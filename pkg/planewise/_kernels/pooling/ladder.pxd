"""The pass for wide windows that overlap, whose cost grows with the logarithm of the kernel."""

from planewise._kernels.codes cimport *
from planewise._kernels.pooling.folding cimport fold, fold_line, set_taps
from planewise._kernels.pooling.geometry cimport *
from planewise._kernels.pooling.sweeping cimport pick
from planewise._kernels.pooling.work cimport *
from planewise._kernels.tasks cimport *


cdef enum:
    LADDER_BYTES = 18 << 10  # so that two such buffers stay in the first cache


cdef inline int radix_for(Py_ssize_t taps) noexcept nogil:
    """With the remainder it makes at most five taps, for which folds have loops of their own."""
    return 5 if taps % 5 == 0 else 4 if taps % 4 <= 1 else 3


cdef inline void climb(
    const Context* context, const Work* work, Py_ssize_t taps, Py_ssize_t step,
    const char* cells, char* rungs, Py_ssize_t size
) noexcept nogil:
    """Do the work, a fold of `taps` of the `size` bytes of cells, as a fold of a few sparser folds."""
    cdef int radix = radix_for(taps), t
    cdef Py_ssize_t sparser = taps // radix
    cdef FoldTask task
    if taps <= 5:
        set_taps(&task, taps, step)
    else:
        climb_flat(context, sparser, radix * step, cells, rungs, size)
        set_taps(&task, radix + taps % radix, step)
        for t in range(task.count):
            task.taps[t] += rungs - cells if t < radix else (sparser - 1) * radix * step
    fold(context, work, &task)


cdef inline void climb_flat(
    const Context* context, Py_ssize_t taps, Py_ssize_t step, const char* cells, char* rungs, Py_ssize_t size
) noexcept nogil:
    """Reduce the window at every cell into the rungs, taking all rows as one."""
    cdef int lane_size = size_of(context.ready.lane), axis
    cdef Work flat
    flat.source, flat.target, flat.recipe = cells, rungs, context.ready
    for axis in range(CHANNEL):
        flat.dims[axis].count = 1
    # Whole vectors, as the rungs are folded in place and no vector may be done twice.
    flat.dims[CHANNEL] = Loop(((size - (taps - 1) * step + 63) & ~63) // lane_size, lane_size, lane_size)
    climb(context, &flat, taps, step, cells, rungs, size)


cdef inline void pad_cells(
    const Context* context, int axis, const Work* work, Range real, Py_ssize_t extent
) noexcept nogil:
    cdef Work padding = work[0]
    turn_around(padding.dims)
    if real.start > 0:
        padding.dims[axis].count = real.start
        fold_line(context, &padding, 0, 0, 0, NULL)
    if real.stop < extent:
        padding.target += real.stop * padding.dims[axis].target_step
        padding.dims[axis].count = extent - real.stop
        fold_line(context, &padding, 0, 0, 0, NULL)


cdef inline void ladder(const Context* context, int axis, const Work* work, char* free) noexcept nogil:
    cdef const Window* w = &context.windows[axis]
    cdef Range outputs = context.tile.outputs[axis], inputs = context.tile.inputs[axis]
    # Leave out the taps that are padding for every output.
    cdef Py_ssize_t start = window_start(w, outputs.start), reach = (length(outputs) - 1) * w.stride
    cdef Py_ssize_t skipped = steps_within(inputs.start - start - reach, w.dilation)
    cdef Py_ssize_t taps = min(w.kernel, steps_within(inputs.stop - start, w.dilation)) - skipped
    if taps <= 0:
        fold_line(context, work, 0, 0, 0, free)
        return
    start += skipped * w.dilation
    cdef Py_ssize_t extent = reach + (taps - 1) * w.dilation + 1
    cdef Range real = Range(min(max(inputs.start - start, 0), extent), min(inputs.stop - start, extent))
    cdef Work part = work[0]
    part.dims[axis].count = extent
    cdef Py_ssize_t size = pack_target(part.dims, size_of(work.recipe.lane))
    cdef Py_ssize_t step = part.dims[axis].target_step, each, done
    cdef int outer

    for outer in range(axis if size > LADDER_BYTES else 0):
        if work.dims[outer].count > 1:
            each = max(LADDER_BYTES // part.dims[outer].target_step, 1)
            part, done = work[0], 0
            while done < work.dims[outer].count:
                part.source = work.source + done * work.dims[outer].source_step
                part.target = work.target + done * work.dims[outer].target_step
                part.dims[outer].count = min(each, work.dims[outer].count - done)
                ladder(context, axis, &part, free)
                done += each
            return

    cdef char* cells = take(&free, size)
    if length(real) < extent:
        part.recipe, part.target = context.ready, cells
        pad_cells(context, axis, &part, real, extent)
    if length(real) > 0:
        part.source = work.source + (start + real.start - inputs.start) * work.dims[axis].source_step
        part.recipe, part.target, part.dims[axis].count = work.recipe, cells + real.start * step, length(real)
        fold_line(context, &part, 1, 0, 0, free)

    turn_around(part.dims)
    for outer in range(AXES):
        part.dims[outer].target_step = work.dims[outer].target_step
    part.source, part.target, part.recipe = cells, work.target, context.ready
    cdef char* rungs = take(&free, size)
    cdef Py_ssize_t tap_step = w.dilation * step if taps > 1 else 0
    if axis != WIDTH or context.sweep == NULL:
        part.dims[axis].count, part.dims[axis].source_step = length(outputs), w.stride * step
        climb(context, &part, taps, tap_step, cells, rungs, size)
        return
    # Small pixels that are a stride apart: reduce every window, then pick those that are wanted.
    climb_flat(context, taps, tap_step, cells, rungs, size)
    pick(context, &part, length(outputs), rungs)
