/* The operations that need NEON intrinsics. */
#include <arm_neon.h>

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

OPERATION vec v_blend(vec mask, vec yes, vec no) { return (vec)vbslq_u8((uint8x16_t)mask, (uint8x16_t)yes, (uint8x16_t)no); }

#define EXTREME(op, if_greater, otherwise)                                    \
    OPERATION vec v_##op(vec a, vec b, Type t) {                              \
        switch (t) {                                                          \
        case U8: return (vec)v##op##q_u8((uint8x16_t)a, (uint8x16_t)b);       \
        case I8: return (vec)v##op##q_s8((int8x16_t)a, (int8x16_t)b);         \
        case U16: return (vec)v##op##q_u16((uint16x8_t)a, (uint16x8_t)b);     \
        case I16: return (vec)v##op##q_s16((int16x8_t)a, (int16x8_t)b);       \
        case U32: return (vec)v##op##q_u32((uint32x4_t)a, (uint32x4_t)b);     \
        case I32: return (vec)v##op##q_s32((int32x4_t)a, (int32x4_t)b);       \
        case F32: return (vec)v##op##q_f32((float32x4_t)a, (float32x4_t)b);   \
        case F64: return (vec)v##op##q_f64((float64x2_t)a, (float64x2_t)b);   \
        default: return v_if_greater(a, b, if_greater, otherwise, t);         \
        }                                                                     \
    }
EXTREME(max, a, b)
EXTREME(min, b, a)

#define REAL(f) (t == F32 ? (vec)f##_f32((float32x4_t)a) : (vec)f##_f64((float64x2_t)a))
OPERATION vec v_sqrt(vec a, Type t) { return REAL(vsqrtq); }
OPERATION vec v_round_even(vec a, Type t) { return REAL(vrndnq); }
OPERATION vec v_truncate(vec a, Type t) { return REAL(vrndq); }
OPERATION vec v_multiply_q15(vec a, vec b) { return (vec)vqrdmulhq_s16((int16x8_t)a, (int16x8_t)b); }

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
    if (from > 4 && to <= 4) a = (vec)vuzp1q_u32((uint32x4_t)a, (uint32x4_t)a);
    if (from > 2 && to <= 2) a = (vec)vuzp1q_u16((uint16x8_t)a, (uint16x8_t)a);
    if (from > 1 && to <= 1) a = (vec)vuzp1q_u8((uint8x16_t)a, (uint8x16_t)a);
    return a;
}

OPERATION vec v_float_to_double(vec a) { return (vec)vcvt_f64_f32(vget_low_f32((float32x4_t)a)); }
OPERATION vec v_double_to_float(vec a) { return FROM_LOW(vcvt_f32_f64((float64x2_t)a)); }
OPERATION vec v_half_to_float(vec a) { return (vec)vcvt_f32_f16((float16x4_t)vget_low_u16((uint16x8_t)a)); }
OPERATION vec v_float_to_half(vec a) { return FROM_LOW(vcvt_f16_f32((float32x4_t)a)); }

OPERATION vec v_lookup(vec a, vec table, vec fill, int fills) {
    if (fills) return (vec)vqtbx1q_u8((uint8x16_t)fill, (uint8x16_t)a, (uint8x16_t)table);
    return (vec)vqtbl1q_u8((uint8x16_t)a, (uint8x16_t)table);
}

OPERATION vec v_lookup_pair(vec a, vec b, vec table, vec fill, int fills) {
    /* Two lookups, as GCC builds the register pair of a single one on the stack. */
    return v_lookup(b, (vec)((vec_u8)table - 16), v_lookup(a, table, fill, fills), 1);
}
