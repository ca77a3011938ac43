/* The passes that keep clusters' exact sums, and find their means and spreads. */
#pragma once

#include "kernels/cluster/assign.h"
#include "kernels/similarity/cosine.h"

/* Takes each row whose label changed out of one cluster's sums and into another's. */
typedef struct {
    kl_sets sets;
    kl_labels labels;
    kl_labels before; /* without data, no row had a label */
    int slots_back;   /* a set's labels in `before` are so many slots before its own */
    kl_limbs limbs;   /* its unit includes the scale */
    int64_t *sums;    /* [centroid][digit][column], added to */
    int64_t *sizes;   /* [centroid], added to */
    int64_t *moved;   /* [slot], added to */
} kl_accumulate_pass;

/* Adds to each set's clusters the same of the set `step` before it, which has no more, from first to last. */
typedef struct {
    kl_sets sets;
    int step;
    int64_t words;  /* a cluster */
    int64_t *table; /* [centroid][word] */
} kl_prefix_sum_pass;

/* For one word of one of the `step` series of sets. */
KL_INLINE void kl_prefix_sum_word(const kl_prefix_sum_pass *pass, int series, int64_t at)
{
    int64_t sum = 0;
    for (int s = series; s < pass->sets.count; s += pass->step) {
        if (at >= pass->sets.list[s].k * pass->words) continue;
        int64_t *own = pass->table + pass->sets.list[s].first * pass->words + at;
        *own = sum += *own;
    }
}

/* Finds each cluster's mean, and how far its centroid is from there. */
typedef struct {
    kl_sets sets;
    int64_t columns;
    double scale;
    kl_limbs limbs;
    const int64_t *sums, *sizes; /* as a kl_accumulate_pass leaves them */
    bool moves;                  /* the centroids go to their means, unless their clusters are empty */
    bool spherical;              /* or rather to length 1 in that direction, if there is one */
    double *centroids;           /* [centroid][column] */
    kl_double_double *means;     /* the same; zeros for an empty cluster */
    double *shifts;              /* [centroid]: squared */
} kl_update_pass;

KL_INLINE void kl_find_mean(const kl_update_pass *pass, int32_t c, int64_t j)
{
    pass->means[c * pass->columns + j] =
        kl_limb_quotient(pass->sums + c * pass->columns * pass->limbs.count + j, pass->columns, pass->limbs,
                         (double)KL_MAX(pass->sizes[c], 1), pass->scale);
}

/* A strand (see cosine.h) of the mean's squared length. */
KL_INLINE double kl_mean_square_partial(const kl_update_pass *pass, int32_t c, int partial)
{
    double sum = 0;
    for (int64_t i = c * pass->columns + partial; i < (c + 1) * pass->columns; i += KL_PARTIALS)
        sum += pass->means[i].high * pass->means[i].high;
    return sum;
}

/* The factor that takes the mean to where the centroid belongs, or 0 if that is where it is. */
KL_INLINE double kl_centroid_factor(const kl_update_pass *pass, int32_t c, double mean_square)
{
    if (pass->sizes[c] == 0) return 0;
    return !pass->moves || !pass->spherical ? 1 : mean_square > 0 ? 1 / sqrt(mean_square) : 0;
}

/* Moves a strand of the centroid if the pass says so, and gives that strand of the shift. */
KL_INLINE double kl_shift_partial(const kl_update_pass *pass, int32_t c, int partial, double factor)
{
    const kl_double_double *__restrict__ means = pass->means;
    double *__restrict__ centroids = pass->centroids, sum = 0;
    for (int64_t i = c * pass->columns + partial; factor > 0 && i < (c + 1) * pass->columns;
         i += KL_PARTIALS) {
        double step = means[i].high * factor - centroids[i] + (pass->moves ? 0 : means[i].low);
        sum += step * step;
        if (pass->moves) centroids[i] = means[i].high * factor;
    }
    return sum;
}

/* Sums each cluster's squared and plain distances to its mean. */
typedef struct {
    kl_sets sets;
    double scale;
    kl_labels labels;
    const kl_double_double *means; /* [centroid][column] */
    bool needs_low_parts;          /* of the means; they are otherwise taken as 0 */
    kl_limbs squares, roots;       /* alike but for their units */
    int64_t *sums;                 /* [centroid][digit][square, root], added to */
} kl_wcss_pass;
