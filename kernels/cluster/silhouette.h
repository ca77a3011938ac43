/* The squared Euclidean silhouette, in linear time.
 *
 * A row's mean squared distance to a cluster is its squared distance to the mean, plus the cluster's scatter.
 * A back end estimates that from float64 dot products about a centre, and kl_score_row takes differences
 * instead where those would have cancelled. */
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
    const double *centre;       /* [column] */
    const kl_mean *means;       /* [centroid][column] */
    const kl_cluster *clusters; /* [centroid] */
    double singleton;
    kl_fixed_sum *sums;  /* [slot], added to */
    double *values;      /* [row], or NULL; for a single set. Those of rows with no label are left. */
    kl_labels neighbors; /* written along with `values` */
} kl_score_pass;

/* A row's mean distances to its own cluster, to the nearest other, and to the one after that. */
typedef struct {
    double own, other, next;
    int32_t neighbor;
} kl_standing;

KL_INLINE kl_standing kl_no_standing(void)
{
    kl_standing standing = {0, (double)INFINITY, (double)INFINITY, KL_NO_LABEL};
    return standing;
}

KL_INLINE void kl_stand_against(kl_standing *standing, int32_t label, int32_t cluster, double distance)
{
    if (cluster == label) {
        standing->own = distance;
    } else if (distance < standing->other) {
        standing->next = standing->other;
        standing->other = distance;
        standing->neighbor = cluster;
    } else if (distance < standing->next) {
        standing->next = distance;
    }
}

/* The row is one of `size` in its own cluster. */
KL_INLINE double kl_silhouette_of(kl_standing standing, double size, double singleton)
{
    if (size < 2) return singleton;
    double a = standing.own * size / (size - 1);
    double larger = KL_MAX(a, standing.other);
    return larger > 0 ? (standing.other - a) / larger : 0;
}

KL_INLINE double kl_centred_mean(kl_mean mean, double centre)
{
    return mean.high - centre + mean.low;
}

KL_INLINE kl_standing kl_stand_by_differences(const kl_score_pass *pass, kl_set set, int32_t label,
                                              const void *x, kl_dtype dtype, int64_t columns)
{
    kl_standing standing = kl_no_standing();
    for (int32_t c = 0; c < set.k; c++) {
        const kl_mean *mean = pass->means + (set.first + c) * columns;
        double sum = 0;
        for (int64_t j = 0; j < columns; j++)
            sum = kl_mean_distance_step(sum, kl_read_real(x, dtype, j), pass->scale, mean[j]);
        kl_stand_against(&standing, label, c, sum + pass->clusters[set.first + c].scatter);
    }
    return standing;
}

/* The estimates lack `norm`, the squared distance of the row `x` from the centre. They err by at most
 * 8 (columns + 4) 2^-53 of that, which must be under 1e-8 of them. Nor may that choose the neighbor. */
KL_INLINE void kl_score_row(const kl_score_pass *pass, kl_set set, int64_t row, const void *x, kl_dtype dtype,
                            int64_t columns, kl_standing standing, double norm, kl_fixed_sum *sum)
{
    const int32_t label = kl_label(pass->labels, set.slot, row);
    if (label == KL_NO_LABEL) return;
    bool is_tied = pass->values && standing.next - standing.other <= 2e-8 * (standing.other + norm);
    standing.own += norm;
    standing.other += norm;
    if (is_tied || !(KL_MIN(standing.own, standing.other) > 1e-7 * (double)(columns + 4) * norm))
        standing = kl_stand_by_differences(pass, set, label, x, dtype, columns);
    double value = kl_silhouette_of(standing, pass->clusters[set.first + label].size, pass->singleton);
    kl_fixed_add(sum, value);
    if (!pass->values) return;
    pass->values[row] = value;
    kl_set_label(pass->neighbors, 0, row, standing.neighbor);
}
