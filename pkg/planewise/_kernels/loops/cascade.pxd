"""The cascade loop: windows at stride 1 along a row of small pixels, in a few steps for any width.

Each level doubles the cells that a lane covers, by a lookup into its last two sections. The last
level of an extremum overlaps; a sum adds up the levels that make its width in binary.
"""

from planewise._kernels.codes cimport *
from planewise._kernels.loops.cells cimport *
from planewise._kernels.loops.finish cimport Finisher, divisor_for, emitted
from planewise._kernels.loops.vector cimport *
from planewise._kernels.tasks cimport *


cdef inline vec in_each_section(vec first) noexcept nogil:
    return v_load_sections(<const char*>&first, 0, TABLE_BYTES)


cdef inline vec table_from(int byte) noexcept nogil:
    return v_add(in_each_section(v_lane_numbers(U8)), v_bits(byte, U8), U8)


ctypedef struct Level:
    vec earlier  # what it was given for the section before
    vec doubling
    vec share  # the table for its part in a sum
    bint counts  # whether it has one


cdef inline vec descend(const Reducer* r, vec fresh, Level* levels, int count) noexcept nogil:
    cdef vec total = nothing(r).value, shifted
    cdef int i
    for i in range(count):
        if adds(r) and levels[i].counts:
            total = v_add(total, v_lookup_pair(levels[i].earlier, fresh, levels[i].share, fresh, False), r.lane)
        shifted = v_lookup_pair(levels[i].earlier, fresh, levels[i].doubling, fresh, False)
        levels[i].earlier = fresh
        fresh = combine(r, Cells(shifted, shifted), Cells(fresh, fresh)).value
    return total if adds(r) else fresh


cdef inline vec finished_at(const Reducer* r, const Finisher* f, vec v, const char* factors) noexcept nogil:
    if f.ending == MEAN and f.varies:
        return emitted(r, f, v, divisor_for(f, v_load_sections(factors, 0, TABLE_BYTES)))
    return emitted(r, f, v, f.uniform)


cdef inline void cascade_rows(
    const Reducer* r, const Finisher* f, const Block* block, const CascadeTask* given, int count
) noexcept nogil:
    """A vector of two sections takes two rows; an odd last one is taken twice."""
    cdef CascadeTask task = given[0]
    cdef Block b = block[0]
    cdef vec padding = nothing(r).value, v
    cdef vec beyond = in_each_section(v_mask_from(task.cells % TABLE_BYTES))
    cdef vec head = table_from(task.lag % TABLE_BYTES)
    cdef int head_size = min(task.stop - task.lag, TABLE_BYTES)
    cdef Level levels[MOST_LOOKUPS]
    cdef Py_ssize_t source_pair, target_pair, at, j, k
    cdef const char* factors = task.reading.finishing.factors if f.ending == MEAN else NULL
    cdef const char* p
    cdef char* q
    cdef int i
    for i in range(count):
        levels[i].doubling = v_keep(table_from(TABLE_BYTES - task.shifts[i]))
        levels[i].share, levels[i].counts = table_from(TABLE_BYTES - task.shares[i]), task.shares[i] >= 0
    for k in range(b.outer.count):
        j = 0
        while j < b.inner.count:
            p, q, at = source_at(&b, k, j), target_at(&b, k, j) - task.lag, 0
            source_pair, target_pair = b.inner.source_step, b.inner.target_step
            if j + 1 == b.inner.count:
                source_pair = target_pair = 0
            for i in range(count):
                levels[i].earlier = padding
            while True:
                v = padding
                if likely(at < task.cells):
                    v = v_load_sections(p + at, source_pair, TABLE_BYTES)
                    if at + TABLE_BYTES > task.cells:
                        v = v_select(beyond, padding, v)
                v = descend(r, v_keep(v), levels, count)
                if likely(at >= task.lag):
                    v = finished_at(r, f, v, factors + at - task.lag)
                    if unlikely(at + TABLE_BYTES >= task.stop):
                        v_store_sections(q + at, target_pair, v, task.stop - at, TABLE_BYTES)
                        break
                    v_store_sections(q + at, target_pair, v, TABLE_BYTES, TABLE_BYTES)
                elif at + TABLE_BYTES > task.lag:  # the first results, moved down to the first lanes
                    v = finished_at(r, f, v_lookup(v, head, v, False), factors)
                    v_store_sections(q + task.lag, target_pair, v, head_size, TABLE_BYTES)
                    if at + TABLE_BYTES >= task.stop:
                        break
                at += TABLE_BYTES
            j += VECTOR_BYTES // TABLE_BYTES


cdef inline void cascade(
    const Reducer* r, const Finisher* f, const Block* block, const CascadeTask* task
) noexcept nogil:
    """It reads scratch memory, and the block's loops go over rows."""
    if task.levels <= 3:
        cascade_rows(r, f, block, task, 3)
    elif task.levels == 4:
        cascade_rows(r, f, block, task, 4)
    else:
        cascade_rows(r, f, block, task, MOST_LOOKUPS)
