/* The screen: distances in low precision that settle nearly every assignment, and know when they cannot.
 *
 * Rows and centroids are centred and magnified until a typical row's norm is KL_SCREEN_TYPICAL. A back end
 * then estimates each squared distance D as |c|^2 - 2 x.c + |x|^2. Since |c| <= |x| + sqrt(D),
 *
 *     2 |x| |c| <= 3 |x|^2 + D     and     |c|^2 + 2 |x| |c| <= 5 |x|^2 + 3 D,
 *
 * so the error is at most epsilon * (|x|^2 + D + a floor for underflow) whatever the centroid. Where the two
 * best estimates are further apart than their errors, the best is also the canonical distance's choice. */
#pragma once

#include <math.h>

#include "kernels/dtype.h"

#define KL_SCREEN_TYPICAL 32.0

/* Rows beyond this squared norm are not screened: four times as far still fits float16. */
#define KL_SCREEN_REACH 0x1p24F

/* The norm of a place that holds no centroid. */
#define KL_SCREEN_NOBODY 1e30F

/* A centroid more than four reaches out is screened as zeros with the norm KL_SCREEN_FAR, which
 * underestimates its distance from any row in reach. So one wild outlier slows no other row. */
#define KL_SCREEN_FAR (8 * KL_SCREEN_REACH)

KL_INLINE bool kl_screen_is_far(double norm)
{
    return !(norm <= 16 * (double)KL_SCREEN_REACH);
}

typedef struct {
    float margin, floor;
} kl_screen;

/* `product_error` bounds the relative error of one partial dot product, inputs' rounding included, in units
 * of 2^-24. `partials` of them are added in float32. */
KL_INLINE kl_screen kl_screen_for(int64_t columns, int product_error, int64_t partials)
{
    float epsilon = (float)(3 * (product_error + 1) + 5 * (partials + 2)) * 0x1p-24F;
    kl_screen screen = {2.1F * epsilon, (float)columns / 32};
    if (epsilon > 0.01F) screen.margin = INFINITY;
    return screen;
}

/* False for a row with a NaN. It takes floats, or vectors of them. */
#define KL_SCREEN_SETTLES(screen, best, second, row_norm)                                                    \
    (((row_norm) <= KL_SCREEN_REACH) & ((best) < 7 * KL_SCREEN_REACH) &                                      \
     ((second) - (best) > (screen).margin * ((row_norm) + (screen).floor + (second))))
