/* The canonical dot product of kernels/similarity/cosine.h. */
#pragma once

#include "kernels/cpu/passes.h"

KL_INLINE double sum_strands(double strands[KL_STRANDS])
{
    for (int half = KL_STRANDS / 2; half > 0; half /= 2)
        for (int i = 0; i < half; i++) strands[i] += strands[i + half];
    return strands[0];
}

/* Give `dtype` as a constant. */
KL_INLINE double strands_dot(kl_dtype dtype, const void *a, double a_scale, const void *b, double b_scale,
                             int64_t columns)
{
    double strands[KL_STRANDS] = {0};
    int64_t first = 0;
    for (; first + KL_STRANDS <= columns; first += KL_STRANDS)
#pragma omp simd
        for (int i = 0; i < KL_STRANDS; i++)
            strands[i] = fma(kl_scaled(dtype, a, first + i, a_scale), kl_scaled(dtype, b, first + i, b_scale),
                             strands[i]);
    for (int i = 0; i < columns % KL_STRANDS; i++)
        strands[i] =
            fma(kl_scaled(dtype, a, first + i, a_scale), kl_scaled(dtype, b, first + i, b_scale), strands[i]);
    return sum_strands(strands);
}
