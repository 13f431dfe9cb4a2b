/* AVX-512 with VBMI, whose byte shuffles span the whole vector. */
#define VECTOR_BYTES 64
#define SECTION_BYTES 64
#define VECTOR_REGISTERS 32
#define UNROLL 1
#define SPECIALIZES 1
#define CACHE_WAY_BYTES 4096
#define MASKS_ACCESSES 1
#define MAX_KEEPS_NAN 0
#define COMPARES_HALVES 0
#define PREFETCHES 1

#define COST_LOAD 0.7
#define COST_SHIFTED_LOAD 1.0
#define COST_STORE 1.0
#define COST_PART 1.2
#define COST_OPERATION 0.3
#define COST_LOOKUP 0.4
#define COST_LOOKUP_PAIR 0.5
#define COST_HALF 0.7
#define COST_SCRATCH 1.2

#include <immintrin.h>

#include "lanes.h"

#define MM(name) _mm512_##name
#define LOW128(v) _mm512_castsi512_si128(v)
#define FROM128(v) _mm512_castsi128_si512(v)
#define HALF(v) _mm512_castsi512_si256(v)
#define FROM_HALF(v) _mm512_castsi256_si512((__m256i)(v))
#define ROUND(kind) _mm512_roundscale_##kind
#define IN_ORDER(v) _mm512_permutexvar_epi64(_mm512_setr_epi64(0, 2, 4, 6, 1, 3, 5, 7), v)
#define EXTREME_64(op, if_greater, otherwise) (t == I64 ? _mm512_##op##_epi64(a, b) : _mm512_##op##_epu64(a, b))
typedef __m256 half_f32;

/* A fix-up runs on ports that a comparison would have to share with the extremum. */
OPERATION vec or_nan_of(vec a, vec b, Type t) {
    if (t == F32) return (vec)_mm512_fixupimm_ps((vec_f32)b, (vec_f32)a, _mm512_set1_epi32(0x11), 0);
    return (vec)_mm512_fixupimm_pd((vec_f64)b, (vec_f64)a, _mm512_set1_epi32(0x11), 0);
}

#include "x86.h"

/* A masked access pays for every cache line under its whole width, so it is no wider than need be. */
#define OWN_PARTS
OPERATION vec v_load_part(const char *p, int n, int width, const char *end) {
    if (__builtin_constant_p(width) && width <= 32) return FROM_HALF(_mm256_maskz_loadu_epi8(_bzhi_u32(-1, n), p));
    return _mm512_maskz_loadu_epi8(_bzhi_u64(-1, n), p);
}

OPERATION void v_store_part(char *p, vec v, int n, int width, const char *limit) {
    if (__builtin_constant_p(width) && width <= 16) _mm_mask_storeu_epi8(p, _bzhi_u32(-1, n), LOW128(v));
    else if (__builtin_constant_p(width) && width == 32) _mm256_mask_storeu_epi8(p, _bzhi_u32(-1, n), HALF(v));
    else _mm512_mask_storeu_epi8(p, _bzhi_u64(-1, n), v);
}

#define OWN_BLEND
OPERATION vec v_blend(vec mask, vec yes, vec no, Type t) { return _mm512_ternarylogic_epi64(no, yes, mask, 0xd8); }

#define OWN_CHOICES
#define CHOICE(name, integer, real)                                                                            \
    OPERATION vec name(vec a, vec b, vec yes, vec no, Type t) {                                                \
        if (t <= I8) return _mm512_mask_mov_epi8(no, _mm512_cmp_epi8_mask(a, b, integer), yes);                \
        if (t <= I16) return _mm512_mask_mov_epi16(no, _mm512_cmp_epi16_mask(a, b, integer), yes);             \
        if (t <= I32) return _mm512_mask_mov_epi32(no, _mm512_cmp_epi32_mask(a, b, integer), yes);             \
        if (t == F32) return _mm512_mask_mov_epi32(no, _mm512_cmp_ps_mask((vec_f32)a, (vec_f32)b, real), yes); \
        if (t == F64) return _mm512_mask_mov_epi64(no, _mm512_cmp_pd_mask((vec_f64)a, (vec_f64)b, real), yes); \
        if (t == U64) return _mm512_mask_mov_epi64(no, _mm512_cmp_epu64_mask(a, b, integer), yes);             \
        return _mm512_mask_mov_epi64(no, _mm512_cmp_epi64_mask(a, b, integer), yes);                           \
    }
CHOICE(v_if_greater, _MM_CMPINT_NLE, _CMP_GT_OS)
CHOICE(v_if_equal, _MM_CMPINT_EQ, _CMP_EQ_OQ)

#define OWN_SIGN_MAGNITUDE
OPERATION vec v_from_sign_magnitude(vec a, Type t) {
    vec sign = v_bits(1ull << (8 * size_of(t) - 1), t);
    if (t == I16) return _mm512_mask_sub_epi16(a, _mm512_movepi16_mask(a), sign, a);
    if (t == I32) return _mm512_mask_sub_epi32(a, _mm512_movepi32_mask(a), sign, a);
    return _mm512_mask_sub_epi64(a, _mm512_movepi64_mask(a), sign, a);
}

OPERATION vec v_high_half(vec a) { return FROM_HALF(_mm512_extracti64x4_epi64(a, 1)); }

OPERATION vec v_shorten(vec a, int from, int to) {
    if (from == to) return a;
    if (from == 2) return FROM_HALF(_mm512_cvtepi16_epi8(a));
    if (from == 4) return to == 2 ? FROM_HALF(_mm512_cvtepi32_epi16(a)) : FROM128(_mm512_cvtepi32_epi8(a));
    return to == 4 ? FROM_HALF(_mm512_cvtepi64_epi32(a))
           : FROM128(to == 2 ? _mm512_cvtepi64_epi16(a) : _mm512_cvtepi64_epi8(a));
}

#define USED(table) _mm512_cmpge_epi8_mask(table, v_zero())
OPERATION vec v_lookup(vec a, vec table, int zeroes) {
    return zeroes ? _mm512_maskz_permutexvar_epi8(USED(table), table, a) : _mm512_permutexvar_epi8(table, a);
}

OPERATION vec v_lookup_pair(vec a, vec b, vec table, int zeroes) {
    return zeroes ? _mm512_maskz_permutex2var_epi8(USED(table), a, table, b) : _mm512_permutex2var_epi8(a, table, b);
}

#include "generic.h"
