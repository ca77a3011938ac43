/* Passes that treat each element by itself: conversion, arithmetic and the extent. */
#include "kernels/cpu/passes.h"

enum { PIECE = 1 << 14 };

KL_INLINE void convert_piece(kl_dtype from, const void *restrict data, void *restrict to, kl_dtype dtype,
                             int64_t first, int64_t end)
{
    if (dtype == KL_FLOAT32)
        for (int64_t i = first; i < end; i++) kl_convert(to, KL_FLOAT32, data, from, i);
    else if (dtype == KL_FLOAT64)
        for (int64_t i = first; i < end; i++) kl_convert(to, KL_FLOAT64, data, from, i);
    else
        for (int64_t i = first; i < end; i++) kl_convert(to, dtype, data, from, i);
}

void VARIANT(convert)(kl_device *device, kl_block block, void *to, kl_dtype dtype)
{
    double start = kl_now_ms();
    int64_t count = block.rows * block.columns;
#pragma omp parallel for num_threads(kl_cpu_threads(device, count)) schedule(static)
    for (int64_t first = 0; first < count; first += PIECE) {
        KL_SPECIALISE(block.dtype, convert_piece, block.data, to, dtype, first, KL_MIN(first + PIECE, count))
    }
    kl_cpu_record(device, "convert", start, block, 1);
}

KL_INLINE bool operate_on(kl_dtype dtype, kl_operation operation, const void *restrict a,
                          const kl_arithmetic_pass *pass, int64_t first, int64_t end)
{
    void *restrict result = pass->result;
    const void *restrict b = pass->other;
    int overflowed = 0;
    if (pass->scalar)
        for (int64_t i = first; i < end; i++) overflowed |= kl_operate(dtype, operation, result, a, i, b, 0);
    else
        for (int64_t i = first; i < end; i++) overflowed |= kl_operate(dtype, operation, result, a, i, b, i);
    return overflowed;
}

KL_INLINE void operate_piece(kl_dtype dtype, kl_block block, const kl_arithmetic_pass *pass, int64_t first,
                             int64_t end, uint64_t *first_overflow)
{
    bool overflowed = false;
    switch (pass->operation) {
    case KL_ADD: overflowed = operate_on(dtype, KL_ADD, block.data, pass, first, end); break;
    case KL_SUBTRACT: overflowed = operate_on(dtype, KL_SUBTRACT, block.data, pass, first, end); break;
    case KL_MULTIPLY: overflowed = operate_on(dtype, KL_MULTIPLY, block.data, pass, first, end); break;
    case KL_DIVIDE: overflowed = operate_on(dtype, KL_DIVIDE, block.data, pass, first, end); break;
    }
    if (!overflowed) return;
    while (!kl_operate(dtype, pass->operation, pass->result, block.data, first, pass->other,
                       pass->scalar ? 0 : first))
        first++;
    *first_overflow = KL_MIN(*first_overflow, (uint64_t)(block.first_row * block.columns + first));
}

void VARIANT(arithmetic)(kl_device *device, kl_block block, const kl_arithmetic_pass *pass)
{
    double start = kl_now_ms();
    int64_t count = block.rows * block.columns;
    uint64_t first_overflow = *pass->first_overflow;
#pragma omp parallel for num_threads(kl_cpu_threads(device, count)) schedule(static)                         \
    reduction(min                                                                                            \
              : first_overflow)
    for (int64_t first = 0; first < count; first += PIECE) {
        KL_SPECIALISE(block.dtype, operate_piece, block, pass, first, KL_MIN(first + PIECE, count),
                      &first_overflow)
    }
    *pass->first_overflow = first_overflow;
    kl_cpu_record(device, kl_operation_name(pass->operation), start, block, pass->scalar ? 2 : 3);
}

/* Each case finds the extremes in the elements' own width, which is what lets it vectorise. */
#define INTEGER_EXTENT(dtype, type, unused)                                                                  \
    case dtype: {                                                                                            \
        const type *x = (const type *)block.data + first;                                                    \
        type ends[2] = {x[0], x[0]};                                                                         \
        for (int i = 0; i < count; i++) {                                                                    \
            ends[0] = KL_MIN(ends[0], x[i]);                                                                 \
            ends[1] = KL_MAX(ends[1], x[i]);                                                                 \
        }                                                                                                    \
        return kl_join_extents(kl_extent_of(ends, dtype, 0), kl_extent_of(ends, dtype, 1));                  \
    }

/* A float's bits sort as its magnitude. A piece with anything not finite is left to the plain loop. */
#define FLOAT_EXTENT(dtype, type, word, top, round)                                                          \
    case dtype: {                                                                                            \
        const type *x = (const type *)block.data + first;                                                    \
        word low = top, high = -top, tiniest = top, largest = 0, fraction = 0;                               \
        for (int i = 0; i < count; i++) {                                                                    \
            word bits;                                                                                       \
            memcpy(&bits, &x[i], sizeof bits);                                                               \
            word magnitude = bits & top, key = bits < 0 ? -magnitude : magnitude,                            \
                 below = (magnitude - 1) & top;                                                              \
            low = KL_MIN(low, key);                                                                          \
            high = KL_MAX(high, key);                                                                        \
            tiniest = KL_MIN(tiniest, below);                                                                \
            largest = KL_MAX(largest, magnitude);                                                            \
            fraction |= round(x[i]) != x[i];                                                                 \
        }                                                                                                    \
        word words[4] = {low < 0 ? -low | ~top : low, high < 0 ? -high | ~top : high,                        \
                         tiniest == top ? 0 : tiniest + 1, largest};                                         \
        type ends[4];                                                                                        \
        memcpy(ends, words, sizeof ends);                                                                    \
        if (!isfinite(ends[3])) break;                                                                       \
        extent = kl_join_extents(kl_extent_of(ends, dtype, 0), kl_extent_of(ends, dtype, 1));                \
        extent.tiniest = kl_extent_of(ends, dtype, 2).tiniest;                                               \
        extent.flags = fraction ? KL_HAS_FRACTION : 0;                                                       \
        return extent;                                                                                       \
    }

static kl_extent extent_of_piece(kl_block block, int64_t first, int count)
{
    kl_extent extent = kl_no_extent();
    switch (block.dtype) {
        KL_EACH_INTEGER(INTEGER_EXTENT, 0)
        FLOAT_EXTENT(KL_FLOAT32, float, int32_t, INT32_MAX, rintf)
        FLOAT_EXTENT(KL_FLOAT64, double, int64_t, INT64_MAX, rint)
    default: break;
    }
    for (int i = 0; i < count; i++)
        extent = kl_join_extents(extent, kl_extent_of(block.data, block.dtype, first + i));
    return extent;
}

void VARIANT(extent)(kl_device *device, kl_block block, kl_extent *widened)
{
    enum { SHORT_PIECE = 2048 };
    double start = kl_now_ms();
    int64_t count = block.rows * block.columns;
#pragma omp parallel num_threads(kl_cpu_threads(device, count))
    {
        kl_extent extent = kl_no_extent();
#pragma omp for schedule(static) nowait
        for (int64_t first = 0; first < count; first += SHORT_PIECE)
            extent = kl_join_extents(extent,
                                     extent_of_piece(block, first, (int)KL_MIN(SHORT_PIECE, count - first)));
#pragma omp critical(kl_extent)
        *widened = kl_join_extents(*widened, extent);
    }
    kl_cpu_record(device, "extent", start, block, 1);
}
