"""The cascade loop: extrema at stride 1 along a row of small pixels, in a few steps for any width.

Each level doubles the cells that a lane covers, by a lookup into its last two sections.
"""

from planewise._kernels.codes cimport *
from planewise._kernels.loops.cells cimport *
from planewise._kernels.loops.finish cimport Finisher, emitted
from planewise._kernels.loops.vector cimport *
from planewise._kernels.tasks cimport *


cdef inline vec in_each_section(vec first) noexcept nogil:
    return v_load_sections(<const char*>&first, 0, TABLE_BYTES)


cdef inline vec descend(const Reducer* r, vec fresh, vec* earlier, const vec* tables, int levels) noexcept nogil:
    cdef vec shifted
    cdef int level
    for level in range(levels):
        shifted = v_lookup_pair(earlier[level], fresh, tables[level], fresh, False)
        earlier[level] = fresh
        fresh = combine(r, Cells(shifted, shifted), Cells(fresh, fresh)).value
    return fresh


cdef inline void cascade_rows(
    const Reducer* r, const Finisher* f, const Block* block, const CascadeTask* given, int levels
) noexcept nogil:
    """A vector of two sections takes two rows; an odd last one is taken twice."""
    cdef CascadeTask task = given[0]
    cdef Block b = block[0]
    cdef vec padding = nothing(r).value, v
    cdef vec beyond = in_each_section(v_mask_from(task.cells % TABLE_BYTES))
    cdef vec numbers = in_each_section(v_lane_numbers(U8)), head = v_add(numbers, v_bits(task.lag % TABLE_BYTES, U8), U8)
    cdef int head_size = min(task.stop - task.lag, TABLE_BYTES)
    cdef vec tables[MOST_LOOKUPS]
    cdef vec earlier[MOST_LOOKUPS]
    cdef Py_ssize_t source_pair, target_pair, at, j, k
    cdef const char* p
    cdef char* q
    cdef int level
    for level in range(levels):
        tables[level] = v_keep(v_add(numbers, v_bits(TABLE_BYTES - task.shifts[level], U8), U8))
    for k in range(b.outer.count):
        j = 0
        while j < b.inner.count:
            p, q, at = source_at(&b, k, j), target_at(&b, k, j) - task.lag, 0
            source_pair, target_pair = b.inner.source_step, b.inner.target_step
            if j + 1 == b.inner.count:
                source_pair = target_pair = 0
            for level in range(levels):
                earlier[level] = padding
            while True:
                v = padding
                if likely(at < task.cells):
                    v = v_load_sections(p + at, source_pair, TABLE_BYTES)
                    if at + TABLE_BYTES > task.cells:
                        v = v_select(beyond, padding, v)
                v = emitted(r, f, descend(r, v_keep(v), earlier, tables, levels), v)
                if likely(at >= task.lag):
                    if unlikely(at + TABLE_BYTES >= task.stop):
                        v_store_sections(q + at, target_pair, v, task.stop - at, TABLE_BYTES)
                        break
                    v_store_sections(q + at, target_pair, v, TABLE_BYTES, TABLE_BYTES)
                elif at + TABLE_BYTES > task.lag:
                    v_store_sections(q + task.lag, target_pair, v_lookup(v, head, v, False), head_size, TABLE_BYTES)
                    if at + TABLE_BYTES >= task.stop:
                        break
                at += TABLE_BYTES
            j += VECTOR_BYTES // TABLE_BYTES


cdef inline void cascade(const Reducer* r, const Finisher* f, const Block* block, const CascadeTask* task) noexcept nogil:
    """It reads scratch memory, and the block's loops go over rows."""
    if task.levels <= 3:
        cascade_rows(r, f, block, task, 3)
    elif task.levels == 4:
        cascade_rows(r, f, block, task, 4)
    else:
        cascade_rows(r, f, block, task, MOST_LOOKUPS)
