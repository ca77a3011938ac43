/* The passes that accumulate clusters' exact sums, update their centroids, and find their within-cluster sums
 * of squares. */
#pragma once

#include "kernels/cluster/assign.h"
#include "kernels/similarity/cosine.h"

/* Subtracts each row whose label changed from one cluster's sums, and adds it to another's. */
typedef struct {
    kl_sets sets;
    kl_labels labels;
    kl_labels previous; /* with no data, no row had one */
    int slots_back;     /* a set's labels in `previous` are so many slots before its own */
    kl_limbs limbs;     /* its unit includes the scale */
    int64_t *sums;      /* [centroid][limb][column], added to */
    int64_t *sizes;     /* [centroid], added to */
    int64_t *moved;     /* [slot], added to */
} kl_accumulate_pass;

/* An inclusive prefix sum over sets: adds to each cluster's words those of the same cluster in the set `step`
 * before, whose k is no larger. */
typedef struct {
    kl_sets sets;
    int step;
    int64_t words;  /* for each cluster */
    int64_t *table; /* [centroid][word] */
} kl_prefix_sum_pass;

/* Sums one word along one of the `step` interleaved series of sets. */
KL_INLINE void kl_prefix_sum_word(const kl_prefix_sum_pass *pass, int series, int64_t at)
{
    int64_t sum = 0;
    for (int s = series; s < pass->sets.count; s += pass->step) {
        if (at >= pass->sets.list[s].k * pass->words) continue;
        int64_t *own = pass->table + pass->sets.list[s].first * pass->words + at;
        *own = sum += *own;
    }
}

/* The centroid update: finds each cluster's mean, and its squared distance from the centroid. */
typedef struct {
    kl_sets sets;
    int64_t columns;
    double scale;
    kl_limbs limbs;
    const int64_t *sums, *sizes; /* as a kl_accumulate_pass leaves them */
    bool moves;                  /* the centroids go to their means, unless their clusters are empty */
    bool spherical;              /* and are then scaled to length 1, unless the mean is zero */
    double *centroids;           /* [centroid][column] */
    kl_double_double *means;     /* [centroid][column]; zeros for an empty cluster */
    double *shifts;              /* [centroid]: squared */
} kl_update_pass;

KL_INLINE void kl_find_mean(const kl_update_pass *pass, int32_t c, int64_t j)
{
    pass->means[c * pass->columns + j] =
        kl_limb_quotient(pass->sums + c * pass->columns * pass->limbs.count + j, pass->columns, pass->limbs,
                         (double)KL_MAX(pass->sizes[c], 1), pass->scale);
}

/* One column's term of the mean's squared length. This sum and the shift's take KL_PARTIALS accumulators. */
KL_INLINE double kl_mean_square_term(const kl_update_pass *pass, int32_t c, int64_t j)
{
    const double mean = pass->means[c * pass->columns + j].high;
    return mean * mean;
}

/* The factor that turns the mean into the new centroid, or 0 if the centroid is to stay where it is. */
KL_INLINE double kl_centroid_factor(const kl_update_pass *pass, int32_t c, double mean_square)
{
    if (pass->sizes[c] == 0) return 0;
    return !pass->moves || !pass->spherical ? 1 : mean_square > 0 ? 1 / sqrt(mean_square) : 0;
}

/* Returns one column's term of the shift, and moves the centroid there if the pass says so. */
KL_INLINE double kl_shift_term(const kl_update_pass *pass, int32_t c, int64_t j, double factor)
{
    if (factor == 0) return 0;
    const kl_double_double mean = pass->means[c * pass->columns + j];
    double *centroid = &pass->centroids[c * pass->columns + j];
    const double step = mean.high * factor - *centroid + (pass->moves ? 0 : mean.low);
    if (pass->moves) *centroid = mean.high * factor;
    return step * step;
}

/* Within-cluster sums of squares: sums each cluster's squared and plain distances to its mean. */
typedef struct {
    kl_sets sets;
    double scale;
    kl_labels labels;
    const kl_double_double *means; /* [centroid][column] */
    bool needs_low_parts;          /* of the means; they are otherwise taken as 0 */
    kl_limbs squares, roots;       /* alike but for their units */
    int64_t *sums;                 /* [centroid][limb][square, root], added to */
} kl_wcss_pass;
