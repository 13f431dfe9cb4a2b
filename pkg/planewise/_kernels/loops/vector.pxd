"""The vector operations of vector/vector.h, as Cython sees them."""

from libc.stdint cimport int64_t

from planewise._kernels.codes cimport Type


cdef extern from * nogil:
    # Cython's own branch hints.
    bint likely(Py_ssize_t condition)
    bint unlikely(Py_ssize_t condition)


cdef extern from "vector/vector.h" nogil:
    ctypedef struct vec:
        pass

    enum:
        VECTOR_BYTES
        TABLE_BYTES  # the width of one section: the span of a table lookup

    vec v_bits(int64_t value, Type lane)  # every lane holds these bits
    vec v_real(double value, Type lane)
    vec v_number(double value, Type lane)  # as a float or an integer
    vec v_lane_numbers(Type lane)
    vec v_mask_from(int byte)  # zeros before `byte`, ones from it on

    vec v_load(const void* p)
    vec v_keep(vec loaded)  # for a load that is used more than once
    void v_store(void* p, vec v)
    void v_prefetch(const void* p)
    const char* v_opaque(const char* p)
    # The low `size` bytes, a constant power of two.
    vec v_load_low(const char* p, int size)
    void v_store_low(char* p, vec v, int size)
    # Any 1 to VECTOR_BYTES bytes. The load may read on, but never up to `end`.
    vec v_load_part(const char* p, int size, const char* end)
    void v_store_part(char* p, vec v, int size)
    # Section i is at p + i * step. In the vector they are `width` apart, which is less than
    # TABLE_BYTES before widening or after narrowing.
    vec v_load_sections(const char* p, Py_ssize_t step, int width)
    vec v_load_section_parts(const char* p, Py_ssize_t step, int width, int size, const char* end)
    void v_store_sections(char* p, Py_ssize_t step, vec v, int size, int width)

    vec v_add(vec a, vec b, Type lane)
    vec v_subtract(vec a, vec b, Type lane)
    vec v_multiply(vec a, vec b, Type lane)
    vec v_multiply_q15(vec a, vec b)  # int16: (a * b + 2**14) >> 15
    vec v_divide(vec a, vec b, Type lane)
    vec v_sqrt(vec a, Type lane)
    vec v_round_even(vec a, Type lane)
    vec v_truncate(vec a, Type lane)
    vec v_max(vec a, vec b, Type lane)  # NaN propagates
    vec v_min(vec a, vec b, Type lane)

    vec v_and(vec a, vec b)
    vec v_or(vec a, vec b)
    vec v_xor(vec a, vec b)
    vec v_shift_left(vec a, int bits, Type lane)
    vec v_shift_right(vec a, int bits, Type lane)
    vec v_select(vec mask, vec yes, vec no)
    vec v_if_greater(vec a, vec b, vec yes, vec no, Type lane)
    vec v_if_equal(vec a, vec b, vec yes, vec no, Type lane)
    vec v_if_beats(vec a, vec b, vec yes, vec no)  # float32: a is greater, or only a is NaN

    # The narrower side of a conversion is the low end of its vector.
    vec v_extend(vec a, Type source, int size)
    vec v_shorten(vec a, int source_size, int size)  # drops the high bytes
    vec v_int32_to_float(vec a)
    vec v_float_to_int32(vec a)
    vec v_int64_to_double(vec a, Type source)
    vec v_double_to_int64(vec a, Type target)
    vec v_float_to_double(vec a)
    vec v_double_to_float(vec a)
    vec v_half_to_float(vec a)
    vec v_float_to_half(vec a)

    # Byte i is byte table[i] of the section (of a, then b), or of `fill` where that is 255 and it `fills`.
    vec v_lookup(vec a, vec table, vec fill, bint fills)
    vec v_lookup_pair(vec a, vec b, vec table, vec fill, bint fills)
    vec v_interleave_sections(vec a)  # the first half of each section, then the second half of each
