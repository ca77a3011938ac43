/* Euclidean distances between rows, through the cosine's filter (cosine.h).
 *
 * Inverse stereographic projection lifts a point b to (2b, |b|^2 - 1) / (|b|^2 + 1), on the unit sphere of
 * one more dimension, and every ball to a cap. With g = |a|^2 - r^2,
 *
 *     |a - b|^2 <= r^2   exactly when   (a, (g - 1) / 2) . lifted b >= (g + 1) / 2.
 *
 * So a row's candidates are the lifted columns whose cosine with its cap's axis reaches a threshold. The
 * filter needs no other epilogue, and its error bound holds however far out a point lies. Rows are first
 * centred and brought to a length near 1, which changes only how many candidates there are.
 *
 * The squared distance that decides is summed in float64 from the rows as they are, in KL_PARTIALS partial
 * accumulators like the dot product. */
#pragma once

#include "kernels/similarity/top_k.h"

typedef struct {
    kl_pair_operand rows;
    double scale;         /* as in kl_distance_operands */
    const double *origin; /* [columns], scaled */
    double gain;          /* a power of two */

    /* Without `bounds` the rows are lifted as points. With them, row r is the centre of a ball whose squared
     * radius is minus the score of bounds[r * stride], and is lifted as a cap. */
    const kl_match *bounds;
    int64_t stride;
    double *thresholds; /* [count], for caps */
    float *lifted;      /* [count][columns + 1] */
} kl_lift_pass;

/* A lifted row is `factor` times the centred one, and then `last`. */
typedef struct {
    double factor, last, threshold;
} kl_lifting;

KL_INLINE double kl_about_origin(const kl_lift_pass *pass, kl_dtype dtype, const void *row, int64_t column)
{
    return (kl_scaled(dtype, row, column, pass->scale) - pass->origin[column]) * pass->gain;
}

/* How to lift a row whose centred length is the root of `square`. Past REMOTE, a point is the pole to 30
 * places, and a cap lets every pair pass, as does an empty bound. A ball is widened by SLACK of its radius
 * and of its centre, both squared, which covers the float64 rounding here and in the distance. The threshold
 * then allows for rounding both unit rows to float32. */
KL_INLINE kl_lifting kl_lifting_of(const kl_lift_pass *pass, int64_t row, double square)
{
    const double REMOTE = 1e60, SLACK = 0x1p-24;
    kl_lifting found = {0, 1, KL_NAN};
    if (!(square < REMOTE)) return found;
    if (!pass->bounds) {
        found.factor = 2 / (square + 1);
        found.last = (square - 1) / (square + 1);
        return found;
    }
    const double squared_radius = -pass->bounds[row * pass->stride].score * pass->gain * pass->gain;
    if (!(squared_radius < REMOTE)) return found;
    const double g = square * (1 - SLACK) - squared_radius * (1 + SLACK), last = (g - 1) / 2;
    found.factor = 1 / sqrt(square + last * last);
    found.last = last * found.factor;
    found.threshold = (g + 1) / 2 * found.factor - 0x1p-21;
    return found;
}

KL_INLINE double kl_add_squared_gap(double sum, kl_dtype dtype, const void *a, const void *b, int64_t column,
                                    double scale)
{
    const double gap = kl_scaled(dtype, a, column, scale) - kl_scaled(dtype, b, column, scale);
    return fma(gap, gap, sum);
}

/* Turns a candidate pair and its squared distance into an entry. With cores, that is their squared mutual
 * reachability distance. */
KL_INLINE kl_coo_entry kl_measured_pair(const kl_recheck_pass *pass, kl_coo_entry pair, double square)
{
    const kl_distance_operands *of = &pass->originals;
    if (of->a_cores) square = fmax(square, fmax(of->a_cores[pair.row], of->b_cores[pair.column]));
    return kl_scored_pair(pass, pair, -square);
}
