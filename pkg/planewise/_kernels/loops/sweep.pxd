"""The sweep loop: windows that lie across lanes are brought into line by table lookups."""

from libc.stdint cimport uint8_t

from planewise._kernels.codes cimport *
from planewise._kernels.loops.cells cimport *
from planewise._kernels.loops.vector cimport *
from planewise._kernels.tasks cimport Block, Loop, SweepTask


# Two adjacent sections of the source, and their twins.
ctypedef struct Reach:
    Cells low
    Cells high


cdef inline Cells read_sections(const Reducer* r, const char* p, Py_ssize_t step) noexcept nogil:
    cdef vec value = v_load_sections(p, step)
    cdef vec twin = v_load_sections(p + r.twin, step) if has_twin(r) else value
    return Cells(value, twin)


cdef inline Reach reach(const Reducer* r, const char* p, Py_ssize_t step) noexcept nogil:
    cdef Cells low = read_sections(r, p, step), high = read_sections(r, p + TABLE_BYTES, step)
    return Reach(low, high)


cdef inline Cells look_up(const Reducer* r, Reach source, vec table) noexcept nogil:
    return Cells(
        v_lookup_pair(source.low.value, source.high.value, table, nothing(r).value),
        v_lookup_pair(source.low.twin, source.high.twin, table, nothing(r).twin),
    )


cdef inline vec table_at(const uint8_t* tables, int t) noexcept nogil:
    return v_load_sections(<const char*>tables + t * TABLE_BYTES, 0)


cdef inline void sweep_with(
    const Reducer* r, const Block* block, const SweepTask* task, int count, bint shared, bint few
) noexcept nogil:
    cdef int sections = VECTOR_BYTES // TABLE_BYTES, size = block.run, t
    cdef const uint8_t* tables = task.tables
    cdef const Py_ssize_t* offsets = task.offsets
    cdef Loop outer = block.outer, inner = block.inner
    cdef const char* source = block.source + (offsets[0] if shared else 0)
    cdef char* target = block.target
    cdef const char* p
    cdef char* q
    cdef Py_ssize_t k, left, step
    cdef vec in_registers[3]
    cdef Reach near
    cdef Cells total, a, b
    for t in range(count if few else 0):
        in_registers[t] = table_at(tables, t)
    for k in range(outer.count):
        p, q = source + k * outer.source_step, target + k * outer.target_step
        left = inner.count
        while left > 0:
            # Each section takes one turn of the loop; an odd last turn is taken twice.
            step = inner.source_step if left >= sections else 0
            near = reach(r, p if shared else p + offsets[0], step)
            total = look_up(r, near, in_registers[0] if few else table_at(tables, 0))
            t = 1
            while t < count:
                if not shared:
                    near = reach(r, p + offsets[t], step)
                a = look_up(r, near, in_registers[t] if few else table_at(tables, t))
                if t + 1 < count:
                    if not shared:
                        near = reach(r, p + offsets[t + 1], step)
                    b = look_up(r, near, in_registers[t + 1] if few else table_at(tables, t + 1))
                    a = combine(r, a, b)
                total = combine(r, total, a)
                t += 2
            step = inner.target_step if left >= sections else 0
            v_store_sections(q, step, total.value, size)
            if has_twin(r):
                v_store_sections(q + r.twin, step, total.twin, size)
            p += sections * inner.source_step
            q += sections * inner.target_step
            left -= sections


cdef inline void sweep(const Reducer* r, const Block* block, const SweepTask* task) noexcept nogil:
    """The run is the number of bytes to store from each section."""
    if not task.shared:
        sweep_with(r, block, task, task.count, False, False)
    elif task.count == 2:
        sweep_with(r, block, task, 2, True, True)
    elif task.count == 3:
        sweep_with(r, block, task, 3, True, True)
    else:
        sweep_with(r, block, task, task.count, True, False)
