/* What both ways of computing silhouettes give their callers. */
#pragma once

#include "kernels/backend.h"

/* One set's mean silhouette. The standard error is 0 unless a sample was scored. */
typedef struct {
    double mean, standard_error;
} kl_mean_silhouette;

/* Some rows' silhouettes, labels and nearest other clusters, on the host. */
typedef struct {
    int64_t first, count;
    const double *values;
    kl_labels labels, neighbors;
} kl_scored_rows;

/* Receives all this rank's rows in turn, for a lone set. */
typedef struct {
    void (*take)(void *state, const kl_scored_rows *scored);
    void *state;
} kl_row_sink;
