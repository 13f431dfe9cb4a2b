"""The two scans of lane_scan.pyx for a variance, which adds the distances of its cells from a pivot.

A set of windows shares a core of cells, whose mean is the pivot. The more of each window that is, the fewer bits
cancel: five at most for short windows, and one for long ones, whose sums round more often.
"""

from planewise._pool.nchw.prefixes cimport *
from planewise._pool.passes cimport *
from planewise._pool.reductions.finisher cimport *


cdef enum:
    CORE_SHARE = 32  # a window is at most so many cores


# What finishing takes.
ctypedef struct Ends:
    Finisher* finisher
    vec scale
    vec reciprocal  # of a whole window's divisor
    char* waiting  # the results of the sums that the last set left; or NULL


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


cdef inline Cells load_sums(const Task* task, Py_ssize_t i) noexcept nogil:
    return Cells(v_load(task.sums + 16 * i), all_of(task.span), v_load(task.sums + 16 * i + VECTOR_BYTES))


cdef inline void store_sums(const Task* task, Py_ssize_t i, Cells sums) noexcept nogil:
    v_store(task.sums + 16 * i, sums.value)
    v_store(task.sums + 16 * i + VECTOR_BYTES, sums.third)


cdef inline void finish_waiting(const Reducer* r, const Task* task, const Ends* ends, Py_ssize_t i) noexcept nogil:
    cdef Finisher* f = with_constants(ends.finisher, r, 3)
    cdef vec result = variance_from(f, load_sums(task, i), ends.scale, &ends.reciprocal)
    put_result(r, f, ends.waiting + i * size_of(r.kind.result), result, r.lanes, True)


cdef inline void scan_moments(
    const Reducer* r, const Task* task, const Tables* tables, const Ends* ends, const char* row, char* q,
    Py_ssize_t start, Py_ssize_t outputs, bint inner
) noexcept nogil:
    """An `inner` set is whole vectors of whole windows. Its sums wait for the next one, whose scan hides the roots."""
    cdef Py_ssize_t shared = start + outputs, later = start + task.span - 1, i = (outputs - 1) // r.lanes * r.lanes
    cdef Py_ssize_t ahead = min(max(outputs * 8, 1024), 8192)  # the hardware does not foresee a backward scan
    cdef Cells cells = about_core(r, task, row, Range(max(shared, 0), min(later, task.cells)))
    cdef Carry carry = Carry(start_running(r), cells, 0)
    cdef Range real = Range(0, min(shared, task.cells))
    while i >= 0:
        cells = scanned(r, &tables[0], &carry, cells_of_set(r, task, row, start + i, real, inner), True)
        if inner and ends.waiting != NULL:
            finish_waiting(r, task, ends, i)
        store_sums(task, i, cells)
        i -= r.lanes
    real, carry.recent, i = Range(max(shared, 0), task.cells), nothing(r), 0
    while i < outputs:
        cells = scanned(r, &tables[1], &carry, cells_of_set(r, task, row, later + i, real, inner), True)
        if PREFETCHES:
            v_prefetch(q + ahead)
            v_prefetch(row + (later + i) * size_of(r.kind.source) + ahead)
        cells = combine(r, cells, load_sums(task, i))
        cells.second = real_cells(task, start + i)  # counts need no scan
        if inner:
            store_sums(task, i, cells)
        elif r.kind.ending == AS_IS:
            put_lanes(r, q, as_moments(r, cells), outputs - i)
        else:
            put_result(
                r, ends.finisher, q, variance_from(ends.finisher, cells, ends.scale, NULL),
                min(outputs - i, r.lanes), outputs - i >= r.lanes,
            )
        q, i = q + r.lanes * size_of(r.kind.result), i + r.lanes


cdef inline void moments_loop(Reducer r, bint common, const Block* block, const void* given) noexcept nogil:
    cdef Task task = (<const Task*>given)[0]
    cdef Py_ssize_t most = windows_in_set(task.span), first, start, outputs, i, j, k
    cdef double scale = 1.0 / (1LL << ceil_log2(task.span))
    cdef double divisor = task.span * scale * (task.span + r.reading.finishing.divisor)
    cdef bint has_inner_sets = r.kind.ending != AS_IS and most % r.lanes == 0 and divisor > 0
    cdef Tables tables[2]
    cdef Finisher f
    cdef Ends ends = Ends(&f, all_of(scale), all_of(1 / divisor), NULL)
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
                if has_inner_sets and first + most < task.outputs and 0 <= start <= task.cells - task.span - most:
                    scan_moments(&r, &task, tables, &ends, row, q, start, most, True)
                    ends.waiting = q
                else:  # as the last set always is
                    for i in range(most // r.lanes if has_inner_sets and ends.waiting != NULL else 0):
                        finish_waiting(&r, &task, &ends, i * r.lanes)
                    ends.waiting = NULL
                    scan_moments(&r, &task, tables, &ends, row, q, start, outputs, False)
                first, q = first + most, q + most * size_of(r.kind.result)
