"""The vector loop of direct.pyx for a variance, which adds the distances of its cells from a pivot."""

from planewise._pool.nhwc.folds cimport *
from planewise._pool.reductions.finisher cimport *


cdef inline void fold_moments(
    const Reducer* r, Finisher* f, const char* p, char* q, const Py_ssize_t* taps, int count, int lanes, bint whole
) noexcept nogil:
    """A window's first valid cell is its pivot."""
    cdef Emitter e
    cdef Cells sums = nothing(r), cell
    cdef vec pivot = v_zero()
    cdef int t
    set_pivot(r, v_zero())
    for t in range((count if r.kind.gaps else min(count, 1)) - 1, -1, -1):
        cell = read(r, p + taps[t], 0, lanes, whole)
        pivot = v_if_greater(cell.second, v_zero(), cell.third, pivot, F64)
    set_pivot(r, pivot)
    for t in range(not r.kind.gaps and count > 1, count):  # a lone infinity must meet itself
        sums = combine(r, sums, read(r, p + taps[t], 0, lanes, whole))
    if not r.kind.gaps:
        sums.second = all_of(count)
    if r.kind.ending == AS_IS:
        emit(r, &e, q, as_moments(r, sums), v_zero(), lanes, whole, NULL)
    else:
        put_result(r, f, q, variance_from(f, sums, all_of(1.0 / MOST_TAPS), NULL), lanes, whole)


cdef inline void moments_loop(Reducer r, bint common, const Block* block, const void* given) noexcept nogil:
    cdef const Task* task = <const Task*>given
    cdef Py_ssize_t left, j, k
    cdef const char* p
    cdef char* q
    cdef Finisher f
    cdef int count, w
    if r.kind.ending != AS_IS:
        f = finisher_within(&r, 3)
    for k in range(block.outer.count):
        for w in range(task.windows):
            for j in range(block.inner.count):
                p, q = source_at(block, k, j) + task.groups[w].first, target_at(block, k, j) + w * task.target_step
                left, count = block.run, task.groups[w].taps
                while left >= r.lanes:
                    fold_moments(&r, &f, p, q, task.taps.offsets, count, r.lanes, True)
                    p, q, left = p + r.width, q + r.lanes * size_of(r.kind.result), left - r.lanes
                if left:
                    fold_moments(&r, &f, p, q, task.taps.offsets, count, left, False)
