"""The slide loop: a fold for several neighbouring windows at once, which reduces what they share once.

Window j of a set covers taps j to j + kernel - 1. The taps that all of them cover are the core.
"""

from planewise._kernels.codes cimport *
from planewise._kernels.loops.cells cimport *
from planewise._kernels.loops.finish cimport Finisher, emit
from planewise._kernels.loops.vector cimport *
from planewise._kernels.tasks cimport SLIDE_WINDOWS, Block, FoldTask, Slide


cdef inline Cells read_pair(const Reducer* r, const char* p, Py_ssize_t tap, Py_ssize_t step, int lanes) noexcept nogil:
    cdef Cells first = read(r, p, tap, lanes, False)
    return combine(r, first, read(r, p, tap + step, lanes, False))


cdef inline void slide_vector(
    const Reducer* r, const Finisher* f, const Slide* s, const char* p, char* q, int lanes
) noexcept nogil:
    cdef Py_ssize_t tap = s.core_start, step = s.step
    cdef Cells core = read(r, p, tap, lanes, False), after = nothing(r)
    cdef Cells windows[SLIDE_WINDOWS]
    cdef int left = s.core - 1, j
    while left >= 4:
        after = combine(r, read_pair(r, p, tap + step, step, lanes), read_pair(r, p, tap + 3 * step, step, lanes))
        core = combine(r, core, after)
        tap, left = tap + 4 * step, left - 4
    while left:
        tap, left = tap + step, left - 1
        core = combine(r, core, read(r, p, tap, lanes, False))

    windows[SLIDE_WINDOWS - 1] = core
    for j in range(1, SLIDE_WINDOWS):
        if j <= s.before:
            core = combine(r, read(r, p, s.core_start - j * step, lanes, False), core)
        windows[SLIDE_WINDOWS - 1 - j] = core
    for j in range(SLIDE_WINDOWS):
        if 1 <= j <= s.after:
            core = read(r, p, tap + j * step, lanes, False)
            if j > 1:
                core = combine(r, after, core)
            after = core
        if j and s.after:
            windows[j] = combine(r, windows[j], after)
        emit(r, f, q + j * s.target_step, placed(r, windows[j], p), lanes, False)


cdef inline void slide(const Reducer* r, const Finisher* f, const Block* block, const FoldTask* task) noexcept nogil:
    cdef int full = VECTOR_BYTES // size_of(r.lane), lanes = min(block.run, full)
    cdef Py_ssize_t last = block.run - lanes, second = task.second_lane, i, following, j, k
    cdef Block b = block[0]
    cdef Slide s = task.slide
    cdef const char* p
    cdef char* q
    for k in range(b.outer.count):
        for j in range(b.inner.count):
            p = b.source + k * b.outer.source_step + j * b.inner.source_step
            q = b.target + k * b.outer.target_step + j * b.inner.target_step
            i, following = 0, second
            while True:
                slide_vector(r, f, &s, p + i * size_of(r.source), q + i * size_of(r.lane), lanes)
                if i == last:
                    break
                i, following = min(following, last), following + full
