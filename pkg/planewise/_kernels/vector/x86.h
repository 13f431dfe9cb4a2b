/* The operations that need x86 intrinsics, for SSE4.2, AVX2 and AVX-512. */
#include <immintrin.h>

#if VECTOR_BYTES == 64
#define MM(name) _mm512_##name
#define LOW128(v) _mm512_castsi512_si128(v)
#define FROM128(v) _mm512_castsi128_si512(v)
#define HALF(v) _mm512_castsi512_si256(v)
#define FROM_HALF(v) _mm512_castsi256_si512((__m256i)(v))
#define ROUND(kind) _mm512_roundscale_##kind
typedef __m256 half_f32;
#elif VECTOR_BYTES == 32
#define MM(name) _mm256_##name
#define LOW128(v) _mm256_castsi256_si128(v)
#define FROM128(v) _mm256_castsi128_si256((__m128i)(v))
#else
#define MM(name) _mm_##name
#define LOW128(v) (v)
#define FROM128(v) ((vec)(v))
#endif
#if VECTOR_BYTES < 64
#define HALF LOW128
#define FROM_HALF FROM128
#define ROUND(kind) MM(round_##kind)
typedef __m128 half_f32;
#endif

OPERATION vec v_load_low(const char *p, int n) {
    if (n == VECTOR_BYTES) return v_load(p);
#if VECTOR_BYTES == 64
    if (n == 32) return FROM_HALF(_mm256_loadu_si256((const void *)p));
#endif
    if (n == 16) return FROM128(_mm_loadu_si128((const void *)p));
    int64_t low = 0;
    memcpy(&low, p, n);
    return FROM128(n == 8 ? _mm_cvtsi64_si128(low) : _mm_cvtsi32_si128((int)low));
}

OPERATION void v_store_low(char *p, vec v, int n) { memcpy(p, &v, n); }

#if VECTOR_BYTES == 64
OPERATION vec v_load_part(const char *p, int n, const char *end) { return _mm512_maskz_loadu_epi8(_bzhi_u64(-1, n), p); }
OPERATION void v_store_part(char *p, vec v, int n) { _mm512_mask_storeu_epi8(p, _bzhi_u64(-1, n), v); }

/* A masked access pays for every cache line under its whole width, so it is no wider than need be. */
OPERATION vec v_load_section_parts(const char *p, ptrdiff_t step, int width, int n, const char *end) {
    if (__builtin_constant_p(width) && width <= 32) return FROM_HALF(_mm256_maskz_loadu_epi8(_bzhi_u32(-1, n), p));
    return v_load_part(p, n, end);
}

OPERATION void v_store_sections(char *p, ptrdiff_t step, vec v, int n, int width) {
    if (width <= 16) _mm_mask_storeu_epi8(p, _bzhi_u32(-1, n), LOW128(v));
    else if (width == 32) _mm256_mask_storeu_epi8(p, _bzhi_u32(-1, n), HALF(v));
    else v_store_part(p, v, n);
}

#define SELECT_IF(name, integer, real)                                                                     \
    OPERATION vec name(vec a, vec b, vec yes, vec no, Type t) {                                            \
        if (t == I32) return _mm512_mask_mov_epi32(no, _mm512_cmp_epi32_mask(a, b, integer), yes);         \
        if (t == F32) return _mm512_mask_mov_epi32(no, _mm512_cmp_ps_mask((vec_f32)a, (vec_f32)b, real), yes); \
        if (t == F64) return _mm512_mask_mov_epi64(no, _mm512_cmp_pd_mask((vec_f64)a, (vec_f64)b, real), yes); \
        return _mm512_mask_mov_epi64(no, _mm512_cmp_epi64_mask(a, b, integer), yes);                       \
    }
SELECT_IF(v_if_greater, _MM_CMPINT_NLE, _CMP_GT_OQ)
SELECT_IF(v_if_equal, _MM_CMPINT_EQ, _CMP_EQ_OQ)

OPERATION vec v_if_beats(vec a, vec b, vec yes, vec no) {
    __mmask16 real = _mm512_cmp_ps_mask((vec_f32)b, (vec_f32)b, _CMP_ORD_Q);
    return _mm512_mask_mov_epi32(no, _mm512_mask_cmp_ps_mask(real, (vec_f32)a, (vec_f32)b, _CMP_NLE_UQ), yes);
}

/* maxps and minps return their second operand if either is NaN, so only the first needs care.
 * A fix-up puts it back, on ports that a comparison would have to share with the extremum. */
#define REAL_EXTREME(op, kind, type, a, b) \
    (vec) _mm512_fixupimm_##kind(_mm512_##op##_##kind((type)b, (type)a), (type)b, _mm512_set1_epi32(0x11), 0)
#define WIDE_EXTREME(op, if_greater, otherwise) (t == I64 ? _mm512_##op##_epi64(a, b) : _mm512_##op##_epu64(a, b))
#else
OPERATION vec v_blend(vec mask, vec yes, vec no) { return (vec)MM(blendv_ps)((vec_f32)no, (vec_f32)yes, (vec_f32)mask); }

/* One of the two orders returns the NaN, and a NaN survives a bitwise or. */
#define REAL_EXTREME(op, kind, type, a, b) \
    ((vec)MM(op##_##kind)((type)a, (type)b) | (vec)MM(op##_##kind)((type)b, (type)a))
#define WIDE_EXTREME(op, if_greater, otherwise) v_if_greater(a, b, if_greater, otherwise, t)
#endif

#define EXTREME(op, if_greater, otherwise)                         \
    OPERATION vec v_##op(vec a, vec b, Type t) {                   \
        switch (t) {                                               \
        case U8: return MM(op##_epu8)(a, b);                       \
        case I8: return MM(op##_epi8)(a, b);                       \
        case U16: return MM(op##_epu16)(a, b);                     \
        case I16: return MM(op##_epi16)(a, b);                     \
        case U32: return MM(op##_epu32)(a, b);                     \
        case I32: return MM(op##_epi32)(a, b);                     \
        case F32: return REAL_EXTREME(op, ps, vec_f32, a, b);      \
        case F64: return REAL_EXTREME(op, pd, vec_f64, a, b);      \
        default: return WIDE_EXTREME(op, if_greater, otherwise);   \
        }                                                          \
    }
EXTREME(max, a, b)
EXTREME(min, b, a)

#define REAL(t, f, ...) (t == F32 ? (vec)f(ps)((vec_f32)a, ##__VA_ARGS__) : (vec)f(pd)((vec_f64)a, ##__VA_ARGS__))
#define SQRT(kind) MM(sqrt_##kind)
OPERATION vec v_sqrt(vec a, Type t) { return REAL(t, SQRT); }
OPERATION vec v_round_even(vec a, Type t) { return REAL(t, ROUND, _MM_FROUND_TO_NEAREST_INT | _MM_FROUND_NO_EXC); }
OPERATION vec v_truncate(vec a, Type t) { return REAL(t, ROUND, _MM_FROUND_TO_ZERO | _MM_FROUND_NO_EXC); }
OPERATION vec v_multiply_q15(vec a, vec b) { return MM(mulhrs_epi16)(a, b); }

#define EXTEND(from, to, part) (is_signed(t) ? MM(cvtepi##from##_epi##to)(part(a)) : MM(cvtepu##from##_epi##to)(part(a)))
OPERATION vec v_extend(vec a, Type t, int size) {
    if (size_of(t) == size) return a;
    if (size_of(t) == 1) return size == 2 ? EXTEND(8, 16, HALF) : size == 4 ? EXTEND(8, 32, LOW128) : EXTEND(8, 64, LOW128);
    if (size_of(t) == 2) return size == 4 ? EXTEND(16, 32, HALF) : EXTEND(16, 64, LOW128);
    return EXTEND(32, 64, HALF);
}

OPERATION vec v_shorten(vec a, int from, int to) {
    if (from == to) return a;
#if VECTOR_BYTES == 64
    if (from == 2) return FROM_HALF(_mm512_cvtepi16_epi8(a));
    if (from == 4) return to == 2 ? FROM_HALF(_mm512_cvtepi32_epi16(a)) : FROM128(_mm512_cvtepi32_epi8(a));
    return to == 4 ? FROM_HALF(_mm512_cvtepi64_epi32(a)) : FROM128(to == 2 ? _mm512_cvtepi64_epi16(a) : _mm512_cvtepi64_epi8(a));
#else
#define BYTE(i) ((int64_t)(((i) / to * from + (i) % to) & 15) << 8 * (i))
    a = MM(shuffle_epi8)(a, v_bits(BYTE(0) | BYTE(1) | BYTE(2) | BYTE(3) | BYTE(4) | BYTE(5) | BYTE(6) | BYTE(7), I64));
#if VECTOR_BYTES == 32
    __m128i low = LOW128(a), high = _mm256_extracti128_si256(a, 1);
    a = FROM128(from == 2 * to ? _mm_unpacklo_epi64(low, high) : from == 4 * to ? _mm_unpacklo_epi32(low, high) : _mm_unpacklo_epi16(low, high));
#endif
    return a;
#endif
}

OPERATION vec v_float_to_double(vec a) { return (vec)MM(cvtps_pd)((half_f32)HALF(a)); }
OPERATION vec v_double_to_float(vec a) { return FROM_HALF(MM(cvtpd_ps)((vec_f64)a)); }

#if VECTOR_BYTES > 16
OPERATION vec v_half_to_float(vec a) { return (vec)MM(cvtph_ps)(HALF(a)); }
OPERATION vec v_float_to_half(vec a) { return FROM_HALF(MM(cvtps_ph)((vec_f32)a, _MM_FROUND_TO_NEAREST_INT)); }
#else
/* No F16C here: move the exponent by hand, and let a float addition align the subnormals. */
OPERATION vec v_half_to_float(vec a) {
    vec_i32 half = (vec_i32)v_extend(a, I16, 4), size = (half & 0x7fff) << 13;
    vec normal = (vec)(size + (112 << 23) + ((size >= 31 << 23) & 112 << 23));
    vec tiny = (vec)((vec_f32)(size + (113 << 23)) - 0x1p-14f);
    return v_blend((vec)(size < 1 << 23), tiny, normal) | (vec)(half & INT32_MIN);
}

OPERATION vec v_float_to_half(vec a) {
    vec_i32 any = (vec_i32)a & INT32_MAX, size = (vec_i32)v_min((vec)any, v_bits(143 << 23, I32), I32);
    vec normal = (vec)((size - (112 << 23) + 0xfff + (size >> 13 & 1)) >> 13);
    vec tiny = (vec)((vec_i32)((vec_f32)size + 0.5f) - (126 << 23));
    vec_i32 sign_and_nan = ((vec_i32)a >> 16 & 0x8000) | ((any > 255 << 23) & 0x200);
    return v_shorten(v_blend((vec)(size < 113 << 23), tiny, normal) | (vec)sign_and_nan, 4, 2);
}
#endif

#if VECTOR_BYTES == 64
OPERATION vec v_lookup(vec a, vec table, vec fill, int fills) {
    vec found = _mm512_permutexvar_epi8(table, a);
    return fills ? (vec)_mm512_mask_mov_epi8(fill, _mm512_cmpge_epi8_mask(table, (vec){0}), found) : found;
}

OPERATION vec v_lookup_pair(vec a, vec b, vec table, vec fill, int fills) {
    vec found = _mm512_permutex2var_epi8(a, table, b);
    return fills ? (vec)_mm512_mask_mov_epi8(fill, _mm512_cmpge_epi8_mask(table, (vec){0}), found) : found;
}
#else
OPERATION vec fill_unused(vec table, vec fill) { return (vec)((VECTOR_OF(int8_t))table < 0) & fill; }
OPERATION vec v_lookup(vec a, vec table, vec fill, int fills) {
    return MM(shuffle_epi8)(a, table) | (fills ? fill_unused(table, fill) : (vec){0});
}

OPERATION vec v_lookup_pair(vec a, vec b, vec table, vec fill, int fills) {
    vec found = MM(shuffle_epi8)(a, MM(adds_epu8)(table, v_bits(0x70, U8))) | MM(shuffle_epi8)(b, (vec)((vec_u8)table - 16));
    return fills ? found | fill_unused(table, fill) : found;
}
#endif

#if VECTOR_BYTES == 32
#define TABLE_BYTES 16
OPERATION vec v_interleave_sections(vec a) { return _mm256_permute4x64_epi64(a, 0xd8); }

OPERATION vec join_sections(vec a, vec b, int width) {
    __m128i low = LOW128(a), high = LOW128(b);
    if (width == 16) return _mm256_inserti128_si256(a, high, 1);
    return FROM128(width == 8 ? _mm_unpacklo_epi64(low, high) : width == 4 ? _mm_unpacklo_epi32(low, high) : _mm_unpacklo_epi16(low, high));
}

OPERATION vec v_load_sections(const char *p, ptrdiff_t step, int width) {
    return join_sections(v_load_low(p, width), v_load_low(p + step, width), width);
}

OPERATION vec v_load_section_parts(const char *p, ptrdiff_t step, int width, int n, const char *end) {
    return join_sections(v_load_part(p, n, end), v_load_part(p + step, n, end), width);
}

OPERATION void v_store_sections(char *p, ptrdiff_t step, vec v, int n, int width) {
    char bytes[VECTOR_BYTES];
    if (n == width && width == TABLE_BYTES) return _mm256_storeu2_m128i((void *)(p + step), (void *)p, v);
    if (n == width) return (void)(memcpy(p, &v, width), memcpy(p + step, (char *)&v + width, width));
    v_store(bytes, v);
    copy_short(p, bytes, n);
    copy_short(p + step, bytes + width, n);
}
#endif
