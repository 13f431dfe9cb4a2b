"""The slide loop: a fold for several neighbouring windows at once, which reduces what they share once.

Window j of a set covers taps j to j + kernel - 1. The taps that all of them cover are the core.
"""

from planewise._kernels.codes cimport *
from planewise._kernels.loops.cells cimport *
from planewise._kernels.loops.finish cimport Finisher, emit
from planewise._kernels.loops.vector cimport *
from planewise._kernels.tasks cimport Block, SlideTask, source_at, target_at


ctypedef struct Width:
    int lanes
    bint whole  # a constant: whether those fill a vector, and their source type is a constant too


cdef inline Cells cells_at(const Reducer* r, const char* p, Py_ssize_t tap, Width width) noexcept nogil:
    return read(r, p, tap, width.lanes, width.whole)


cdef inline Cells pair_at(const Reducer* r, const char* p, Py_ssize_t tap, Py_ssize_t step, Width width) noexcept nogil:
    return combine(r, cells_at(r, p, tap, width), cells_at(r, p, tap + step, width))


cdef inline Cells combine_before(const Reducer* r, Cells earlier, Cells total) noexcept nogil:
    # Only positions care for the order, and an extremum is quicker with the fresh cells second.
    if r.operator == BEST:
        return combine(r, earlier, total)
    return combine(r, total, earlier)


cdef inline void slide_vector(
    const Reducer* r, const Finisher* f, const SlideTask* s, const char* p, char* q, int count, int most, Width width
) noexcept nogil:
    cdef Py_ssize_t tap = s.before * s.step, step = s.step
    cdef Cells core = cells_at(r, p, tap, width), after = nothing(r)
    cdef Cells windows[MOST_WINDOWS]
    cdef int left = s.core - 1, j
    while left >= 4:
        after = combine(r, pair_at(r, p, tap + step, step, width), pair_at(r, p, tap + 3 * step, step, width))
        core = combine(r, core, after)
        tap, left = tap + 4 * step, left - 4
    while left:
        tap, left = tap + step, left - 1
        core = combine(r, core, cells_at(r, p, tap, width))

    windows[most - 1] = core
    # `most` is a constant even where the count is not, which keeps the windows in registers.
    for j in range(most - 2, -1, -1):
        if count - 1 - s.before <= j < count - 1:
            core = combine_before(r, cells_at(r, p, (s.before - (count - 1 - j)) * step, width), core)
        windows[j] = core
    for j in range(most):
        if j >= count:
            break
        if 1 <= j <= s.after:
            core = cells_at(r, p, tap + j * step, width)
            if j > 1:
                core = combine(r, after, core)
            after = core
        if j and s.after:
            windows[j] = combine(r, windows[j], after)
        emit(r, f, q + j * s.target_step, placed(r, windows[j], p), f.uniform, width.lanes, width.whole)


cdef inline void slide_sets(
    const Reducer* r, const Finisher* f, const Block* block, const SlideTask* task, int count, bint whole
) noexcept nogil:
    cdef int lanes = VECTOR_BYTES // size_of(r.lane) if whole else min(VECTOR_BYTES // size_of(r.lane), block.run)
    cdef Py_ssize_t last = block.run - lanes, second = task.reading.second_lane, i, following, j, k, t
    cdef Block b = block[0]
    cdef SlideTask s = task[0]
    cdef const char* p
    cdef char* q
    for k in range(b.outer.count):
        for j in range(b.inner.count):
            p, q = source_at(&b, k, j), target_at(&b, k, j)
            i, following = 0, second
            while True:
                if unlikely(s.reading.ahead):  # the taps that the set before did not read
                    for t in range(s.core - 1, s.core + count - 1):
                        v_prefetch(p + i * size_of(r.source) + (s.before + t) * s.step + 512)
                slide_vector(
                    r, f, &s, p + i * size_of(r.source), q + i * size_of(r.lane),
                    count, count if whole else MANY_WINDOWS, Width(lanes, whole),
                )
                if i == last:
                    break
                i, following = min(following, last), following + lanes


cdef inline void slide(
    const Reducer* r, const Finisher* f, const Block* block, const SlideTask* task, bint common
) noexcept nogil:
    """Only a `common` reduction gets a loop for each size of set."""
    if not common or block.run * size_of(r.lane) < VECTOR_BYTES:
        slide_sets(r, f, block, task, task.windows, False)
    elif task.windows == FEW_WINDOWS:
        slide_sets(r, f, block, task, FEW_WINDOWS, True)
    elif task.windows == MOST_WINDOWS and r.prepare == READY and not has_twin(r):
        slide_sets(r, f, block, task, MOST_WINDOWS, True)
    else:
        slide_sets(r, f, block, task, MANY_WINDOWS, True)
