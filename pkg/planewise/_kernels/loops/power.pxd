"""abs(x) ** p on vectors of doubles, to a few units in the last place."""

from libc.math cimport INFINITY, M_LN2, M_SQRT2, fma, frexp, ldexp, trunc

from planewise._kernels.codes cimport *
from planewise._kernels.loops.convert cimport *
from planewise._kernels.loops.vector cimport *


# An exponent in two parts, so that its product with a binary exponent loses nothing.
ctypedef struct Exponent:
    double high
    double low


cdef inline Exponent split_exponent(double p, bint reciprocal) noexcept nogil:
    cdef Exponent parts
    cdef int scale
    # Past this size, every result is already 0, 1 or infinite.
    cdef double value = min(1 / p if reciprocal else p, 2.0 ** 900)
    cdef double fraction = frexp(value, &scale)
    parts.high = ldexp(trunc(fraction * 2.0 ** 40), scale - 40)
    parts.low = value - parts.high
    if reciprocal and value < 2.0 ** 900:
        parts.low += fma(-value, p, 1) * value
    return parts


cdef inline vec number(double value) noexcept nogil:
    return v_real(value, F64)


cdef inline vec times_plus(vec a, vec b, vec c) noexcept nogil:
    return v_add(v_multiply(a, b, F64), c, F64)


cdef inline vec log2_near_one(vec m) noexcept nogil:
    """By the series of atanh, for m within a factor of sqrt(2) of 1."""
    cdef vec z = v_divide(v_subtract(m, number(1), F64), v_add(m, number(1), F64), F64)
    cdef vec square = v_multiply(z, z, F64), series = number(2 / M_LN2 / 19)
    cdef int n
    for n in range(17, 0, -2):
        series = times_plus(series, square, number(2 / M_LN2 / n))
    return v_multiply(series, z, F64)


cdef inline vec exp2_near_zero(vec f) noexcept nogil:
    cdef vec x = v_multiply(f, number(M_LN2), F64)
    cdef double factorial = 6227020800.0  # 13!
    cdef vec series = number(1 / factorial)
    cdef int n
    for n in range(13, 0, -1):
        factorial /= n
        series = times_plus(series, x, number(1 / factorial))
    return series


cdef inline vec two_to(vec n) noexcept nogil:
    return v_shift_left(double_to_integer(v_add(n, number(1023), F64)), 52, U64)


cdef inline vec clamp(vec x, double limit) noexcept nogil:
    x = v_if_greater(x, number(limit), number(limit), x, F64)
    return v_if_greater(number(-limit), x, number(-limit), x, F64)


cdef inline vec power(vec x, Exponent p) noexcept nogil:
    cdef vec size = v_and(x, v_bits(magnitude_bits(F64), F64)), tiny = number(2.0 ** -1000)
    cdef vec normal = v_if_greater(size, tiny, size, v_multiply(size, number(2.0 ** 64), F64), F64)
    # normal = m * 2 ** e, with m near 1
    cdef vec raised = v_subtract(v_add(normal, number(1), I64), number(1 / M_SQRT2), I64)
    cdef vec biased = v_shift_right(raised, 52, U64)
    cdef vec m = v_add(v_subtract(normal, v_shift_left(biased, 52, U64), I64), number(1), I64)
    cdef vec e = v_subtract(v_add(biased, integer_anchor(), I64), integer_anchor(), F64)
    e = v_subtract(e, v_if_greater(size, tiny, number(1023), number(1023 + 64), F64), F64)

    cdef vec exact = v_multiply(e, number(p.high), F64)
    cdef vec rest = v_multiply(log2_near_one(m), number(p.high + p.low), F64)
    rest = times_plus(e, number(p.low), rest)
    cdef vec n = v_round_even(clamp(v_add(exact, rest, F64), 2000), F64)
    cdef vec result = exp2_near_zero(clamp(v_add(v_subtract(exact, n, F64), rest, F64), 1))
    # Two factors, as 2 ** n alone may not be a double.
    cdef vec half = v_truncate(v_multiply(n, number(0.5), F64), F64)
    result = v_multiply(v_multiply(result, two_to(half), F64), two_to(v_subtract(n, half, F64)), F64)

    result = v_if_greater(number(INFINITY), size, result, size, F64)
    return v_if_equal(size, number(0), size, result, F64)
