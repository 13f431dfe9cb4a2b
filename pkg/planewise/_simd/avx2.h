/* AVX2 with F16C. Most of its shuffles work within two separate 16-byte sections. */
#define VECTOR_BYTES 32
#define SECTION_BYTES 16
#define VECTOR_REGISTERS 16
#define UNROLL 2
#define SPECIALIZES 1
#define CACHE_WAY_BYTES 4096
#define MASKS_ACCESSES 0
#define MAX_KEEPS_NAN 0
#define COMPARES_HALVES 0
#define PREFETCHES 1

#define COST_LOAD 0.45
#define COST_SHIFTED_LOAD 0.6
#define COST_STORE 0.7
#define COST_PART 4.0
#define COST_OPERATION 0.3
#define COST_LOOKUP 0.6
#define COST_LOOKUP_PAIR 1.2
#define COST_HALF 0.5
#define COST_SCRATCH 0.7

#include <immintrin.h>

#include "lanes.h"

#define MM(name) _mm256_##name
/* GCC sees through shuffles, but not casts, and so makes a load part of the instruction that widens it. */
#if __GNUC__ >= 12
#define LOW128(v) __builtin_shufflevector(v, v, 0, 1)
#define LOAD128(p) __builtin_shufflevector(_mm_loadu_si128(p), (__m128i){0}, 0, 1, -1, -1)
#else
#define LOW128(v) _mm256_castsi256_si128(v)
#endif
#define FROM128(v) _mm256_castsi128_si256((__m128i)(v))
#define HALF LOW128
#define FROM_HALF FROM128
#define ROUND(kind) _mm256_round_##kind
#define IN_ORDER(v) _mm256_permute4x64_epi64(v, 0xd8)
#define SECTIONS_BEFORE(a, b) _mm256_permute2x128_si256(a, b, 0x21)
#define EXTREME_64(op, if_greater, otherwise) v_if_greater(a, b, if_greater, otherwise, t)
typedef __m128 half_f32;

OPERATION vec or_nan_of(vec a, vec b, Type t) { return b | (t == F32 ? AS(f32, a, !=, a) : AS(f64, a, !=, a)); }

#include "x86.h"

OPERATION vec v_high_half(vec a) { return FROM128(_mm256_extracti128_si256(a, 1)); }

OPERATION vec join_sections(vec a, vec b, int width) {
    __m128i low = LOW128(a), high = LOW128(b);
    if (width == 16) return _mm256_inserti128_si256(a, high, 1);
    return FROM128(width == 8 ? _mm_unpacklo_epi64(low, high)
           : width == 4 ? _mm_unpacklo_epi32(low, high) : _mm_unpacklo_epi16(low, high));
}

OPERATION vec v_shorten(vec a, int from, int to) {
    if (from == to) return a;
    a = shorten_sections(a, from, to);
    return from == 2 * to ? (vec)IN_ORDER(a) : join_sections(a, v_high_half(a), 16 * to / from);
}

OPERATION vec v_permute(vec a, vec table, int size, int zeroes) {
    if (size < 4)
        return v_lookup_pair(_mm256_permute4x64_epi64(a, 0x44), _mm256_permute4x64_epi64(a, 0xee), table, zeroes);
    a = _mm256_permutevar8x32_epi32(a, v_shift_right(table, 2, U32));
    return zeroes ? a & ~v_shift_right(table, 31, I32) : a;
}

#include "generic.h"

OPERATION vec v_load_sections(const char *p, ptrdiff_t step, int width) {
    return join_sections(v_load_low(p, width), v_load_low(p + step, width), width);
}

OPERATION vec v_load_section_parts(const char *p, ptrdiff_t step, int n, int width, const char *end) {
    return join_sections(v_load_part(p, n, width, end), v_load_part(p + step, n, width, end), width);
}

OPERATION void v_store_sections(char *p, ptrdiff_t step, vec v, int n, int width) {
    char bytes[VECTOR_BYTES];
    if (n == width && width == SECTION_BYTES) return _mm256_storeu2_m128i((void *)(p + step), (void *)p, v);
    if (n == width) return (void)(memcpy(p, &v, width), memcpy(p + step, (char *)&v + width, width));
    v_store(bytes, v);
    copy_short(p, bytes, n);
    copy_short(p + step, bytes + width, n);
}
