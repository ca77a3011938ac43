/* k-means for a list of k, from the array to each k's best fit: seeding, Lloyd's algorithm and refinement. */
#pragma once

#include "engine/cluster/lloyd.h"

typedef struct {
    kl_job *job;
    kl_fit_options options;
    kl_points points;
    kl_stop_rule rule;
    kl_lloyd lloyd; /* k rises, and each k's replicates lie together */
    int k_count;    /* leaves out any k above the number of distinct rows */
} kl_kmeans_run;

/* About how many multiply-adds the fits take for each element. */
double kl_kmeans_work(const kl_fit_options *options);

/* Picks the device for `work` multiply-adds an element, and opens the fits. Close the run whatever this
 * returns. */
kl_status kl_kmeans_open(kl_kmeans_run *run, kl_job *job, kl_value *value, kl_fit_options options,
                         double work);

/* Leaves every fit measured. */
kl_status kl_kmeans_fit(kl_kmeans_run *run, kl_iteration_hook after_each);

void kl_kmeans_close(kl_kmeans_run *run);

static inline int32_t kl_k_at(const kl_kmeans_run *run, int index)
{
    return run->lloyd.fits[(int64_t)index * run->options.replicates].set.k;
}

/* The replicate of one k that has least inertia, or NULL until all of them are measured. */
kl_fit *kl_best_fit(const kl_kmeans_run *run, int index);

/* A fit's inertia in the array's own units. */
static inline double kl_unscaled_inertia(const kl_kmeans_run *run, const kl_fit *fit)
{
    return fit->inertia / run->points.scale / run->points.scale;
}
