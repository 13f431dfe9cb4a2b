"""The pass for windows of many small pixels: fold each into one vector, then halve those together."""

from planewise._kernels.codes cimport *
from planewise._kernels.machine cimport loops
from planewise._kernels.nest cimport Nest, build_nest, walk_loops
from planewise._kernels.pooling.folding cimport fold_line, set_taps
from planewise._kernels.pooling.geometry cimport *
from planewise._kernels.pooling.sweeping cimport pick
from planewise._kernels.pooling.work cimport *
from planewise._kernels.tasks cimport *


cdef inline Py_ssize_t pixels_per_fold(const Context* context, Py_ssize_t pixel_size) noexcept nogil:
    """A power of two that fits a vector, and every window."""
    cdef Range outputs = context.tile.outputs[WIDTH]
    cdef Py_ssize_t pixels = 1, fewest = loops.vector_bytes // pixel_size, output = outputs.start
    cdef Group group
    while output < outputs.stop:
        group = group_at(&context.windows[WIDTH], output, outputs.stop, context.tile.inputs[WIDTH])
        fewest = min(fewest, group.taps) if group.taps else fewest
        output += group.outputs
    while 2 * pixels <= fewest:
        pixels *= 2
    return pixels


cdef inline bint fold_by_fours(
    const Context* context, const Work* work, Py_ssize_t pixels, char* target
) noexcept nogil:
    """Leave a quarter of so many pixels of each window, if the windows are alike and fill whole vectors."""
    cdef Py_ssize_t channels = work.dims[CHANNEL].count, item_size = size_of(work.recipe.source)
    cdef Range outputs = context.tile.outputs[WIDTH]
    cdef Work part = work[0]
    cdef FoldTask task
    cdef Nest nest
    if pixels < 4 or pixels * channels * size_of(work.recipe.lane) != loops.vector_bytes:
        return False
    part.dims[CHANNEL].count = pixels * channels // 4
    pack_target(part.dims, size_of(work.recipe.lane))
    cdef Group group = aim(context, WIDTH, outputs.start, work.source, target, part.dims[WIDTH], &part)
    build_nest(&nest, part.dims, CHANNEL, 0, 0)
    cdef bint alike = group.outputs == length(outputs) and 0 < group.taps <= MAX_TAPS * pixels
    if not alike or not nest.depth or nest.loops[0].count < 4:
        return False
    set_taps(&task, steps_within(group.taps, pixels), pixels * channels * item_size)
    task.repeated, task.halving = (-group.taps & (pixels - 1)) * channels, context.sweep.segments[0].tables
    task.taps[task.count - 1] = (group.taps - pixels) * channels * item_size
    start_reading(context, work.recipe, &task.reading)
    walk_loops(nest.loops, nest.depth, 1, loops.fold, &task, part.source, target)
    return True


cdef inline void fold_each(
    const Context* context, const Work* work, Py_ssize_t pixels, char* target, char* free
) noexcept nogil:
    """Leave so many pixels of each window."""
    cdef Py_ssize_t channels = work.dims[CHANNEL].count, item_size = size_of(work.recipe.source)
    cdef Py_ssize_t output = context.tile.outputs[WIDTH].start
    cdef Work part = work[0]
    cdef Group group
    part.dims[CHANNEL] = Loop(pixels * channels, item_size, 0)
    pack_target(part.dims, size_of(work.recipe.lane))
    cdef Loop dim = part.dims[WIDTH]
    while output < context.tile.outputs[WIDTH].stop:
        group = aim(context, WIDTH, output, work.source, target, dim, &part)
        fold_line(
            context, &part, steps_within(group.taps, pixels), pixels * channels * item_size,
            (-group.taps & (pixels - 1)) * channels, free,
        )
        output += group.outputs


cdef inline void collapse(const Context* context, bint by_fours, const Work* work, char* free) noexcept nogil:
    cdef Work part = work[0]
    cdef Py_ssize_t size = pack_target(part.dims, size_of(work.recipe.lane))  # of one pixel for each window
    cdef Py_ssize_t pixel_size = part.dims[WIDTH].target_step, pixels = pixels_per_fold(context, pixel_size)
    cdef char* folded = take(&free, size * pixels)
    cdef char* halved = take(&free, size * pixels // 2)
    cdef Work flat
    cdef int axis
    if by_fours and fold_by_fours(context, work, pixels, folded):
        pixels //= 4
    else:
        fold_each(context, work, pixels, folded, free)
    for axis in range(WIDTH):
        flat.dims[axis].count = 1
    while pixels > 1:
        pixels, flat.target = pixels // 2, halved
        pick(context, &flat, size * pixels // pixel_size, folded)
        folded, halved = halved, folded
    turn_around(part.dims)
    for axis in range(AXES):
        part.dims[axis].target_step = work.dims[axis].target_step
    part.source, part.recipe = folded, context.ready
    fold_line(context, &part, 1, 0, 0, free)
