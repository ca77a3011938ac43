/* Element-by-element arithmetic, with integer overflow found instead of wrapped. */
#pragma once

#include "kernels/dtype.h"

typedef enum { KL_ADD, KL_SUBTRACT, KL_MULTIPLY, KL_DIVIDE } kl_operation;

/* The block, `other` and `result` have one type, which for KL_DIVIDE is a float. */
typedef struct {
    kl_operation operation;
    const void *other; /* as many elements as the block, or one if `scalar` */
    bool scalar;
    void *result;
    uint64_t *first_overflow; /* lowered to the index, in the whole array, of any element that overflows */
    int block_threads;        /* on a GPU; 0 leaves it to the kernel */
} kl_arithmetic_pass;

KL_INLINE const char *kl_operation_name(kl_operation operation)
{
    return operation == KL_ADD        ? "add"
           : operation == KL_SUBTRACT ? "subtract"
           : operation == KL_MULTIPLY ? "multiply"
                                      : "divide";
}

#define KL_APPLY(operation, a, b)                                                                            \
    ((operation) == KL_ADD        ? (a) + (b)                                                                \
     : (operation) == KL_SUBTRACT ? (a) - (b)                                                                \
     : (operation) == KL_MULTIPLY ? (a) * (b)                                                                \
                                  : (a) / (b))

/* Whether `result`, the wrapped outcome of an operation on two 64-bit integers, is wrong. */
KL_INLINE bool kl_overflowed_64(bool is_signed, kl_operation operation, uint64_t a, uint64_t b,
                                uint64_t result)
{
    if (operation == KL_ADD) return is_signed ? ((a ^ result) & (b ^ result)) >> 63 : result < a;
    if (operation == KL_SUBTRACT) return is_signed ? ((a ^ b) & (a ^ result)) >> 63 : a < b;
    if (is_signed) return (__int128_t)(int64_t)a * (int64_t)b != (int64_t)result;
    return (__uint128_t)a * b != result;
}

/* Sets result[i] from a[i] and b[j], and says whether it overflowed. */
KL_INLINE bool kl_operate(kl_dtype dtype, kl_operation operation, void *result, const void *a, int64_t i,
                          const void *b, int64_t j)
{
    if (dtype == KL_FLOAT32)
        ((float *)result)[i] = KL_APPLY(operation, ((const float *)a)[i], ((const float *)b)[j]);
    if (dtype == KL_FLOAT64)
        ((double *)result)[i] = KL_APPLY(operation, ((const double *)a)[i], ((const double *)b)[j]);
    if (kl_is_float(dtype)) return false;

    uint64_t x = (uint64_t)kl_read_integer(a, dtype, i), y = (uint64_t)kl_read_integer(b, dtype, j);
    uint64_t wrapped = operation == KL_ADD ? x + y : operation == KL_SUBTRACT ? x - y : x * y;
    kl_write_integer(result, dtype, i, (int64_t)wrapped);
    if (kl_dtype_size(dtype) == 8) return kl_overflowed_64(kl_is_signed(dtype), operation, x, y, wrapped);
    return (uint64_t)kl_read_integer(result, dtype, i) != wrapped;
}
