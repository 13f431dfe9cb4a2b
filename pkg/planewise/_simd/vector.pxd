"""The vector operations of vector.h, and what each means. A module that uses them is built for each instruction set."""

from libc.stdint cimport int64_t

from planewise._simd.types cimport *


cdef extern from * nogil:
    # Cython's own branch hints.
    bint likely(Py_ssize_t condition)
    bint unlikely(Py_ssize_t condition)


cdef enum:
    UNUSED = 255  # the table entry of a byte that has no source


cdef extern from "_simd/vector.h" nogil:
    ctypedef struct vec:
        pass

    # What the instruction set can do.
    enum:
        VECTOR_BYTES
        SECTION_BYTES  # the span of a table lookup: the whole vector, or each half of it
        VECTOR_REGISTERS
        UNROLL  # the vectors that a loop should take at once, as its registers allow
        SPECIALIZES  # whether it has enough users for loops that gain only a little
        CACHE_WAY_BYTES  # addresses this far apart contend for one set of the first cache
        MASKS_ACCESSES  # whether a short load or store is one instruction
        MAX_KEEPS_NAN  # whether v_max is as quick as v_max_quick
        COMPARES_HALVES  # whether v_max takes F16 lanes
        PREFETCHES  # whether prefetch instructions are known to pay

    # Rough cycles for one vector, good only for comparing algorithms.
    const double COST_LOAD, COST_STORE, COST_OPERATION, COST_LOOKUP, COST_LOOKUP_PAIR
    const double COST_SHIFTED_LOAD  # one that may straddle cache lines
    const double COST_PART  # a store of part of a vector
    const double COST_HALF  # a conversion from float16
    const double COST_SCRATCH  # what a trip through scratch memory adds to its store and its load

    vec v_zero()
    vec v_bits(int64_t value, Type lane)  # every lane holds these bits
    vec v_real(double value, Type lane)
    vec v_lane_numbers(Type lane)
    vec v_mask_from(int byte)  # zeros before `byte`, ones from it on

    vec v_load(const void* p)
    vec v_load_everywhere(const void* p, int size)  # one element, into all lanes
    vec v_keep(vec loaded)  # for a load that is used more than once
    void v_store(void* p, vec v)
    void v_prefetch(const void* p)
    char* v_opaque(const char* p)  # keeps the compiler from giving each sum with p a register of its own
    # The low `width` bytes, a constant power of two.
    vec v_load_low(const char* p, int width)
    void v_store_low(char* p, vec v, int width)
    # The first `size` of those. They may take all of `width` where that stays within `end`, or `limit`.
    vec v_load_part(const char* p, int size, int width, const char* end)
    void v_store_part(char* p, vec v, int size, int width, const char* limit)
    # Section i is at p + i * step. In the vector they are `width` apart, which is less than
    # SECTION_BYTES before widening or after narrowing.
    vec v_load_sections(const char* p, Py_ssize_t step, int width)
    vec v_load_section_parts(const char* p, Py_ssize_t step, int size, int width, const char* end)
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
    vec v_max_quick(vec a, vec b, Type lane)  # NaN propagates, or else raises the CPU's invalid flag
    vec v_min_quick(vec a, vec b, Type lane)
    # To two's complement, so that floats compare as integers. It is its own inverse, but that -0 becomes 0.
    vec v_from_sign_magnitude(vec a, Type lane)

    vec v_and(vec a, vec b)
    vec v_and_not(vec a, vec b)
    vec v_or(vec a, vec b)
    vec v_xor(vec a, vec b)
    vec v_shift_left(vec a, int bits, Type lane)
    vec v_shift_right(vec a, int bits, Type lane)
    # Masks have lanes of ones or of zeros. Integers under 64 bits compare as signed.
    vec v_greater(vec a, vec b, Type lane)  # NaN raises the invalid flag
    vec v_equal(vec a, vec b, Type lane)
    vec v_unequal(vec a, vec b, Type lane)
    vec v_blend(vec mask, vec yes, vec no, Type lane)
    vec v_if_greater(vec a, vec b, vec yes, vec no, Type lane)
    vec v_if_equal(vec a, vec b, vec yes, vec no, Type lane)
    int v_first_byte(vec mask)  # that is set, or VECTOR_BYTES

    # The narrower side of a conversion is the low end of its vector.
    vec v_high_half(vec a)
    vec v_extend(vec a, Type source, int size)
    vec v_shorten(vec a, int source_size, int size)  # drops the high bytes
    vec v_narrow_pair(vec a, vec b, Type result)  # from lanes of twice its size, whose values must fit it
    vec v_int32_to_float(vec a)
    vec v_int32_to_double(vec a)
    vec v_float_to_int32(vec a)
    vec v_round_to_int32(vec a)
    vec v_int64_to_double(vec a, Type source)
    vec v_double_to_int64(vec a, Type target)
    vec v_float_to_double(vec a)
    vec v_double_to_float(vec a)
    vec v_half_to_float(vec a)
    vec v_float_to_half(vec a)

    # Patterns across the lanes of a and then b, each of `size` bytes. Targets lower them to their own instructions.
    vec v_evens(vec a, vec b, int size)
    vec v_odds(vec a, vec b, int size)
    vec v_zip_low(vec a, vec b, int size)  # a[0], b[0], a[1], b[1] and so on
    vec v_zip_high(vec a, vec b, int size)
    vec v_shift_in(vec a, vec b, int size)  # the last lane of a, then all but the last of b
    vec v_add_pairs(vec a, vec b, Type lane)  # each even lane with the next
    vec v_max_pairs(vec a, vec b, Type lane)
    vec v_min_pairs(vec a, vec b, Type lane)
    vec v_max_quick_pairs(vec a, vec b, Type lane)
    vec v_min_quick_pairs(vec a, vec b, Type lane)
    vec v_add_byte_pairs(vec total, vec bytes, Type source)  # into 16-bit lanes
    vec v_add_short_pairs(vec total, vec shorts)  # int16, into 32-bit lanes

    # The general pattern: byte i is byte table[i] of the same section (of a, then b).
    # Where that is UNUSED, it is 0 if the lookup `zeroes`.
    vec v_lookup(vec a, vec table, bint zeroes)
    vec v_lookup_pair(vec a, vec b, vec table, bint zeroes)
    vec v_permute(vec a, vec table, int size, bint zeroes)  # across the whole vector, in lanes of `size` bytes
