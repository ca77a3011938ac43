/* A sweep in progress: sweep.c fits and scores it, and sweep_report.c says what it found. */
#pragma once

#include "engine/cluster/kmeans.h"

/* One k's scores. Each is NaN until it is known. */
typedef struct {
    double by[KL_CRITERIA];
    double silhouette_error, gap_error; /* standard errors, of a sample and of the references */
    double inertia; /* of the fit whose silhouette this is. Refinement only keeps a fit that lowers it. */
} kl_scores;

typedef struct {
    kl_kmeans_run run;
    kl_scores *scores; /* [run.k_count] */
} kl_sweep_state;

/* The lists by k, with NaN for each k that has not finished. */
kl_value *kl_sweep_curves(const kl_sweep_state *sweep);

/* The result of a finished sweep, with its notes. */
kl_value *kl_sweep_report(kl_sweep_state *sweep);
