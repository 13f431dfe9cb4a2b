/* The vector type, and the lane-by-lane operations that compilers do well on every target. */
#include <stddef.h>
#include <stdint.h>
#include <string.h>

#include "types.h"

/* meson.build says why. */
#if defined(INLINE_LATE)
#undef OPERATION
#define OPERATION static inline __attribute__((unused))
#endif

#define VECTOR_OF(element) element __attribute__((vector_size(VECTOR_BYTES)))
typedef VECTOR_OF(long long) vec;
typedef VECTOR_OF(uint8_t) vec_u8;
typedef VECTOR_OF(int8_t) vec_i8;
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
#define ARITHMETIC(name, op)                                                                                    \
    OPERATION vec name(vec a, vec b, Type t) {                                                                  \
        if (is_float(t)) return t == F32 ? AS(f32, a, op, b) : AS(f64, a, op, b);                               \
        return t <= I8 ? AS(u8, a, op, b) : t <= I16 ? AS(u16, a, op, b) : t <= I32 ? AS(u32, a, op, b) : AS(u64, a, op, b); \
    }
ARITHMETIC(v_add, +)
ARITHMETIC(v_subtract, -)
ARITHMETIC(v_multiply, *)

#define COMPARISON(name, op)                                                                         \
    OPERATION vec name(vec a, vec b, Type t) {                                                       \
        if (is_float(t)) return t == F32 ? AS(f32, a, op, b) : AS(f64, a, op, b);                    \
        if (t <= I32) return t <= I8 ? AS(i8, a, op, b) : t <= I16 ? AS(i16, a, op, b) : AS(i32, a, op, b); \
        return t == U64 ? AS(u64, a, op, b) : AS(i64, a, op, b);                                     \
    }
COMPARISON(v_greater, >)
COMPARISON(v_equal, ==)
COMPARISON(v_unequal, !=)

OPERATION vec v_divide(vec a, vec b, Type t) { return t == F32 ? AS(f32, a, /, b) : AS(f64, a, /, b); }
OPERATION vec v_and(vec a, vec b) { return a & b; }
OPERATION vec v_and_not(vec a, vec b) { return a & ~b; }
OPERATION vec v_or(vec a, vec b) { return a | b; }
OPERATION vec v_xor(vec a, vec b) { return a ^ b; }

OPERATION vec v_shift_left(vec a, int bits, Type t) {
    if (t <= I16) return (vec)((vec_u16)a << bits);
    return t <= I32 ? (vec)((vec_u32)a << bits) : (vec)((vec_u64)a << bits);
}

OPERATION vec v_shift_right(vec a, int bits, Type t) {
    if (t == U16) return (vec)((vec_u16)a >> bits);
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

OPERATION vec v_zero(void) { return (vec){0}; }
OPERATION vec v_real(double x, Type t) { return t == F32 ? (vec)((float)x - (vec_f32){0}) : (vec)(x - (vec_f64){0}); }

/* Not memcpy, which GCC takes through the stack and integer registers on aarch64. */
typedef long long unaligned_vec __attribute__((vector_size(VECTOR_BYTES), aligned(1), may_alias));
OPERATION vec v_load(const void *p) { return *(const unaligned_vec *)p; }
OPERATION void v_store(void *p, vec v) { *(unaligned_vec *)p = v; }

OPERATION vec v_load_everywhere(const void *p, int size) {
    int64_t bits = 0;
    memcpy(&bits, p, size);
    return v_bits(bits, size == 1 ? U8 : size == 2 ? U16 : size == 4 ? U32 : U64);
}

OPERATION void v_prefetch(const void *p) { __builtin_prefetch(p); }
OPERATION char *v_opaque(const char *p) { __asm__("" : "+r"(p)); return (char *)p; }

#define COUNT_8(n) n, n + 1, n + 2, n + 3, n + 4, n + 5, n + 6, n + 7
#define COUNT_32(n) COUNT_8(n), COUNT_8(n + 8), COUNT_8(n + 16), COUNT_8(n + 24)
OPERATION vec v_lane_numbers(Type t) {
    static const int8_t of_8[] = {COUNT_32(0), COUNT_32(32)};
    static const int16_t of_16[] = {COUNT_32(0)};
    static const int32_t of_32[] = {COUNT_8(0), COUNT_8(8)};
    static const int64_t of_64[] = {COUNT_8(0)};
    return size_of(t) == 1 ? v_load(of_8) : size_of(t) == 2 ? v_load(of_16)
           : size_of(t) == 4 ? v_load(of_32) : v_load(of_64);
}

OPERATION vec v_mask_from(int byte) {
    static const int64_t step[16] = {0, 0, 0, 0, 0, 0, 0, 0, -1, -1, -1, -1, -1, -1, -1, -1};
    return v_load((const char *)step + 64 - byte);
}

OPERATION vec v_int32_to_float(vec a) { return (vec)__builtin_convertvector((vec_i32)a, vec_f32); }
OPERATION vec v_float_to_int32(vec a) { return (vec)__builtin_convertvector((vec_f32)a, vec_i32); }

OPERATION vec v_int64_to_double(vec a, Type t) {
    return t == U64 ? (vec)__builtin_convertvector((vec_u64)a, vec_f64)
           : (vec)__builtin_convertvector((vec_i64)a, vec_f64);
}

OPERATION vec v_double_to_int64(vec a, Type t) {
    return t == U64 ? (vec)__builtin_convertvector((vec_f64)a, vec_u64)
           : (vec)__builtin_convertvector((vec_f64)a, vec_i64);
}

/* Targets build on these two, which they or generic.h define. */
OPERATION vec v_if_greater(vec a, vec b, vec yes, vec no, Type t);
OPERATION vec v_lookup_pair(vec a, vec b, vec table, int zeroes);
