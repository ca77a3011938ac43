/* Columns' moments, in two passes whose results do not depend on the order of the rows. The first finds each
 * column's extremes, which give it a scale. The second sums the scaled values and their squares in
 * fixed-point limbs (limbs.h). A NaN is missing, and is skipped. */
#pragma once

#include <math.h>

#include "kernels/limbs.h"

/* Maps a column's x to x * unit - origin - rest. `unit` is a power of two, and keeps any magnitude in range.
 * The offset has two parts so that it can hold a mean to twice float64's precision. */
typedef struct {
    double unit, origin, rest;
} kl_column_scale;

KL_INLINE double kl_centred(double x, kl_column_scale by)
{
    return fma(x, by.unit, -by.origin) - by.rest;
}

/* Starts as zeros. Both ends are keys (dtype.h), the low one inverted, so that each is joined by a maximum.
 */
typedef struct {
    uint64_t inverted_low, high, count;
    uint64_t stored_missing; /* of a sparse matrix, which tells them from its zeros */
} kl_column_extent;

KL_INLINE kl_column_extent kl_column_extent_of(double low, double high, uint64_t count)
{
    kl_column_extent extent = {~kl_real_key(low + 0.0), kl_real_key(high + 0.0), count, 0}; /* -0 becomes 0 */
    return extent;
}

/* The extent of one stored entry of a sparse matrix. */
KL_INLINE kl_column_extent kl_stored_entry_extent(double x)
{
    const kl_column_extent missing = {0, 0, 0, 1};
    return x == x ? kl_column_extent_of(x, x, 1) : missing;
}

KL_INLINE kl_column_extent kl_join_column_extents(kl_column_extent a, kl_column_extent b)
{
    kl_column_extent both = {KL_MAX(a.inverted_low, b.inverted_low), KL_MAX(a.high, b.high),
                             a.count + b.count, a.stored_missing + b.stored_missing};
    return both;
}

enum { KL_MOMENT_LIMBS = 3, KL_POWER_SUMS = 2 * KL_MOMENT_LIMBS };

/* Adds the limbs of t and of its square, for t in (-1, 1), to KL_POWER_SUMS words that lie `stride` apart. */
KL_INLINE void kl_add_powers(uint64_t *sums, int64_t stride, double t, double radix)
{
    t = t == t ? t : 0;
    double first = t * radix, second = first * t;
    const double lost = fma(first, t, -second);
    for (int limb = 0; limb < KL_MOMENT_LIMBS; limb++) {
        sums[limb * stride] += (uint64_t)kl_next_limb(&first, radix);
        sums[(KL_MOMENT_LIMBS + limb) * stride] += (uint64_t)kl_next_limb(&second, radix);
        if (limb == 0) second = fma(lost, radix, second);
    }
}

typedef struct {
    int32_t row; /* within the block */
    int32_t group;
} kl_grouped_row;

/* Each table is [group][column]. Of sparse rows, only the stored entries are counted. */
typedef struct {
    const kl_grouped_row *listed; /* sorted by group; or NULL for every row, in group 0 */
    int64_t row_count;
    kl_column_extent *extents;     /* the first pass widens these */
    const kl_column_scale *scales; /* the second reads these, and they are NULL in the first */
    uint64_t *sums;                /* [KL_POWER_SUMS] each, which the second adds to */
    double radix;
} kl_moments_pass;

KL_INLINE kl_grouped_row kl_listed_row(const kl_moments_pass *pass, int64_t index)
{
    kl_grouped_row plain = {(int32_t)index, 0};
    return pass->listed ? pass->listed[index] : plain;
}
