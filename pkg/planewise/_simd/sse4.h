/* SSE4.2, the x86-64 baseline. Anything older has no byte shuffle. */
#define VECTOR_BYTES 16
#define SECTION_BYTES 16
#define VECTOR_REGISTERS 16
#define UNROLL 1
#define SPECIALIZES 0
#define CACHE_WAY_BYTES 4096
#define MASKS_ACCESSES 0
#define MAX_KEEPS_NAN 0
#define COMPARES_HALVES 0
#define PREFETCHES 1

#define COST_LOAD 0.4
#define COST_SHIFTED_LOAD 0.45
#define COST_STORE 0.6
#define COST_PART 4.0
#define COST_OPERATION 0.3
#define COST_LOOKUP 0.5
#define COST_LOOKUP_PAIR 1.2
#define COST_HALF 5.0
#define COST_SCRATCH 0.4

#include <immintrin.h>

#include "lanes.h"

#define MM(name) _mm_##name
#define LOW128(v) (v)
#define FROM128(v) ((vec)(v))
#define HALF LOW128
#define FROM_HALF FROM128
#define ROUND(kind) _mm_round_##kind
#define IN_ORDER(v) (v)
#define SECTIONS_BEFORE(a, b) (a)
#define EXTREME_64(op, if_greater, otherwise) v_if_greater(a, b, if_greater, otherwise, t)
typedef __m128 half_f32;

OPERATION vec or_nan_of(vec a, vec b, Type t) { return b | (t == F32 ? AS(f32, a, !=, a) : AS(f64, a, !=, a)); }

#include "x86.h"

OPERATION vec v_shorten(vec a, int from, int to) { return from == to ? a : shorten_sections(a, from, to); }
OPERATION vec v_high_half(vec a) { return _mm_unpackhi_epi64(a, a); }

/* No F16C here: move the exponent by hand, and let a float addition align the subnormals. */
OPERATION vec v_half_to_float(vec a) {
    vec_i32 half = (vec_i32)v_extend(a, I16, 4), size = (half & 0x7fff) << 13;
    vec normal = (vec)(size + (112 << 23) + ((size >= 31 << 23) & 112 << 23));
    vec tiny = (vec)((vec_f32)(size + (113 << 23)) - 0x1p-14f);
    return v_blend((vec)(size < 1 << 23), tiny, normal, F32) | (vec)(half & INT32_MIN);
}

OPERATION vec v_float_to_half(vec a) {
    vec_i32 any = (vec_i32)a & INT32_MAX, size = (vec_i32)v_min((vec)any, v_bits(143 << 23, I32), I32);
    vec normal = (vec)((size - (112 << 23) + 0xfff + (size >> 13 & 1)) >> 13);
    vec tiny = (vec)((vec_i32)((vec_f32)size + 0.5f) - (126 << 23));
    vec_i32 sign_and_nan = ((vec_i32)a >> 16 & 0x8000) | ((any > 255 << 23) & 0x200);
    return v_shorten(v_blend((vec)(size < 113 << 23), tiny, normal, F32) | (vec)sign_and_nan, 4, 2);
}

#include "generic.h"
