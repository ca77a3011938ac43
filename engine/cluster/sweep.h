/* A sweep in progress: sweep.c fits it, and sweep_report.c says what it found. */
#pragma once

#include "engine/cluster/fits.h"

typedef struct {
    kl_job *job;
    kl_fit_options options;
    bool scored; /* a lone k-means is not, nor a reference for the gap */
    kl_points points;
    kl_fits fits; /* each k's replicates lie together */
    int k_count;
    bool holds_labels; /* its result does */
    kl_fit **best;     /* [k_count], once all have finished */
} sweep;

/* The replicate with least inertia, or NULL while one of them is still running. */
static inline kl_fit *best_replicate(const sweep *run, int index)
{
    kl_fit *first = &run->fits.each[(int64_t)index * run->options.replicates], *best = first;
    for (kl_fit *fit = first; fit < first + run->options.replicates; fit++) {
        if (fit->state < KL_MEASURED) return NULL;
        if (fit->inertia < best->inertia) best = fit;
    }
    return best;
}

/* The lists by k, with NaN for each k that has not finished. */
kl_value *kl_sweep_curves(const sweep *run);

/* The inertia of each k. */
kl_value *kl_sweep_inertias(const sweep *run);

/* What `sweep` gives, or `kmeans` if it is not scored, with its notes. */
kl_value *kl_sweep_report(sweep *run);
