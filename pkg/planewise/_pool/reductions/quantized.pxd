"""The quantized path: exact means of integer codes, without a division.

Sums of codes are taken in integer lanes, less the zero point. Multiplying by a shade more than the
reciprocal then sends ties away from zero, and moves nothing else across a tie.
"""

from libc.stdint cimport int16_t

from planewise._simd.convert cimport *


cdef extern from *:
    """
    /* A shade over 2**15 / n. */
    static const int16_t SMALL_MULTIPLIERS[64] = {0, 32767, 16385, 10923, 8193, 6554, 5462, 4682, 4097, 3641};
    """
    const int16_t* SMALL_MULTIPLIERS


cdef inline vec small_multiplier(double divisor) noexcept nogil:
    return v_bits(SMALL_MULTIPLIERS[<int>divisor], I16)


cdef inline vec small_multipliers(vec divisors) noexcept nogil:
    cdef vec low = v_load_sections(<const char*>SMALL_MULTIPLIERS, 0, SECTION_BYTES)
    cdef vec high = v_load_sections(<const char*>SMALL_MULTIPLIERS + SECTION_BYTES, 0, SECTION_BYTES)
    cdef vec evens = v_shift_left(v_and(v_lane_numbers(U8), v_bits(15, U8)), 1, I16)
    cdef vec low_bytes = v_lookup_pair(low, high, evens, False)
    cdef vec high_bytes = v_lookup_pair(low, high, v_or(evens, v_bits(1, U8)), False)
    return v_or(v_lookup(low_bytes, divisors, False), v_shift_left(v_lookup(high_bytes, divisors, False), 8, I16))


cdef inline vec small_mean(vec total, vec multiplier, vec zero_point) noexcept nogil:
    """Of up to nine 8-bit cells, in 16-bit lanes."""
    return v_add(v_multiply_q15(total, multiplier), zero_point, I16)


cdef inline vec code_multiplier(double scale, vec divisor, Type work) noexcept nogil:
    """The shade outweighs the few roundings on the way to a product."""
    return v_divide(v_real(scale * (1 + 2.0 ** (-21 if work == F32 else -50)), work), divisor, work)


cdef inline vec code_mean(vec total, vec multiplier, vec zero_point, Type work) noexcept nogil:
    """Of a float32 total under 2**19, or a float64 one under 2**48, in integer lanes of the same size."""
    total = v_multiply(total, multiplier, work)
    total = v_round_to_int32(total) if work == F32 else double_to_integer(total)
    return v_add(total, zero_point, signed_type(size_of(work)))
