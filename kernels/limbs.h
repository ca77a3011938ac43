/* Exact, order-independent sums of doubles, in fixed point. A value is cut into integer limbs, and each limb
 * is summed by itself, with no carries. Integer addition is associative, so the total does not depend on
 * order, and a value can be subtracted out again exactly. */
#pragma once

#include "kernels/dtype.h"

typedef struct {
    double unit;  /* a power of two that brings every value below `radix` in magnitude */
    double radix; /* a power of two, at most 2^50, low enough that no limb's sum overflows */
    int count;    /* limbs kept, most significant first */
} kl_limbs;

/* Returns the next limb of `*rest`, which starts as value * unit and ends as 0. */
KL_INLINE int64_t kl_next_limb(double *rest, double radix)
{
    const double shifter = 0x1.8p52; /* adding it rounds to an integer, left in the low bits */
    double shifted = *rest + shifter;
    *rest = (*rest - (shifted - shifter)) * radix;
    return (int64_t)(kl_bits_of(shifted) - kl_bits_of(shifter));
}

/* The sum of numbers in [-1, 1], in units of 2^-60. */
typedef struct {
    int64_t high, low; /* in units of 2^-30 and 2^-60 */
} kl_fixed_sum;

KL_INLINE void kl_fixed_add(kl_fixed_sum *sum, double value)
{
    double rest = value * 0x1p30;
    sum->high += kl_next_limb(&rest, 0x1p30);
    sum->low += kl_next_limb(&rest, 0x1p30);
}

KL_INLINE kl_fixed_sum kl_fixed_join(kl_fixed_sum a, kl_fixed_sum b)
{
    kl_fixed_sum sum = {a.high + b.high, a.low + b.low};
    return sum;
}

KL_INLINE double kl_fixed_value(kl_fixed_sum sum)
{
    return (double)sum.high * 0x1p-30 + (double)sum.low * 0x1p-60;
}
