"""Folds along one axis, of any number of taps."""

from planewise._kernels.codes cimport *
from planewise._kernels.machine cimport loops
from planewise._kernels.nest cimport Nest, build_nest, walk_loops
from planewise._kernels.pooling.geometry cimport *
from planewise._kernels.pooling.work cimport *
from planewise._kernels.tasks cimport *


cdef inline void fold(const Context* context, const Work* work, FoldTask* task) noexcept nogil:
    cdef Py_ssize_t misfit = 0 if task.count > 1 else 1
    cdef Nest nest
    cdef int t
    for t in range(task.count):
        misfit |= task.taps[t]
    if context.finishing != NULL and context.divisor_per_tap:
        context.finishing.divisor = context.divisor_per_tap * task.count
    if not task.repeated:
        run_folds(context, work, &task.reading, loops.fold, misfit)
        return
    # The lanes to leave out are those of one vector, so runs must not merge.
    start_reading(context, work.recipe, &task.reading)
    task.reading.second_lane = 0
    build_nest(&nest, work.dims, CHANNEL, 0, 0)
    walk_loops(nest.loops, nest.depth, work.dims[CHANNEL].count, loops.fold, task, work.source, work.target)


cdef inline void set_taps(FoldTask* task, int count, Py_ssize_t step) noexcept nogil:
    cdef int t
    task.count, task.repeated, task.piles, task.halving = count, 0, False, NULL
    for t in range(count):
        task.taps[t] = t * step


cdef inline void fold_few(
    const Context* context, const Work* work, int taps, Py_ssize_t step, int repeated
) noexcept nogil:
    cdef FoldTask task
    set_taps(&task, taps, step)
    if repeated:
        task.repeated = repeated
        task.taps[taps - 1] -= repeated * size_of(work.recipe.source)
    fold(context, work, &task)


cdef inline Py_ssize_t make_piles(
    const Context* context, const Work* work, Py_ssize_t taps, Py_ssize_t step, Py_ssize_t size
) noexcept nogil:
    """Fold the taps of one run into parts `size` apart, one tap at a time, and return how many parts."""
    cdef Block block = Block(work.source, work.target, Loop(1, 0, 0), Loop(1, step, 0), work.dims[CHANNEL].count)
    cdef Py_ssize_t parts = steps_within(taps, MAX_TAPS + 1), _
    cdef FoldTask task
    set_taps(&task, 1, 0)
    start_reading(context, work.recipe, &task.reading)
    task.reading.second_lane = <unsigned>loops.vector_bytes // size_of(work.recipe.lane)
    for _ in range(parts):
        block.inner.count, task.piles = 1, False
        loops.fold(&block, &task)
        block.source, block.inner.count, task.piles = block.source + step, min(taps - 1, MAX_TAPS), True
        loops.fold(&block, &task)
        block.source, block.target, taps = block.source + MAX_TAPS * step, block.target + size, taps - MAX_TAPS - 1
    return parts


cdef inline Py_ssize_t make_eights(
    const Context* context, Work* work, Py_ssize_t taps, Py_ssize_t step, int repeated, Py_ssize_t size
) noexcept nogil:
    """Fold the taps into parts `size` apart, of eight each and two to nine in the last, and return how many."""
    cdef Py_ssize_t parts = (taps - 2) // 8
    # A tile has one batch item, which frees that loop for the parts. One further in reads memory in order.
    cdef int axis = WIDTH if work.dims[WIDTH].count == 1 else BATCH
    # Parts that take every so-manyth pixel make long runs of short ones.
    cdef bint interleaves = axis == WIDTH and 0 < step < 2048
    work.dims[axis] = Loop(parts, step if interleaves else 8 * step, size)
    fold_few(context, work, 8, parts * step if interleaves else step, 0)
    work.source, work.target, work.dims[axis].count = work.source + parts * 8 * step, work.target + parts * size, 1
    fold_few(context, work, taps - 8 * parts, step, repeated)
    return parts + 1


cdef inline void fold_line(
    const Context* context, const Work* work, Py_ssize_t taps, Py_ssize_t step, int repeated, char* free
) noexcept nogil:
    """Fold evenly spaced taps. The last is drawn back by `repeated` lanes, which it leaves out.

    Many taps go up a tree, which keeps sums accurate and reads few streams at a time.
    """
    if taps <= MAX_TAPS:
        fold_few(context, work, taps, step, repeated)
        return
    cdef Context parts_context = context[0]
    cdef Work level = work[0]
    cdef Py_ssize_t size = pack_target(level.dims, size_of(work.recipe.lane)), shift = 0, parts
    cdef char* partial
    cdef int axis
    parts_context.finishing, parts_context.piles = NULL, False
    if context.piles:  # in step with the source, or its loads would seem to depend on the last few stores
        shift, size = (work.source - free) & 4095, (size + 63) & ~63
    level.target = partial = free + shift
    if context.piles:
        parts = make_piles(&parts_context, &level, taps, step, size)
    else:
        parts = make_eights(&parts_context, &level, taps, step, repeated, size)
    take(&free, shift + parts * size)
    level.source, level.target, level.recipe = partial, work.target, context.ready
    turn_around(level.dims)
    for axis in range(AXES):
        level.dims[axis].target_step = work.dims[axis].target_step
    parts_context.finishing = context.finishing
    fold_line(&parts_context, &level, parts, size, 0, free)
