"""Sections of a row, and the table lookups that line up the cells of their windows."""

from libc.stdint cimport uint8_t

from planewise._kernels.codes cimport *
from planewise._kernels.loops.cells cimport *
from planewise._kernels.loops.vector cimport *


# Two sections that follow one another.
ctypedef struct Row:
    Cells low
    Cells high


cdef inline Cells read_section(
    const Reducer* r, const char* p, Py_ssize_t tap, Py_ssize_t step, int lanes, bint safe
) noexcept nogil:
    """Unless it is `safe` to read a whole section, only the first `lanes` are sure to be there."""
    cdef int width = TABLE_BYTES // size_of(r.lane) * size_of(r.source)
    cdef Cells cells
    if safe:
        cells.value = kept(r, v_load_sections(p + tap, step, width))
    else:
        cells.value = v_load_section_parts(p + tap, step, width, lanes * size_of(r.source), r.end)
    if r.prepare != READY:
        return prepared(r, cells.value, tap)
    cells.twin = v_load_sections(p + tap + r.twin, step, width) if has_twin(r) else cells.value
    return cells


cdef inline vec table_at(const uint8_t* tables, Py_ssize_t t) noexcept nogil:
    return v_load_sections(<const char*>tables + t * TABLE_BYTES, 0, TABLE_BYTES)


cdef inline Cells look_up(const Reducer* r, Row row, vec table, int sections, bint fills) noexcept nogil:
    """If it `fills`, the table may have unused lanes. An extremum has no need, as it can repeat a cell."""
    cdef Cells cells = nothing(r)
    if sections == 1:
        cells.value = v_lookup(row.low.value, table, cells.value, fills)
        cells.twin = v_lookup(row.low.twin, table, cells.twin, fills)
    else:
        cells.value = v_lookup_pair(row.low.value, row.high.value, table, cells.value, fills)
        cells.twin = v_lookup_pair(row.low.twin, row.high.twin, table, cells.twin, fills)
    return cells


cdef inline Cells looked_up(
    const Reducer* r, Row row, const vec* tables, int count, int sections, bint fills
) noexcept nogil:
    """The reduction of a constant number of lookups."""
    cdef Reducer lanes = r[0]
    cdef Cells total = look_up(r, row, tables[0], sections, fills), pair
    cdef int t
    lanes.prepare = READY  # the lookups are not in the order of their positions
    for t in range(1, count, 2):  # in pairs, which halves both the chain of latencies and the rounding error
        pair = look_up(r, row, tables[t], sections, fills)
        if t + 1 < count:
            pair = combine(&lanes, pair, look_up(r, row, tables[t + 1], sections, fills))
        total = combine(&lanes, total, pair)
    return total
