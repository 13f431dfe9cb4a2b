"""Small integers that add to their neighbours as they widen, so that a load can take a whole vector of them."""

from planewise._pool.reductions.cells cimport *


cdef inline void start_narrow(const Reducer* r, Reducer* narrow, Numbers* numbers) noexcept nogil:
    """A reducer that reads them into lanes of their own size, to find those that are missing."""
    cdef Kind kind = r.kind
    kind.lane = signed_type(size_of(kind.source))
    start_reducer(narrow, kind, &r.reading, numbers)
    numbers.marks = r.numbers.marks


cdef inline int offset_of(Type source) noexcept nogil:
    """What to take off each, as pairs of shorts add only as signed ones."""
    return 32768 * (source == U16)


cdef inline vec add_neighbours(vec total, vec cells, Type source, Type lane) noexcept nogil:
    if lane == I16:
        return v_add_byte_pairs(total, cells, source)
    return v_add_short_pairs(total, v_add_byte_pairs(v_zero(), cells, source) if size_of(source) == 1 else cells)


cdef inline vec add_valid(const Reducer* r, vec total, vec cells, vec valid) noexcept nogil:
    cells = v_and(v_xor(cells, v_bits(offset_of(r.kind.source), I16)), valid)
    return add_neighbours(total, cells, r.kind.source, r.kind.lane)


cdef inline vec less_bias(const Reducer* r, vec total, vec counts) noexcept nogil:
    cdef Type lane = r.kind.lane
    cdef bint holds_count = r.kind.gaps and r.kind.fields == 1 and r.kind.ending == AS_IS
    cdef int64_t bias = r.numbers.zero_point - offset_of(r.kind.source)
    if holds_count or unlikely(bias != 0):
        return v_subtract(total, v_multiply(counts, v_bits(bias, lane), lane), lane)
    return total
