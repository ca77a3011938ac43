/* From sums of digits (digits.h) to clusters' means, in arithmetic of twice float64's precision. */
#pragma once

#include <math.h>

#include "kernels/limbs.h"

/* So that scores survive any offset. */
typedef struct __attribute__((aligned(16))) {
    double high, low;
} kl_double_double;

KL_INLINE kl_double_double kl_dd_add(kl_double_double sum, double term)
{
    double high = sum.high + term, part = high - sum.high;
    kl_double_double total = {high, sum.low + ((sum.high - (high - part)) + (term - part))};
    return total;
}

KL_INLINE kl_double_double kl_two_sum(double a, double b)
{
    kl_double_double first = {a, 0};
    return kl_dd_add(first, b);
}

/* The sum whose digits lie `stride` apart, over `divisor`, times the power of two `scale`. Its high part is
 * the nearest float64, so the mean of equal values is that value. */
KL_INLINE kl_double_double kl_limb_quotient(const int64_t *sums, int64_t stride, kl_limbs limbs,
                                            double divisor, double scale)
{
    kl_double_double sum = {0, 0};
    double weight = 1, per_radix = 1 / limbs.radix;
    for (int limb = 0; limb < limbs.count; limb++, weight *= per_radix) {
        int64_t whole = sums[limb * stride], low = whole % 2048; /* so that both parts convert exactly */
        if (whole != 0) sum = kl_dd_add(kl_dd_add(sum, (double)(whole - low) * weight), (double)low * weight);
    }
    sum = kl_two_sum(sum.high, sum.low);
    double quotient = sum.high / divisor, factor = scale / limbs.unit;
    kl_double_double mean = kl_two_sum(quotient, (fma(-quotient, divisor, sum.high) + sum.low) / divisor);
    mean.high *= factor;
    mean.low *= factor;
    return mean;
}

KL_INLINE double kl_dd_difference(kl_double_double a, kl_double_double b)
{
    return (a.high - b.high) + (a.low - b.low);
}
