/* The canonical dot product of kernels/similarity/cosine.h, and the squared distance of distance.h. */
#pragma once

#include "kernels/cpu/passes.h"

KL_INLINE double sum_partials(double partials[KL_PARTIALS])
{
    for (int half = KL_PARTIALS / 2; half > 0; half /= 2)
        for (int i = 0; i < half; i++) partials[i] += partials[i + half];
    return partials[0];
}

/* `dtype` should be a constant, so that the loop vectorises. */
KL_INLINE double canonical_dot(kl_dtype dtype, const void *a, double a_scale, const void *b, double b_scale,
                               int64_t columns)
{
    double partials[KL_PARTIALS] = {0};
    int64_t first = 0;
    for (; first + KL_PARTIALS <= columns; first += KL_PARTIALS)
#pragma omp simd
        for (int i = 0; i < KL_PARTIALS; i++)
            partials[i] = fma(kl_scaled(dtype, a, first + i, a_scale),
                              kl_scaled(dtype, b, first + i, b_scale), partials[i]);
    for (int i = 0; i < columns % KL_PARTIALS; i++)
        partials[i] = fma(kl_scaled(dtype, a, first + i, a_scale), kl_scaled(dtype, b, first + i, b_scale),
                          partials[i]);
    return sum_partials(partials);
}

KL_INLINE double canonical_square(kl_dtype dtype, const void *a, const void *b, double scale, int64_t columns)
{
    double partials[KL_PARTIALS] = {0};
    int64_t first = 0;
    for (; first + KL_PARTIALS <= columns; first += KL_PARTIALS)
#pragma omp simd
        for (int i = 0; i < KL_PARTIALS; i++)
            partials[i] = kl_add_squared_gap(partials[i], dtype, a, b, first + i, scale);
    for (int i = 0; i < columns % KL_PARTIALS; i++)
        partials[i] = kl_add_squared_gap(partials[i], dtype, a, b, first + i, scale);
    return sum_partials(partials);
}
