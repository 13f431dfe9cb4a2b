/* Element types, shared by the vector operations and the code that plans with them. */
#pragma once

typedef enum Type { U8, I8, U16, I16, U32, I32, U64, I64, BOOL, F16, BF16, F32, F64 } Type;

#define OPERATION static inline __attribute__((always_inline, unused))

OPERATION int size_of(Type t) { return t <= I64 ? 1 << t / 2 : t == BOOL ? 1 : t == F32 ? 4 : t == F64 ? 8 : 2; }
OPERATION int is_float(Type t) { return t >= F16; }
OPERATION int is_signed(Type t) { return t <= I64 && t % 2; }
