"""Which cells are missing."""

from planewise._pool.reductions.reducer cimport *


cdef inline vec is_nan(const Reducer* r, vec v) noexcept nogil:
    cdef Type bits = signed_type(size_of(r.kind.lane))
    return v_greater(magnitude(v, bits), v_bits(infinity_bits(r.kind.source if bits == I16 else bits), bits), bits)


cdef inline bint marked_only(const Reducer* r, int marks) noexcept nogil:
    """For a branch to a copy of a loop, in which the compiler knows that."""
    return SPECIALIZES and r.kind.gaps and r.kind.source != I8 and r.numbers.marks == marks


cdef inline Py_ssize_t in_elements(Py_ssize_t size, Type type) noexcept nogil:
    return size >> min(size_of(type) // 2, 3)


cdef inline const char* mask_of(const Reducer* r, const char* p, Py_ssize_t tap) noexcept nogil:
    return r.numbers.mask + <size_t>p // size_of(r.kind.source) + in_elements(tap, r.kind.source)


cdef inline vec valid_among(const Reducer* r, vec v, const char* p, Py_ssize_t tap, int lanes) noexcept nogil:
    """The widened elements from p + tap, but for any that equal nodata, are omitted NaNs, or are masked."""
    cdef Type bits = signed_type(size_of(r.kind.lane)), real = real_type(size_of(bits))
    cdef vec valid = v_bits(-1, I32), nodata = r.numbers.nodata, masked, unmasked
    if not r.kind.gaps:
        return valid
    if r.numbers.marks & BY_NODATA:
        if not is_float(r.kind.source):
            valid = v_and_not(valid, v_equal(v, nodata, bits))
        elif bits == I16:
            valid = v_unequal(v_from_sign_magnitude(v, bits), v_from_sign_magnitude(nodata, bits), bits)
        else:
            valid = v_unequal(v, nodata, real)
    else:
        valid = r.numbers.ones
    if is_float(r.kind.source) and r.numbers.marks & BY_NAN:
        valid = v_and_not(valid, is_nan(r, v)) if bits == I16 else v_and(valid, v_equal(v, v, real))
    if r.numbers.marks & BY_MASK:
        p = mask_of(r, p, tap)
        masked = v_load_low(p, r.lanes) if lanes == r.lanes else v_load_part(p, lanes, r.lanes, r.numbers.mask_end)
        unmasked = v_equal(v_extend(masked, U8, size_of(bits)), v_zero(), bits)
        valid = unmasked if marked_only(r, BY_MASK) else v_and(valid, unmasked)
    return valid
