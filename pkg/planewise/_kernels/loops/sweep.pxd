"""The sweep loop: windows that lie across lanes are brought into line by table lookups."""

from libc.stdint cimport uint8_t

from planewise._kernels.codes cimport *
from planewise._kernels.loops.cells cimport *
from planewise._kernels.loops.finish cimport Finisher, finished
from planewise._kernels.loops.vector cimport *
from planewise._kernels.tasks cimport Block, SweepTask


# Two adjacent sections of the source, and their twins.
ctypedef struct Reach:
    Cells low
    Cells high


cdef inline Reach reach(const Reducer* r, const char* p, Py_ssize_t step) noexcept nogil:
    cdef Py_ssize_t twin = r.twin if has_twin(r) else 0
    cdef Reach near
    near.low.value, near.high.value = v_load_sections(p, step), v_load_sections(p + TABLE_BYTES, step)
    near.low.twin, near.high.twin = v_load_sections(p + twin, step), v_load_sections(p + twin + TABLE_BYTES, step)
    return near


cdef inline Cells look_up(const Reducer* r, Reach near, vec table, bint shared) noexcept nogil:
    # The shared tables of an extremum have no unused lanes: they repeat a cell instead.
    cdef bint fills = not shared or r.operator == SUM or r.operator == TALLY
    cdef Cells cells = nothing(r)
    cells.value = v_lookup_pair(near.low.value, near.high.value, table, cells.value, fills)
    cells.twin = v_lookup_pair(near.low.twin, near.high.twin, table, cells.twin, fills)
    return cells


cdef inline vec table_at(const uint8_t* tables, int t) noexcept nogil:
    return v_load_sections(<const char*>tables + t * TABLE_BYTES, 0)


cdef inline void sweep_with(
    const Reducer* r, const Finisher* f, const Block* block, const SweepTask* task, int count, bint shared, bint few
) noexcept nogil:
    cdef int sections = VECTOR_BYTES // TABLE_BYTES, shrink = size_of(r.lane) // size_of(f.result), t
    cdef int size = block.run * size_of(f.result)
    cdef const uint8_t* tables = task.tables
    cdef const Py_ssize_t* offsets = task.offsets
    cdef const char* origin = task.target_origin
    cdef Block b = block[0]
    cdef const char* p
    cdef char* q
    cdef Py_ssize_t k, left, step
    cdef vec in_registers[5]
    cdef vec factors = v_bits(0, I32)
    cdef Reach near
    cdef Cells total, one, other
    for t in range(count if few else 0):
        in_registers[t] = table_at(tables, t)
    b.source += offsets[0] if shared else 0
    for k in range(b.outer.count):
        p, q = b.source + k * b.outer.source_step, b.target + k * b.outer.target_step
        left = b.inner.count
        while left > 0:
            # Each section takes one turn of the loop; an odd last turn is taken twice.
            step = b.inner.source_step if left >= sections else 0
            near = reach(r, p if shared else p + offsets[0], step)
            total = look_up(r, near, in_registers[0] if few else table_at(tables, 0), shared)
            t = 1
            while t < count:
                if not shared:
                    near = reach(r, p + offsets[t], step)
                one = look_up(r, near, in_registers[t] if few else table_at(tables, t), shared)
                if t + 1 < count:
                    if not shared:
                        near = reach(r, p + offsets[t + 1], step)
                    other = look_up(r, near, in_registers[t + 1] if few else table_at(tables, t + 1), shared)
                    one = combine(r, one, other)
                total = combine(r, total, one)
                t += 2
            step = b.inner.target_step if left >= sections else 0
            if f.ending != AS_IS:
                if f.divisors != NULL:
                    factors = v_load_sections(f.divisors + (q - origin) * shrink, step * shrink)
                total.value = finished(f, total, factors)
            v_store_sections(q, step, total.value, size, TABLE_BYTES // shrink)
            if has_twin(r):
                v_store_sections(q + r.twin, step, total.twin, size, TABLE_BYTES)
            p += sections * b.inner.source_step
            q += sections * b.inner.target_step
            left -= sections


cdef inline void sweep(const Reducer* r, const Finisher* f, const Block* block, const SweepTask* task) noexcept nogil:
    """The run is the number of lanes to store from each section."""
    if not task.shared:
        sweep_with(r, f, block, task, task.count, False, False)
    elif task.count == 2:
        sweep_with(r, f, block, task, 2, True, True)
    elif task.count == 3:
        sweep_with(r, f, block, task, 3, True, True)
    elif task.count == 5:
        sweep_with(r, f, block, task, 5, True, True)
    else:
        sweep_with(r, f, block, task, task.count, True, False)
