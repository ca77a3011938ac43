/* The error bound of the assignment's 16-bit filters: float16 on a GPU, and integers on the CPU. It rests on
 * measured rounding errors, since the worst case would leave too many rows ambiguous.
 *
 * Let x be a row, c a centroid at squared distance D, and b = -2c. Let dx and db be what rounding takes from
 * x and b. The rounded product falls short of x.b by
 *
 *     dx.b + x.db - dx.db  =  -2 dx.x  +  c.db  +  (x - c).(2 dx + db)  -  dx.db.
 *
 * The first term is the same for every centroid, and the second is added to the centroid's norm. By Cauchy
 * and Schwarz the third is at most sqrt(D) (2 |dx| + |db|), and the largest |db| stands for all. Since
 * sqrt(D) <= (D / s + s) / 2 for any s, the error is at most a line in D. That is tight where D is s^2, so s
 * is a usual distance. */
#pragma once

#include "kernels/cluster/error_bound.h"

/* What rounding did to one row of B. */
typedef struct {
    float square, lost; /* |b|^2 and |db|^2 */
    float along;        /* b.db, which is -2 c.db */
} kl_rounding;

KL_INLINE void kl_add_rounding(kl_rounding *sums, float value, float lost)
{
    sums->square += value * value;
    sums->lost += lost * lost;
    sums->along += value * lost;
}

/* A centroid whose estimate of |c|^2 - 2 x.c is over slope * (the least estimate) + offset is not the
 * nearest. */
typedef struct {
    float slope, offset;
} kl_threshold;

/* `norm` is |x|^2, and `most` has the largest squares among the rows of B. `relative` bounds the arithmetic's
 * own error, as a share of |x| |b| + |c|^2. */
KL_INLINE kl_threshold kl_rounding_threshold(float norm, float dx, kl_rounding most, float relative)
{
    const float db = sqrtf(most.lost), x = sqrtf(norm) + dx, b = sqrtf(most.square) + db;
    const float lost = 2 * dx + db, s = 0.65F * x + 100 * lost + 0x1p-20F, slope = lost / (2 * s),
                constant = lost * s / 2 + dx * db + relative * b * (x + b / 4) + 0x1p-20F;

    /* The least estimate m gives D <= (m + shift) / (1 - slope), and a nearer centroid has no larger D. So
     * that one's estimate is under m plus twice the error there. The margin covers 1 - slope, and the
     * rounding of the norms. */
    const float margin = 2.04F, shift = 1.002F * x * (x + 2 * dx) + constant;
    const kl_threshold threshold = {1 + margin * slope, margin * (slope * shift + constant)};
    return threshold;
}
