/* Inertia and the criteria. All come from the clusters' means and their rows' distances to them, except the
 * silhouettes of the pairwise metrics. */
#pragma once

#include "engine/cluster/fits.h"

/* Measures the finished fits. */
kl_status kl_measure(kl_fits *fits);

/* Some rows' silhouettes, labels and nearest other clusters, on the host. */
typedef struct {
    int64_t first, count;
    const double *values;
    kl_labels labels, neighbors;
} kl_scored_rows;

/* Is given all this rank's rows in turn, for a lone fit. */
typedef struct {
    void (*take)(void *state, const kl_scored_rows *scored);
    void *state;
} kl_row_scores;

/* Gives the chosen fits their silhouettes. `rows` may be NULL. */
kl_status kl_score(kl_fits *fits, kl_scoring scoring, const kl_row_scores *rows);

/* The linear-time pass alone, without the other ranks. `rows` and `sums`, [fit], may be NULL. */
kl_status kl_score_own_rows(kl_fits *fits, double singleton, const kl_row_scores *rows, kl_fixed_sum *sums);

/* What a pairwise metric adds to the work for each element, as kl_points_open takes it. */
double kl_pair_work(const kl_value *value, kl_scoring scoring);

/* pairs.c: the same for a pairwise metric. */
kl_status kl_score_by_pairs(kl_fits *fits, kl_scoring scoring, const kl_row_scores *rows);

/* Gives a measured fit the scores that need only its clusters' means and spreads. */
void kl_score_by_means(const kl_fits *fits, kl_fit *fit);
