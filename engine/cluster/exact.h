/* From sums of digits (kernels/digits.h) back to numbers, in arithmetic of twice float64's precision. */
#pragma once

#include "kernels/cluster.h"

static inline kl_mean kl_exact_add(kl_mean sum, double term)
{
    double high = sum.high + term, part = high - sum.high;
    return (kl_mean){high, sum.low + ((sum.high - (high - part)) + (term - part))};
}

/* The sum whose digits lie `stride` apart, over `divisor`, times the power of two `scale`. Its high part is
 * the nearest float64, so the mean of equal values is that value. */
static inline kl_mean kl_exact_quotient(const int64_t *sums, int64_t stride, kl_digits digits, double divisor,
                                        double scale)
{
    kl_mean sum = {0, 0};
    double weight = 1, per_radix = 1 / digits.radix;
    for (int digit = 0; digit < digits.count; digit++, weight *= per_radix) {
        int64_t whole = sums[digit * stride], low = whole % 2048; /* so that both parts convert exactly */
        if (whole != 0)
            sum = kl_exact_add(kl_exact_add(sum, (double)(whole - low) * weight), (double)low * weight);
    }
    sum = kl_exact_add((kl_mean){sum.high, 0}, sum.low);
    double quotient = sum.high / divisor, rest = (fma(-quotient, divisor, sum.high) + sum.low) / divisor;
    kl_mean mean = kl_exact_add((kl_mean){quotient, 0}, rest);
    double factor = scale / digits.unit;
    return (kl_mean){mean.high * factor, mean.low * factor};
}
