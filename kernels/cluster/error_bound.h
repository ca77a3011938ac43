/* The error bound of the assignment's low-precision filter, which decides nearly every label and knows when
 * it cannot.
 *
 * Rows and centroids are centred on an origin, and multiplied by a gain that brings a typical row's norm to
 * KL_FILTER_TYPICAL_NORM. A back end then estimates each squared distance D as |c|^2 - 2 x.c + |x|^2. Since
 * |c| <= |x| + sqrt(D),
 *
 *     2 |x| |c| <= 3 |x|^2 + D     and     |c|^2 + 2 |x| |c| <= 5 |x|^2 + 3 D,
 *
 * so the error is at most epsilon * (|x|^2 + D + a floor for underflow), whatever the centroid. Where the two
 * best estimates are further apart than their errors, the best is also the nearest by the canonical distance.
 */
#pragma once

#include <math.h>

#include "kernels/dtype.h"

#define KL_FILTER_TYPICAL_NORM 32.0

/* A row beyond this squared norm is always rechecked. A centroid four times as far out still fits float16. */
#define KL_FILTER_MAX_NORM 0x1p24F

/* The squared norm of padding, which is never the nearest. */
#define KL_FILTER_PADDING 1e30F

/* A centroid over four times as far out as any filtered row is packed as zeros with this squared norm, which
 * underestimates its distance from every such row. So one wild outlier slows no other row. */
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
    kl_error_bound bound = {2.1F * epsilon, (float)columns / 32};
    if (epsilon > 0.01F) bound.margin = INFINITY;
    return bound;
}

/* Whether the best estimate is surely the nearest centroid. False for a row with a NaN. It takes floats, or
 * vectors of them. */
#define KL_FILTER_IS_DECISIVE(bound, best, second, row_norm)                                                 \
    (((row_norm) <= KL_FILTER_MAX_NORM) & ((best) < 7 * KL_FILTER_MAX_NORM) &                                \
     ((second) - (best) > (bound).margin * ((row_norm) + (bound).floor + (second))))
