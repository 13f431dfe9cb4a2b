/* What SSE4.2, AVX2 and AVX-512 spell alike. Each defines MM, HALF and the like for its width. */

#ifndef LOAD128
#define LOAD128(p) FROM128(_mm_loadu_si128(p))
#endif

OPERATION vec v_load_low(const char *p, int n) {
    if (n == VECTOR_BYTES) return v_load(p);
#if VECTOR_BYTES == 64
    if (n == 32) return FROM_HALF(_mm256_loadu_si256((const void *)p));
#endif
    if (n == 16) return LOAD128((const void *)p);
    int64_t low = 0;
    memcpy(&low, p, n);
    return FROM128(n == 8 ? _mm_cvtsi64_si128(low) : _mm_cvtsi32_si128((int)low));
}

OPERATION void v_store_low(char *p, vec v, int n) { memcpy(p, &v, n); }

/* GCC would load a value again for each use, and unaligned loads are the bottleneck. */
OPERATION vec v_keep(vec v) { __asm__("" : "+v"(v)); return v; }

/* maxps and minps return their second operand if either is NaN, and raise the invalid flag. */
#define EXTREME(op, if_greater, otherwise)                              \
    OPERATION vec v_##op##_quick(vec a, vec b, Type t) {                \
        switch (t) {                                                    \
        case U8: return MM(op##_epu8)(a, b);                            \
        case I8: return MM(op##_epi8)(a, b);                            \
        case U16: return MM(op##_epu16)(a, b);                          \
        case I16: return MM(op##_epi16)(a, b);                          \
        case U32: return MM(op##_epu32)(a, b);                          \
        case I32: return MM(op##_epi32)(a, b);                          \
        case F32: return (vec)MM(op##_ps)((vec_f32)a, (vec_f32)b);      \
        case F64: return (vec)MM(op##_pd)((vec_f64)a, (vec_f64)b);      \
        default: return EXTREME_64(op, if_greater, otherwise);          \
        }                                                               \
    }                                                                   \
    OPERATION vec v_##op(vec a, vec b, Type t) {                        \
        vec quick = v_##op##_quick(a, b, t);                            \
        return is_float(t) ? or_nan_of(a, quick, t) : quick;            \
    }
EXTREME(max, a, b)
EXTREME(min, b, a)

#define REAL(t, f, ...) (t == F32 ? (vec)f(ps)((vec_f32)a, ##__VA_ARGS__) : (vec)f(pd)((vec_f64)a, ##__VA_ARGS__))
#define SQRT(kind) MM(sqrt_##kind)
OPERATION vec v_sqrt(vec a, Type t) { return REAL(t, SQRT); }
OPERATION vec v_round_even(vec a, Type t) { return REAL(t, ROUND, _MM_FROUND_TO_NEAREST_INT | _MM_FROUND_NO_EXC); }
OPERATION vec v_truncate(vec a, Type t) { return REAL(t, ROUND, _MM_FROUND_TO_ZERO | _MM_FROUND_NO_EXC); }
OPERATION vec v_round_to_int32(vec a) { return MM(cvtps_epi32)((vec_f32)a); }
OPERATION vec v_multiply_q15(vec a, vec b) { return MM(mulhrs_epi16)(a, b); }

OPERATION vec v_add_byte_pairs(vec total, vec bytes, Type t) {
    vec ones = v_bits(1, U8);
    return v_add(total, t == U8 ? MM(maddubs_epi16)(bytes, ones) : MM(maddubs_epi16)(ones, bytes), I16);
}

OPERATION vec v_add_short_pairs(vec total, vec shorts) {
    return v_add(total, MM(madd_epi16)(shorts, v_bits(1, I16)), I32);
}

OPERATION int v_first_byte(vec mask) {
#if VECTOR_BYTES == 64
    uint64_t bits = _mm512_movepi8_mask(mask);
#else
    uint64_t bits = (uint32_t)MM(movemask_epi8)(mask);
#endif
    return bits ? __builtin_ctzll(bits) : VECTOR_BYTES;
}

#define EXTEND(from, to, part) (is_signed(t) ? MM(cvtepi##from##_epi##to)(part(a)) : MM(cvtepu##from##_epi##to)(part(a)))
OPERATION vec v_extend(vec a, Type t, int size) {
    if (size_of(t) == size) return a;
    if (size_of(t) == 1)
        return size == 2 ? EXTEND(8, 16, HALF) : size == 4 ? EXTEND(8, 32, LOW128) : EXTEND(8, 64, LOW128);
    if (size_of(t) == 2) return size == 4 ? EXTEND(16, 32, HALF) : EXTEND(16, 64, LOW128);
    return EXTEND(32, 64, HALF);
}

OPERATION vec v_int32_to_double(vec a) { return (vec)MM(cvtepi32_pd)(HALF(a)); }
OPERATION vec v_float_to_double(vec a) { return (vec)MM(cvtps_pd)((half_f32)HALF(a)); }
OPERATION vec v_double_to_float(vec a) { return FROM_HALF(MM(cvtpd_ps)((vec_f64)a)); }

#if VECTOR_BYTES > 16
OPERATION vec v_half_to_float(vec a) { return (vec)MM(cvtph_ps)(HALF(a)); }
OPERATION vec v_float_to_half(vec a) { return FROM_HALF(MM(cvtps_ph)((vec_f32)a, _MM_FROUND_TO_NEAREST_INT)); }
#endif

/* The rest works within 16-byte sections. */
#if VECTOR_BYTES < 64
#define OWN_BLEND
OPERATION vec v_blend(vec mask, vec yes, vec no, Type t) {
    return size_of(t) < 4 ? (vec)MM(blendv_epi8)(no, yes, mask)
           : (vec)MM(blendv_ps)((vec_f32)no, (vec_f32)yes, (vec_f32)mask);
}

#define OWN_SIGN_MAGNITUDE
OPERATION vec v_from_sign_magnitude(vec a, Type t) {
    vec size = a & ~v_bits(1ull << (8 * size_of(t) - 1), t);
    if (t == I64) return v_if_greater(v_zero(), a, v_subtract(v_zero(), size, t), size, t);
    return t == I16 ? MM(sign_epi16)(size, a) : MM(sign_epi32)(size, a);
}

OPERATION vec v_lookup(vec a, vec table, int zeroes) { return MM(shuffle_epi8)(a, table); }

OPERATION vec v_lookup_pair(vec a, vec b, vec table, int zeroes) {
    return MM(shuffle_epi8)(a, MM(adds_epu8)(table, v_bits(0x70, U8))) | MM(shuffle_epi8)(b, (vec)((vec_u8)table - 16));
}

#define BYTE(i) ((int64_t)(((i) / to * from + (i) % to) & 15) << 8 * (i))
OPERATION vec shorten_sections(vec a, int from, int to) {
    return MM(shuffle_epi8)(a, v_bits(BYTE(0) | BYTE(1) | BYTE(2) | BYTE(3) | BYTE(4) | BYTE(5) | BYTE(6) | BYTE(7), I64));
}

OPERATION vec zip_sections(vec a, vec b, int size, int high) {
#define ZIP(bits) (high ? MM(unpackhi_epi##bits)(a, b) : MM(unpacklo_epi##bits)(a, b))
    return size == 1 ? ZIP(8) : size == 2 ? ZIP(16) : size == 4 ? ZIP(32) : ZIP(64);
}

/* Each section has every other lane of a's section, and then of b's. */
OPERATION vec unzip_sections(vec a, vec b, int size, int odd) {
    if (size == 4)
        return (vec)(odd ? MM(shuffle_ps)((vec_f32)a, (vec_f32)b, 0xdd) : MM(shuffle_ps)((vec_f32)a, (vec_f32)b, 0x88));
    if (size < 4) {
        vec evens = v_bits(size == 1 ? 0x0e0c0a0806040200 : 0x0d0c090805040100, I64);
        vec table = MM(unpacklo_epi64)(evens, v_add(evens, v_bits(size, U8), U8));
        a = MM(shuffle_epi8)(a, table), b = MM(shuffle_epi8)(b, table);
    }
    return zip_sections(a, b, 8, odd);
}

#define OWN_PATTERNS
OPERATION vec v_evens(vec a, vec b, int size) { return IN_ORDER(unzip_sections(a, b, size, 0)); }
OPERATION vec v_odds(vec a, vec b, int size) { return IN_ORDER(unzip_sections(a, b, size, 1)); }
OPERATION vec v_zip_low(vec a, vec b, int size) { return zip_sections(IN_ORDER(a), IN_ORDER(b), size, 0); }
OPERATION vec v_zip_high(vec a, vec b, int size) { return zip_sections(IN_ORDER(a), IN_ORDER(b), size, 1); }

OPERATION vec v_shift_in(vec a, vec b, int size) {
#define ALIGN(n) MM(alignr_epi8)(b, SECTIONS_BEFORE(a, b), 16 - n)
    return size == 1 ? ALIGN(1) : size == 2 ? ALIGN(2) : size == 4 ? ALIGN(4) : ALIGN(8);
}

#define OWN_PAIRS
#define PAIRS(op)                                                                                               \
    OPERATION vec v_##op##_pairs(vec a, vec b, Type t) {                                                        \
        return IN_ORDER(v_##op(unzip_sections(a, b, size_of(t), 0), unzip_sections(a, b, size_of(t), 1), t));   \
    }
PAIRS(add) PAIRS(max) PAIRS(min) PAIRS(max_quick) PAIRS(min_quick)
#endif

OPERATION vec v_narrow_pair(vec a, vec b, Type t) {
    if (size_of(t) == 1) return IN_ORDER(t == U8 ? MM(packus_epi16)(a, b) : MM(packs_epi16)(a, b));
    return IN_ORDER(t == U16 ? MM(packus_epi32)(a, b) : MM(packs_epi32)(a, b));
}
