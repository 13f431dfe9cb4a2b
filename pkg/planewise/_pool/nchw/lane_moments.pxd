"""The two scans of lane_scan.pyx for a variance, which adds the distances of its cells from a pivot.

A set of windows shares a core of cells, whose mean is the pivot. The more of each window that is, the fewer bits
cancel: five at most for short windows, and one for long ones, whose sums round more often.
"""

from planewise._pool.nchw.prefixes cimport *
from planewise._pool.passes cimport *
from planewise._pool.reductions.finisher cimport *


cdef enum:
    CORE_SHARE = 32  # a window is at most so many cores


cdef inline Py_ssize_t windows_in_set(Py_ssize_t span) noexcept nogil:
    cdef Py_ssize_t most = max(min(span - span // CORE_SHARE - 1, span // 2 + 512), 1)
    return most & -(VECTOR_BYTES // 8) or most


cdef inline Cells total_of(const Reducer* r, const Task* task, const char* row, Range real) noexcept nogil:
    """In every lane."""
    cdef Cells total = nothing(r)
    cdef Py_ssize_t at = real.start
    cdef int level
    while at < real.stop:
        total, at = combine(r, total, cells_at(r, task, row, at, real)), at + r.lanes
    for level in range(MOST_LEVELS):
        if 1 << level < r.lanes:
            total = combine_pairs(r, total, total)
    return total


cdef inline Cells about_core(const Reducer* r, const Task* task, const char* row, Range core) noexcept nogil:
    """Set the pivot, and return the core's sums."""
    cdef Py_ssize_t nearest = min(core.start, task.cells - 1)
    cdef const char* p = row + nearest * size_of(r.kind.source)
    cdef double cell = 0 if nearest < 0 else (<const float*>p)[0] if r.kind.source == F32 else (<const double*>p)[0]
    set_pivot(r, all_of(cell))
    if core.start < core.stop and task.span > CORE_SHARE:
        set_pivot(r, as_moments(r, total_of(r, task, row, core)).third)
    return total_of(r, task, row, core)


cdef inline Cells cells_of_set(
    const Reducer* r, const Task* task, const char* row, Py_ssize_t at, Range real, bint inner
) noexcept nogil:
    return read(r, row, at * size_of(r.kind.source), r.lanes, True) if inner else cells_at(r, task, row, at, real)


cdef inline vec real_cells(const Task* task, Py_ssize_t first) noexcept nogil:
    cdef vec firsts = v_add(integer_to_double(v_lane_numbers(I64)), all_of(first), F64)
    cdef vec stops = v_min_quick(v_add(firsts, all_of(task.span), F64), all_of(task.cells), F64)
    return v_max_quick(v_subtract(stops, v_max_quick(firsts, v_zero(), F64), F64), v_zero(), F64)


cdef inline void scan_moments(
    const Reducer* r, Finisher* f, const Task* task, const Tables* tables, const char* row, char* q, Py_ssize_t start,
    Py_ssize_t outputs, vec scale, vec reciprocal, bint inner
) noexcept nogil:
    """An `inner` set is whole vectors of whole windows, whose divisor has this `reciprocal`."""
    cdef Py_ssize_t shared = start + outputs, later = start + task.span - 1, i = (outputs - 1) // r.lanes * r.lanes
    cdef Py_ssize_t ahead = min(max(outputs * 8, 1024), 8192)  # the hardware does not foresee a backward scan
    cdef Cells cells = about_core(r, task, row, Range(max(shared, 0), min(later, task.cells)))
    cdef Carry carry = Carry(start_running(r), cells, 0)
    cdef Range real = Range(0, min(shared, task.cells))
    cdef Cells tail = same(v_zero())
    while i >= 0:
        cells = scanned(r, &tables[0], &carry, cells_of_set(r, task, row, start + i, real, inner), True)
        v_store(task.tails + 16 * i, cells.value)
        v_store(task.tails + 16 * i + VECTOR_BYTES, cells.third)
        i -= r.lanes
    real, carry.recent, i = Range(max(shared, 0), task.cells), nothing(r), 0
    while i < outputs:
        cells = scanned(r, &tables[1], &carry, cells_of_set(r, task, row, later + i, real, inner), True)
        if PREFETCHES:
            v_prefetch(q + ahead)
            v_prefetch(row + (later + i) * size_of(r.kind.source) + ahead)
        tail.value, tail.third = v_load(task.tails + 16 * i), v_load(task.tails + 16 * i + VECTOR_BYTES)
        cells = combine(r, cells, tail)
        cells.second = all_of(task.span) if inner else real_cells(task, start + i)  # counts need no scan
        if r.kind.ending == AS_IS:
            put_lanes(r, q, as_moments(r, cells), outputs - i)
        else:
            put_result(
                r, f, q, variance_from(f, cells, scale, reciprocal, not inner), min(outputs - i, r.lanes),
                inner or outputs - i >= r.lanes,
            )
        q, i = q + r.lanes * size_of(r.kind.result), i + r.lanes


cdef inline void moments_loop(Reducer r, bint common, const Block* block, const void* given) noexcept nogil:
    cdef Task task = (<const Task*>given)[0]
    cdef Py_ssize_t most = windows_in_set(task.span), first, start, outputs, j, k
    cdef double scale = 1.0 / (1LL << ceil_log2(task.span))
    cdef vec reciprocal = all_of(1 / (task.span * scale * (task.span + r.reading.finishing.divisor)))
    cdef Tables tables[2]
    cdef Finisher f
    cdef const char* row
    cdef char* q
    if r.kind.ending != AS_IS:
        f = finisher_within(&r, 3)
    tables[0], tables[1] = tables_for(&r, 1, False, True), tables_for(&r, 1, True, True)
    for k in range(block.outer.count):
        for j in range(block.inner.count):
            row, q, first = source_at(block, k, j), target_at(block, k, j), 0
            while first < task.outputs:
                start, outputs = task.start + first, min(most, task.outputs - first)
                if r.kind.ending != AS_IS and outputs % r.lanes == 0 <= start <= task.cells - task.span - outputs:
                    scan_moments(&r, &f, &task, tables, row, q, start, outputs, all_of(scale), reciprocal, True)
                else:
                    scan_moments(&r, &f, &task, tables, row, q, start, outputs, all_of(scale), reciprocal, False)
                first, q = first + most, q + most * size_of(r.kind.result)
