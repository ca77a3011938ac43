/* From sums of digits (digits.h) to clusters' means, in arithmetic of twice float64's precision. */
#pragma once

#include <math.h>

#include "kernels/limbs.h"

/* So that scores survive any offset. */
typedef struct __attribute__((aligned(16))) {
    double high, low;
} kl_mean;

KL_INLINE kl_mean kl_exact_add(kl_mean sum, double term)
{
    double high = sum.high + term, part = high - sum.high;
    kl_mean total = {high, sum.low + ((sum.high - (high - part)) + (term - part))};
    return total;
}

KL_INLINE kl_mean kl_exact_sum(double a, double b)
{
    kl_mean first = {a, 0};
    return kl_exact_add(first, b);
}

/* The sum whose digits lie `stride` apart, over `divisor`, times the power of two `scale`. Its high part is
 * the nearest float64, so the mean of equal values is that value. */
KL_INLINE kl_mean kl_exact_quotient(const int64_t *sums, int64_t stride, kl_digits digits, double divisor,
                                    double scale)
{
    kl_mean sum = {0, 0};
    double weight = 1, per_radix = 1 / digits.radix;
    for (int digit = 0; digit < digits.count; digit++, weight *= per_radix) {
        int64_t whole = sums[digit * stride], low = whole % 2048; /* so that both parts convert exactly */
        if (whole != 0)
            sum = kl_exact_add(kl_exact_add(sum, (double)(whole - low) * weight), (double)low * weight);
    }
    sum = kl_exact_sum(sum.high, sum.low);
    double quotient = sum.high / divisor, factor = scale / digits.unit;
    kl_mean mean = kl_exact_sum(quotient, (fma(-quotient, divisor, sum.high) + sum.low) / divisor);
    mean.high *= factor;
    mean.low *= factor;
    return mean;
}

KL_INLINE double kl_mean_difference(kl_mean a, kl_mean b)
{
    return (a.high - b.high) + (a.low - b.low);
}
