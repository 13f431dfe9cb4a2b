"""Changes of element type, built from the header's single steps."""

from planewise._simd.vector cimport *


cdef inline vec widen(vec v, Type source, Type lane) noexcept nogil:
    """The elements at the low end of v, as a vector of `lane`."""
    if source == lane:
        return v
    if is_float(source):
        if source == F16:
            v = v_half_to_float(v)
        elif source == BF16:
            v = v_shift_left(v_extend(v, U16, 4), 16, U32)
        return v_float_to_double(v) if lane == F64 else v
    if source == BOOL:  # any byte but 0 is true
        v = v_min(v, v_bits(1, U8), U8)
    if lane == F64 and size_of(source) <= 4 and source != U32:
        return v_int32_to_double(v_extend(v, source, 4))
    v = v_extend(v, source, size_of(lane))
    if lane == F32:
        return v_int32_to_float(v)
    if lane != F64:
        return v
    return v_int64_to_double(v, source) if size_of(source) == 8 else integer_to_double(v)


cdef inline vec integer_anchor() noexcept nogil:
    """Doubles near this one hold an integer of up to 51 bits in their low bits."""
    return v_real(1.5 * 2.0 ** 52, F64)


cdef inline vec integer_to_double(vec v) noexcept nogil:
    return v_subtract(v_add(v, integer_anchor(), I64), integer_anchor(), F64)


cdef inline vec double_to_integer(vec v) noexcept nogil:
    return v_subtract(v_add(v, integer_anchor(), F64), integer_anchor(), I64)


cdef inline vec round_real(vec v, Type work, Type result) noexcept nogil:
    """Floats in a narrower float type, rounded once, at the low end of the vector."""
    cdef vec dropped, odd
    if work == result:
        return v
    if work == F64:
        if result != F32:
            # Round to odd first, so that the second rounding still sees what was dropped.
            dropped = v_bits((1 << 29) - 1, I64)
            v = v_and_not(v_or(v, v_add(v_and(v, dropped), dropped, I64)), dropped)
        v = v_double_to_float(v)
    if result == F16:
        return v_float_to_half(v)
    if result == BF16:
        odd = v_and(v_shift_right(v, 16, U32), v_bits(1, U32))
        odd = v_add(v_add(v, odd, U32), v_bits(0x7FFF, U32), U32)
        v = v_if_equal(v, v, odd, v_bits(0x7FC00000, U32), F32)
        return v_shorten(v_shift_right(v, 16, U32), 4, 2)
    return v


cdef inline vec magnitude(vec v, Type real) noexcept nogil:
    return v_and(v, v_bits(magnitude_bits(real), real))


cdef inline vec number(double value, Type lane) noexcept nogil:
    return v_real(value, lane) if is_float(lane) else v_bits(<int64_t>value, lane)


cdef inline vec midpoint(vec a, vec b, Type real) noexcept nogil:
    """Halves cannot overflow, but would round subnormals."""
    cdef vec half = v_real(0.5, real), mean = v_multiply(v_add(a, b, real), half, real)
    cdef vec halves = v_add(v_multiply(a, half, real), v_multiply(b, half, real), real)
    return v_if_greater(magnitude(mean, real), v_real(1e37, real), halves, mean, real)


cdef inline vec key_midpoint(vec a, vec b, vec zero, Type lane) noexcept nogil:
    """Of signed integers of 8 or 16 bits, with ties away from `zero`."""
    cdef vec differ = v_xor(a, b), sign = v_bits(sign_bit(lane), lane)
    cdef vec half = v_and_not(v_shift_right(differ, 1, U16), sign)
    cdef vec above = v_xor(v_subtract(v_or(v_xor(a, sign), v_xor(b, sign)), half, lane), sign)
    return v_subtract(above, v_and_not(v_and(differ, v_bits(1, lane)), v_greater(above, zero, lane)), lane)
