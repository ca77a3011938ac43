/* Double-double arithmetic, which turns sums of limbs (limbs.h) into means with twice float64's precision. */
#pragma once

#include <math.h>

#include "kernels/limbs.h"

/* The number high + low. Means are kept so, for scores to stay accurate at any offset from the origin. */
typedef struct __attribute__((aligned(16))) {
    double high, low;
} kl_double_double;

/* Adds a term with Knuth's two-sum, keeping the rounding error in the low part. */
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

/* Returns sum / divisor * scale, for a sum whose limbs lie `stride` apart and a `scale` that is a power of
 * two. The high part is the nearest float64, so the mean of equal values is that value. */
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
