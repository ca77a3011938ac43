/* The gap statistic (Tibshirani, Walther and Hastie, 2001): how far the log of the inertia falls below what
 * it is for uniform rows in the same bounding box. */
#pragma once

#include "engine/cluster/kmeans.h"

typedef struct {
    double gap, standard_error;
} kl_gap;

/* Writes a gap for each of a fitted run's k, from reference sets that are fitted with the same options. */
kl_status kl_find_gaps(const kl_kmeans_run *run, kl_gap *gaps);
