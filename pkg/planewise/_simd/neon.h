/* NEON: plain Armv8.0, or Armv8.2 with half-precision arithmetic. */
#define VECTOR_BYTES 16
#define SECTION_BYTES 16
#define VECTOR_REGISTERS 32
#define UNROLL 4
#define SPECIALIZES 1
#define CACHE_WAY_BYTES 16384
#define MASKS_ACCESSES 0
#define MAX_KEEPS_NAN 1
#if defined(__ARM_FEATURE_FP16_VECTOR_ARITHMETIC)
#define COMPARES_HALVES 1
#else
#define COMPARES_HALVES 0
#endif
#define PREFETCHES 0 /* never measured on Arm, so left to the hardware */

/* From the Neoverse N2, which has three load pipes and two for vectors. */
#define COST_LOAD 0.3
#define COST_SHIFTED_LOAD 0.3
#define COST_STORE 0.6
#define COST_PART 4.0
#define COST_OPERATION 0.5
#define COST_LOOKUP 0.5
#define COST_LOOKUP_PAIR 1.5
#define COST_HALF 2.0
#define COST_SCRATCH 0.3

#include <arm_neon.h>

#include "lanes.h"

#define FROM_LOW(v) ((vec)vcombine_u8((uint8x8_t)(v), vdup_n_u8(0)))

OPERATION vec v_load_low(const char *p, int n) {
    if (n == 16) return v_load(p);
    if (n == 8) return FROM_LOW(vld1_u8((const uint8_t *)p));
    uint32_t low = 0;
    memcpy(&low, p, n);
    return (vec)vdupq_n_u32(low);
}

OPERATION void v_store_low(char *p, vec v, int n) {
    if (n == 16) return v_store(p, v);
    if (n == 8) return vst1_u8((uint8_t *)p, vget_low_u8((uint8x16_t)v));
    uint32_t low = vgetq_lane_u32((uint32x4_t)v, 0);
    memcpy(p, &low, n);
}

OPERATION vec v_keep(vec v) { return v; }
OPERATION vec v_high_half(vec a) { return FROM_LOW(vget_high_u8((uint8x16_t)a)); }

#define OWN_BLEND
OPERATION vec v_blend(vec mask, vec yes, vec no, Type t) {
    return (vec)vbslq_u8((uint8x16_t)mask, (uint8x16_t)yes, (uint8x16_t)no);
}

OPERATION int v_first_byte(vec mask) {
    uint64_t nibbles = (uint64_t)vshrn_n_u16((uint16x8_t)mask, 4);
    return nibbles ? __builtin_ctzll(nibbles) / 4 : 16;
}

#define CALL(name, suffix, type) (vec) name##_##suffix((type##_t)a, (type##_t)b)
#define BY_SIZE(name)                                                                 \
    (size == 1 ? CALL(name, u8, uint8x16) : size == 2 ? CALL(name, u16, uint16x8)     \
     : size == 4 ? CALL(name, u32, uint32x4) : CALL(name, u64, uint64x2))

#define OWN_PATTERNS
OPERATION vec v_evens(vec a, vec b, int size) { return BY_SIZE(vuzp1q); }
OPERATION vec v_odds(vec a, vec b, int size) { return BY_SIZE(vuzp2q); }
OPERATION vec v_zip_low(vec a, vec b, int size) { return BY_SIZE(vzip1q); }
OPERATION vec v_zip_high(vec a, vec b, int size) { return BY_SIZE(vzip2q); }

OPERATION vec v_shift_in(vec a, vec b, int size) {
#define EXTRACT(n) (vec) vextq_u8((uint8x16_t)a, (uint8x16_t)b, 16 - n)
    return size == 1 ? EXTRACT(1) : size == 2 ? EXTRACT(2) : size == 4 ? EXTRACT(4) : EXTRACT(8);
}

#if COMPARES_HALVES
#define HALVES(name) case F16: return CALL(name, f16, float16x8);
#else
#define HALVES(name)
#endif
#define BY_TYPE(name)                               \
    switch (t) {                                    \
    case U8: return CALL(name, u8, uint8x16);       \
    case I8: return CALL(name, s8, int8x16);        \
    case U16: return CALL(name, u16, uint16x8);     \
    case I16: return CALL(name, s16, int16x8);      \
    case U32: return CALL(name, u32, uint32x4);     \
    case I32: return CALL(name, s32, int32x4);      \
    case F32: return CALL(name, f32, float32x4);    \
    case F64: return CALL(name, f64, float64x2);    \
    HALVES(name)                                    \
    default: break;                                 \
    }

#define OWN_PAIRS
#define EXTREME(op, if_greater, otherwise)                                                                         \
    OPERATION vec v_##op(vec a, vec b, Type t) { BY_TYPE(v##op##q) return v_if_greater(a, b, if_greater, otherwise, t); } \
    OPERATION vec v_##op##_pairs(vec a, vec b, Type t) { BY_TYPE(vp##op##q) return v_##op(v_evens(a, b, 8), v_odds(a, b, 8), t); } \
    OPERATION vec v_##op##_quick(vec a, vec b, Type t) { return v_##op(a, b, t); }                                 \
    OPERATION vec v_##op##_quick_pairs(vec a, vec b, Type t) { return v_##op##_pairs(a, b, t); }
EXTREME(max, a, b)
EXTREME(min, b, a)
OPERATION vec v_add_pairs(vec a, vec b, Type t) { BY_TYPE(vpaddq) return CALL(vpaddq, u64, uint64x2); }

OPERATION vec v_add_byte_pairs(vec total, vec bytes, Type t) {
    return t == U8 ? (vec)vpadalq_u8((uint16x8_t)total, (uint8x16_t)bytes)
           : (vec)vpadalq_s8((int16x8_t)total, (int8x16_t)bytes);
}

OPERATION vec v_add_short_pairs(vec total, vec shorts) { return (vec)vpadalq_s16((int32x4_t)total, (int16x8_t)shorts); }

#define REAL(f) (t == F32 ? (vec)f##_f32((float32x4_t)a) : (vec)f##_f64((float64x2_t)a))
OPERATION vec v_sqrt(vec a, Type t) { return REAL(vsqrtq); }
OPERATION vec v_round_even(vec a, Type t) { return REAL(vrndnq); }
OPERATION vec v_truncate(vec a, Type t) { return REAL(vrndq); }
OPERATION vec v_round_to_int32(vec a) { return (vec)vcvtnq_s32_f32((float32x4_t)a); }
OPERATION vec v_multiply_q15(vec a, vec b) { return CALL(vqrdmulhq, s16, int16x8); }

#define EXTEND(bits, lanes)                                                                    \
    (is_signed(t) ? (vec)vmovl_s##bits(vget_low_s##bits((int##bits##x##lanes##_t)a))           \
                  : (vec)vmovl_u##bits(vget_low_u##bits((uint##bits##x##lanes##_t)a)))
OPERATION vec v_extend(vec a, Type t, int size) {
    if (size_of(t) <= 1 && size > 1) a = EXTEND(8, 16);
    if (size_of(t) <= 2 && size > 2) a = EXTEND(16, 8);
    if (size_of(t) <= 4 && size > 4) a = EXTEND(32, 4);
    return a;
}

OPERATION vec v_shorten(vec a, int from, int to) {
    if (from > 4 && to <= 4) a = v_evens(a, a, 4);
    if (from > 2 && to <= 2) a = v_evens(a, a, 2);
    if (from > 1 && to <= 1) a = v_evens(a, a, 1);
    return a;
}

OPERATION vec v_narrow_pair(vec a, vec b, Type t) { return v_evens(a, b, size_of(t)); }
OPERATION vec v_int32_to_double(vec a) { return v_int64_to_double(v_extend(a, I32, 8), I64); }
OPERATION vec v_float_to_double(vec a) { return (vec)vcvt_f64_f32(vget_low_f32((float32x4_t)a)); }
OPERATION vec v_double_to_float(vec a) { return FROM_LOW(vcvt_f32_f64((float64x2_t)a)); }
OPERATION vec v_half_to_float(vec a) { return (vec)vcvt_f32_f16((float16x4_t)vget_low_u16((uint16x8_t)a)); }
OPERATION vec v_float_to_half(vec a) { return FROM_LOW(vcvt_f16_f32((float32x4_t)a)); }

OPERATION vec v_lookup(vec a, vec table, int zeroes) { return (vec)vqtbl1q_u8((uint8x16_t)a, (uint8x16_t)table); }

/* Two lookups, as GCC builds the register pair of a single one on the stack. */
OPERATION vec v_lookup_pair(vec a, vec b, vec table, int zeroes) {
    return (vec)vqtbx1q_u8((uint8x16_t)v_lookup(a, table, zeroes), (uint8x16_t)b, (uint8x16_t)table - 16);
}

#include "generic.h"
