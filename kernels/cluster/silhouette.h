/* The squared Euclidean silhouette, in linear time.
 *
 * A row's mean squared distance to a cluster is its squared distance to the cluster's mean, plus the
 * cluster's scatter. A back end estimates that from float64 dot products about an origin, and
 * falls back to direct differences where those would have cancelled. A GPU with slow float64 takes
 * differences of pairs of floats. */
#pragma once

#include "kernels/cluster/assign.h"

typedef struct {
    double size;
    double scatter; /* mean squared distance to the mean; infinite if the cluster is empty */
} kl_cluster;

/* Scores each labelled row. Every set has two clusters or more. */
typedef struct {
    kl_sets sets;
    double scale;
    kl_labels labels;
    const double *origin;          /* [column] */
    const kl_double_double *means; /* [centroid][column] */
    const kl_cluster *clusters;    /* [centroid] */
    double singleton;
    kl_fixed_sum *sums;  /* [slot], added to */
    double *values;      /* [row], or NULL; for a single set. Those of rows with no label are left. */
    kl_labels neighbors; /* written along with `values` */
    double gain;         /* brings the centred rows into float32's range: see error_bound.h */
} kl_silhouette_pass;

/* A row's mean distances to its own cluster, to the nearest other, and to the one after that. */
typedef struct {
    double own, other, next;
    int32_t neighbor;
} kl_mean_distances;

KL_INLINE kl_mean_distances kl_no_distances(void)
{
    kl_mean_distances nearest = {0, (double)INFINITY, (double)INFINITY, KL_NO_LABEL};
    return nearest;
}

KL_INLINE void kl_add_cluster_distance(kl_mean_distances *nearest, int32_t label, int32_t cluster,
                                       double distance)
{
    if (cluster == label) {
        nearest->own = distance;
    } else if (distance < nearest->other) {
        nearest->next = nearest->other;
        nearest->other = distance;
        nearest->neighbor = cluster;
    } else if (distance < nearest->next) {
        nearest->next = distance;
    }
}

/* The silhouette of a row that is one of `size` in its own cluster. */
KL_INLINE double kl_silhouette_of(kl_mean_distances nearest, double size, double singleton)
{
    if (size < 2) return singleton;
    double a = nearest.own * size / (size - 1);
    double larger = KL_MAX(a, nearest.other);
    return larger > 0 ? (nearest.other - a) / larger : 0;
}

KL_INLINE double kl_centred_mean(kl_double_double mean, double origin)
{
    return mean.high - origin + mean.low;
}

KL_INLINE kl_mean_distances kl_distances_by_differences(const kl_silhouette_pass *pass, kl_set set,
                                                        int32_t label, const void *x, kl_dtype dtype,
                                                        int64_t columns)
{
    kl_mean_distances nearest = kl_no_distances();
    for (int32_t c = 0; c < set.k; c++) {
        const kl_double_double *mean = pass->means + (set.first + c) * columns;
        double sum = 0;
        for (int64_t j = 0; j < columns; j++)
            sum = kl_mean_distance_step(sum, kl_read_real(x, dtype, j), pass->scale, mean[j]);
        kl_add_cluster_distance(&nearest, label, c, sum + pass->clusters[set.first + c].scatter);
    }
    return nearest;
}

/* Adds the silhouette of a labelled row, whose elements are `x`, to `sum`. Unless `is_accurate`, direct
 * differences replace the estimates in `nearest`. */
KL_INLINE void kl_silhouette_row(const kl_silhouette_pass *pass, kl_set set, int64_t row, const void *x,
                                 kl_dtype dtype, int64_t columns, kl_mean_distances nearest, bool is_accurate,
                                 kl_fixed_sum *sum)
{
    const int32_t label = kl_label(pass->labels, set.slot, row);
    if (label == KL_NO_LABEL) return;
    if (!is_accurate) nearest = kl_distances_by_differences(pass, set, label, x, dtype, columns);
    double value = kl_silhouette_of(nearest, pass->clusters[set.first + label].size, pass->singleton);
    kl_fixed_add(sum, value);
    if (!pass->values) return;
    pass->values[row] = value;
    kl_set_label(pass->neighbors, 0, row, nearest.neighbor);
}

KL_INLINE bool kl_is_singleton(const kl_silhouette_pass *pass, kl_set set, int64_t row)
{
    const int32_t label = kl_label(pass->labels, set.slot, row);
    return label != KL_NO_LABEL && pass->clusters[set.first + label].size < 2;
}

/* kl_silhouette_row for estimates from dot products. They lack `norm`, the row's squared distance from the
 * origin, and err by at most 8 (columns + 4) 2^-53 of it. They stand if that is under 1e-8 of them, and too
 * small to change the neighbor. A row that is alone in its cluster has no use for its own distance, of 0. */
KL_INLINE void kl_silhouette_row_by_products(const kl_silhouette_pass *pass, kl_set set, int64_t row,
                                             const void *x, kl_dtype dtype, int64_t columns,
                                             kl_mean_distances nearest, double norm, kl_fixed_sum *sum)
{
    const bool is_tied = pass->values && nearest.next - nearest.other <= 2e-8 * (nearest.other + norm);
    nearest.own += norm;
    nearest.other += norm;
    const double least = 1e-7 * (double)(columns + 4) * norm;
    const bool is_accurate =
        !is_tied && nearest.other > least && (nearest.own > least || kl_is_singleton(pass, set, row));
    kl_silhouette_row(pass, set, row, x, dtype, columns, nearest, is_accurate, sum);
}
