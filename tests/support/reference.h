/* The definitions, computed the plain way: direct differences in float64, and every pair of rows. */
#pragma once

#include "engine/core/value.h"

/* Each row's nearest centroid, ties to the lowest. Gives the inertia. */
double reference_assign(const kl_value *points, const double *centroids, int k, int32_t *labels);

/* Lloyd's algorithm from the first k rows, with no tolerance. A cluster that empties starts again from the
 * row that is farthest from its centroid; `refills` counts those. */
typedef struct {
    int32_t *labels;
    double *centroids, inertia;
    int iterations, refills;
} reference_fit;

reference_fit reference_lloyd(const kl_value *points, int k, int max_iterations);

/* Labels run from 0 to k-1, or are -1 to leave a row out. `values` and `neighbors` may be NULL. */
typedef struct {
    const char *metric;
    double singleton;
    double *values;
    int32_t *neighbors;
} reference_scoring;

double reference_silhouette(const kl_value *points, const int32_t *labels, int k, reference_scoring scoring);

double reference_calinski_harabasz(const kl_value *points, const int32_t *labels, int k);
double reference_davies_bouldin(const kl_value *points, const int32_t *labels, int k);

/* Binds rows drawn around `centres` random centres, times `scale`, plus `offset`. */
kl_value *new_blobs(const char *name, kl_dtype dtype, int64_t rows, int64_t columns, int centres,
                    double scale, double offset);
