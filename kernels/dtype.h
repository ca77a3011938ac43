/* The ten element types, and how to read one whose type is known only at run time. */
#pragma once

#include <math.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <string.h>

/* Marks the small functions that both back ends compile, so that they agree to the bit. */
#ifdef __CUDACC__
#define KL_INLINE __host__ __device__ __forceinline__
#else
#define KL_INLINE static inline __attribute__((always_inline))
#endif

#define KL_MIN(a, b) ((a) < (b) ? (a) : (b))
#define KL_MAX(a, b) ((a) > (b) ? (a) : (b))
#define KL_NAN ((double)NAN)
#define KL_INFINITY ((double)INFINITY)
#define KL_LENGTH(array) ((int)(sizeof(array) / sizeof *(array)))

typedef enum {
    KL_INT8,
    KL_INT16,
    KL_INT32,
    KL_INT64,
    KL_UINT8,
    KL_UINT16,
    KL_UINT32,
    KL_UINT64,
    KL_FLOAT32,
    KL_FLOAT64,
    KL_DTYPES
} kl_dtype;

/* Expands X(dtype, C type, ...) once a type. */
#define KL_EACH_INTEGER(X, ...)                                                                              \
    X(KL_INT8, int8_t, __VA_ARGS__)                                                                          \
    X(KL_INT16, int16_t, __VA_ARGS__)                                                                        \
    X(KL_INT32, int32_t, __VA_ARGS__)                                                                        \
    X(KL_INT64, int64_t, __VA_ARGS__)                                                                        \
    X(KL_UINT8, uint8_t, __VA_ARGS__)                                                                        \
    X(KL_UINT16, uint16_t, __VA_ARGS__)                                                                      \
    X(KL_UINT32, uint32_t, __VA_ARGS__)                                                                      \
    X(KL_UINT64, uint64_t, __VA_ARGS__)
#define KL_EACH_FLOAT(X, ...) X(KL_FLOAT32, float, __VA_ARGS__) X(KL_FLOAT64, double, __VA_ARGS__)
#define KL_EACH_DTYPE(X, ...) KL_EACH_INTEGER(X, __VA_ARGS__) KL_EACH_FLOAT(X, __VA_ARGS__)

/* Calls function(dtype, ...) with the dtype as a constant. Inlined, that makes one loop a type. */
#define KL_SPECIALISE(dtype, function, ...)                                                                  \
    switch (dtype) {                                                                                         \
        KL_EACH_DTYPE(KL_SPECIAL_CASE, function, __VA_ARGS__)                                                \
    default: break;                                                                                          \
    }
#define KL_SPECIAL_CASE(dtype, type, function, ...)                                                          \
    case dtype: function(dtype, __VA_ARGS__); break;

KL_INLINE bool kl_is_float(kl_dtype dtype)
{
    return dtype >= KL_FLOAT32;
}

KL_INLINE bool kl_is_signed(kl_dtype dtype)
{
    return dtype <= KL_INT64;
}

KL_INLINE int64_t kl_dtype_size(kl_dtype dtype)
{
    return kl_is_float(dtype) ? 4 << (dtype - KL_FLOAT32) : 1 << (dtype % 4);
}

KL_INLINE int64_t kl_divide_up(int64_t a, int64_t b)
{
    return (a + b - 1) / b;
}

KL_INLINE int64_t kl_round_up(int64_t a, int64_t b)
{
    return kl_divide_up(a, b) * b;
}

KL_INLINE uint64_t kl_bits_of(double value)
{
    uint64_t bits;
    memcpy(&bits, &value, sizeof bits);
    return bits;
}

KL_INLINE double kl_from_bits(uint64_t bits)
{
    double value;
    memcpy(&value, &bits, sizeof value);
    return value;
}

#define KL_READ_CASE(dtype, type, as)                                                                        \
    case dtype: return (as)((const type *)data)[index];

KL_INLINE double kl_read_real(const void *data, kl_dtype dtype, int64_t index)
{
    switch (dtype) {
        KL_EACH_DTYPE(KL_READ_CASE, double)
    default: return 0;
    }
}

/* A float must be whole and fit. A uint64 keeps its bits. */
KL_INLINE int64_t kl_read_integer(const void *data, kl_dtype dtype, int64_t index)
{
    switch (dtype) {
        KL_EACH_DTYPE(KL_READ_CASE, int64_t)
    default: return 0;
    }
}

#define KL_WRITE_CASE(dtype, type, value)                                                                    \
    case dtype: ((type *)data)[index] = (type)(value); break;

KL_INLINE void kl_write_integer(void *data, kl_dtype dtype, int64_t index, int64_t value)
{
    switch (dtype) {
        KL_EACH_DTYPE(KL_WRITE_CASE, value)
    default: break;
    }
}

/* Writes element `index` of `from` as the type `dtype`, which must be a float or hold it exactly. */
KL_INLINE void kl_convert(void *data, kl_dtype dtype, const void *from, kl_dtype from_dtype, int64_t index)
{
    if (dtype == KL_FLOAT32) ((float *)data)[index] = (float)kl_read_real(from, from_dtype, index);
    else if (dtype == KL_FLOAT64) ((double *)data)[index] = kl_read_real(from, from_dtype, index);
    else kl_write_integer(data, dtype, index, kl_read_integer(from, from_dtype, index));
}

/* A key is a uint64 that sorts as the number it stands for. */
#define KL_SIGN_BIT (UINT64_C(1) << 63)

/* Turns kl_read_integer's bits into a key, and a key back into them. */
KL_INLINE uint64_t kl_integer_key(uint64_t bits, kl_dtype dtype)
{
    return dtype == KL_UINT64 ? bits : bits ^ KL_SIGN_BIT;
}

KL_INLINE uint64_t kl_real_key(double value)
{
    uint64_t bits = kl_bits_of(value);
    return bits & KL_SIGN_BIT ? ~bits : bits | KL_SIGN_BIT;
}

KL_INLINE double kl_key_real(uint64_t key)
{
    return kl_from_bits(key & KL_SIGN_BIT ? key ^ KL_SIGN_BIT : ~key);
}
