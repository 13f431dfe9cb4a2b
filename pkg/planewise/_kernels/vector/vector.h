/* Single vector operations on one opaque vector type. No loops and no pooling logic.
 *
 * A Type argument is nearly always a constant at the call, so each operation folds to an
 * instruction or two. What the compilers' vector extensions do well is here; the rest is in
 * x86.h and neon.h. vector.pxd says what each operation means. */
#pragma once
#include <stddef.h>
#include <stdint.h>
#include <string.h>

#include "types.h"

/* meson.build says why. */
#if defined(INLINE_LATE)
#undef OPERATION
#define OPERATION static inline __attribute__((unused))
#endif

#if defined(__AVX512VBMI__)
#define VECTOR_BYTES 64
#elif defined(__AVX2__)
#define VECTOR_BYTES 32
#else
#define VECTOR_BYTES 16
#endif

#define VECTOR_OF(element) element __attribute__((vector_size(VECTOR_BYTES)))
typedef VECTOR_OF(long long) vec;
typedef VECTOR_OF(uint8_t) vec_u8;
typedef VECTOR_OF(uint16_t) vec_u16;
typedef VECTOR_OF(int16_t) vec_i16;
typedef VECTOR_OF(uint32_t) vec_u32;
typedef VECTOR_OF(int32_t) vec_i32;
typedef VECTOR_OF(uint64_t) vec_u64;
typedef VECTOR_OF(int64_t) vec_i64;
typedef VECTOR_OF(float) vec_f32;
typedef VECTOR_OF(double) vec_f64;

#define AS(type, a, op, b) ((vec)((vec_##type)(a) op (vec_##type)(b)))

/* Integer lanes wrap. */
#define ARITHMETIC(name, op)                                                           \
    OPERATION vec name(vec a, vec b, Type t) {                                         \
        if (is_float(t)) return t == F32 ? AS(f32, a, op, b) : AS(f64, a, op, b);      \
        return t <= I16 ? AS(u16, a, op, b) : t <= I32 ? AS(u32, a, op, b) : AS(u64, a, op, b); \
    }
ARITHMETIC(v_add, +)
ARITHMETIC(v_subtract, -)
ARITHMETIC(v_multiply, *)

OPERATION vec v_divide(vec a, vec b, Type t) { return t == F32 ? AS(f32, a, /, b) : AS(f64, a, /, b); }
OPERATION vec v_and(vec a, vec b) { return a & b; }
OPERATION vec v_or(vec a, vec b) { return a | b; }
OPERATION vec v_xor(vec a, vec b) { return a ^ b; }

OPERATION vec v_shift_left(vec a, int bits, Type t) {
    return t <= I32 ? (vec)((vec_u32)a << bits) : (vec)((vec_u64)a << bits);
}

OPERATION vec v_shift_right(vec a, int bits, Type t) {
    if (t == I16) return (vec)((vec_i16)a >> bits);
    if (t == I32) return (vec)((vec_i32)a >> bits);
    if (t == I64) return (vec)((vec_i64)a >> bits);
    return t == U32 ? (vec)((vec_u32)a >> bits) : (vec)((vec_u64)a >> bits);
}

OPERATION vec v_bits(int64_t x, Type t) {
    if (size_of(t) == 1) return (vec)((vec_u8){0} + (uint8_t)x);
    if (size_of(t) == 2) return (vec)((vec_u16){0} + (uint16_t)x);
    return size_of(t) == 4 ? (vec)((vec_u32){0} + (uint32_t)x) : (vec)((vec_u64){0} + (uint64_t)x);
}

OPERATION vec v_real(double x, Type t) { return t == F32 ? (vec)((float)x - (vec_f32){0}) : (vec)(x - (vec_f64){0}); }

OPERATION vec v_number(double x, Type t) { return is_float(t) ? v_real(x, t) : v_bits(x, t); }

/* Not memcpy, which GCC takes through the stack and integer registers on aarch64. */
typedef long long unaligned_vec __attribute__((vector_size(VECTOR_BYTES), aligned(1), may_alias));
OPERATION vec v_load(const void *p) { return *(const unaligned_vec *)p; }

/* On x86, GCC would load a value again for each use, and unaligned loads are the bottleneck. */
OPERATION vec v_keep(vec v) {
#if defined(__x86_64__)
    __asm__("" : "+v"(v));
#endif
    return v;
}

OPERATION void v_store(void *p, vec v) { *(unaligned_vec *)p = v; }

OPERATION vec v_lane_numbers(Type t) {
    static const int32_t narrow[16] = {0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15};
    static const int64_t wide[8] = {0, 1, 2, 3, 4, 5, 6, 7};
    static const int64_t bytes[8] = {
        0x0706050403020100, 0x0f0e0d0c0b0a0908, 0x1716151413121110, 0x1f1e1d1c1b1a1918,
        0x2726252423222120, 0x2f2e2d2c2b2a2928, 0x3736353433323130, 0x3f3e3d3c3b3a3938,
    };
    return t == U8 ? v_load(bytes) : size_of(t) == 4 ? v_load(narrow) : v_load(wide);
}

OPERATION vec v_mask_from(int byte) {
    static const int64_t step[16] = {0, 0, 0, 0, 0, 0, 0, 0, -1, -1, -1, -1, -1, -1, -1, -1};
    return v_load((const char *)step + 64 - byte);
}

OPERATION vec v_select(vec mask, vec yes, vec no) { return (mask & yes) | (~mask & no); }
OPERATION vec v_int32_to_float(vec a) { return (vec)__builtin_convertvector((vec_i32)a, vec_f32); }
OPERATION vec v_float_to_int32(vec a) { return (vec)__builtin_convertvector((vec_f32)a, vec_i32); }

OPERATION vec v_int64_to_double(vec a, Type t) {
    return t == U64 ? (vec)__builtin_convertvector((vec_u64)a, vec_f64) : (vec)__builtin_convertvector((vec_i64)a, vec_f64);
}

OPERATION vec v_double_to_int64(vec a, Type t) {
    return t == U64 ? (vec)__builtin_convertvector((vec_f64)a, vec_u64) : (vec)__builtin_convertvector((vec_f64)a, vec_i64);
}

/* Keeps the compiler from giving each sum with p a register of its own. */
OPERATION const char *v_opaque(const char *p) { __asm__("" : "+r"(p)); return p; }

OPERATION void v_prefetch(const void *p) { __builtin_prefetch(p); }

/* Without mask registers, comparisons give lanes of ones and short accesses go in pieces. */
#if VECTOR_BYTES < 64
#define SELECT_IF(name, op)                                                            \
    OPERATION vec name(vec a, vec b, vec yes, vec no, Type t) {                        \
        vec mask = t == I32 ? AS(i32, a, op, b) : t == I64 ? AS(i64, a, op, b)         \
                 : t == U64 ? AS(u64, a, op, b) : t == F32 ? AS(f32, a, op, b) : AS(f64, a, op, b); \
        return v_blend(mask, yes, no);                                                 \
    }
OPERATION vec v_blend(vec mask, vec yes, vec no);
OPERATION void v_store_low(char *p, vec v, int n);
SELECT_IF(v_if_greater, >)
SELECT_IF(v_if_equal, ==)

OPERATION vec v_if_beats(vec a, vec b, vec yes, vec no) { return v_blend(~AS(f32, a, <=, b) & AS(f32, b, ==, b), yes, no); }

#define COPY_ENDS(piece) (memcpy(to, from, piece), memcpy(to + n - piece, from + n - piece, piece))
/* It calls nothing, so that its callers can keep their vectors in registers. */
static __attribute__((noinline, unused)) void copy_short(char *to, const char *from, size_t n) {
    if (VECTOR_BYTES > 16 && n >= 16) COPY_ENDS(16);
    else if (n >= 8) COPY_ENDS(8);
    else if (n >= 4) COPY_ENDS(4);
    else if (n >= 2) COPY_ENDS(2);
    else *to = *from;
}

OPERATION vec v_load_part(const char *p, int n, const char *end) {
    char bytes[VECTOR_BYTES];
    if (__builtin_expect(end - p >= VECTOR_BYTES, 1)) return v_load(p);
    v_store(bytes, (vec){0});
    copy_short(bytes, p, n);
    return v_load(bytes);
}

OPERATION void v_store_part(char *p, vec v, int n) {
    char bytes[VECTOR_BYTES];
    if (n == VECTOR_BYTES) return v_store(p, v);
    if (n == VECTOR_BYTES / 2) return v_store_low(p, v, VECTOR_BYTES / 2);
    v_store(bytes, v);
    copy_short(p, bytes, n);
}
#endif

#if defined(__x86_64__)
#include "x86.h"
#elif defined(__aarch64__)
#include "neon.h"
#else
#error "planewise needs x86-64 or aarch64"
#endif

/* A table lookup spans the whole vector, except on AVX2, which has two independent halves. */
#if VECTOR_BYTES != 32
#define TABLE_BYTES VECTOR_BYTES
OPERATION vec v_interleave_sections(vec a) { return a; }
OPERATION vec v_load_sections(const char *p, ptrdiff_t step, int width) { return v_load_low(p, width); }
#endif

#if VECTOR_BYTES == 16
OPERATION vec v_load_section_parts(const char *p, ptrdiff_t step, int width, int n, const char *end) {
    return v_load_part(p, n, end);
}

OPERATION void v_store_sections(char *p, ptrdiff_t step, vec v, int n, int width) {
    if (__builtin_expect(n == width, 1)) v_store_low(p, v, width);
    else v_store_part(p, v, n);
}
#endif
