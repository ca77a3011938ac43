/* The screen: distances in low precision that settle nearly every assignment, and know when they cannot.
 *
 * Rows and centroids are centred and magnified until a typical row's norm is KL_FILTER_TYPICAL_NORM. A back
 * end then estimates each squared distance D as |c|^2 - 2 x.c + |x|^2. Since |c| <= |x| + sqrt(D),
 *
 *     2 |x| |c| <= 3 |x|^2 + D     and     |c|^2 + 2 |x| |c| <= 5 |x|^2 + 3 D,
 *
 * so the error is at most epsilon * (|x|^2 + D + a floor for underflow) whatever the centroid. Where the two
 * best estimates are further apart than their errors, the best is also the canonical distance's choice. */
#pragma once

#include <math.h>

#include "kernels/dtype.h"

#define KL_FILTER_TYPICAL_NORM 32.0

/* Rows beyond this squared norm are not screened: four times as far still fits float16. */
#define KL_FILTER_MAX_NORM 0x1p24F

/* The norm of a place that holds no centroid. */
#define KL_FILTER_PADDING 1e30F

/* A centroid more than four reaches out is screened as zeros with the norm KL_FILTER_OUTLIER_NORM, which
 * underestimates its distance from any row in reach. So one wild outlier slows no other row. */
#define KL_FILTER_OUTLIER_NORM (8 * KL_FILTER_MAX_NORM)

KL_INLINE bool kl_is_outlier(double norm)
{
    return !(norm <= 16 * (double)KL_FILTER_MAX_NORM);
}

typedef struct {
    float margin, floor;
} kl_error_bound;

/* `product_error` bounds the relative error of one partial dot product, inputs' rounding included, in units
 * of 2^-24. `partials` of them are added in float32. */
KL_INLINE kl_error_bound kl_error_bound_for(int64_t columns, int product_error, int64_t partials)
{
    float epsilon = (float)(3 * (product_error + 1) + 5 * (partials + 2)) * 0x1p-24F;
    kl_error_bound screen = {2.1F * epsilon, (float)columns / 32};
    if (epsilon > 0.01F) screen.margin = INFINITY;
    return screen;
}

/* False for a row with a NaN. It takes floats, or vectors of them. */
#define KL_FILTER_IS_DECISIVE(screen, best, second, row_norm)                                                \
    (((row_norm) <= KL_FILTER_MAX_NORM) & ((best) < 7 * KL_FILTER_MAX_NORM) &                                \
     ((second) - (best) > (screen).margin * ((row_norm) + (screen).floor + (second))))
