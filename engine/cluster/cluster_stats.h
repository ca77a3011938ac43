/* What has been measured of each cluster: its mean, and how far its rows are from that. All is scaled as the
 * points are. */
#pragma once

#include "engine/core/memory.h"

typedef struct {
    int64_t columns;
    kl_mirror means;    /* kl_double_double [centroid][column] */
    kl_mirror clusters; /* kl_cluster [centroid] */
    double *radii;      /* [centroid]: the rows' mean distance to the mean */
    double *inertias;   /* [centroid]: the rows' summed squared distance to the centroid */
} kl_cluster_stats;

kl_cluster_stats kl_cluster_stats_open(kl_arena *arena, int32_t centroids, int64_t columns);

static inline const kl_double_double *kl_mean_of(const kl_cluster_stats *stats, int32_t centroid)
{
    return (const kl_double_double *)stats->means.host + centroid * stats->columns;
}

static inline kl_cluster *kl_cluster_of(const kl_cluster_stats *stats, int32_t centroid)
{
    return (kl_cluster *)stats->clusters.host + centroid;
}

double kl_squared_distance_of_means(const kl_cluster_stats *stats, int32_t first, int32_t second);
double kl_inertia(const kl_cluster_stats *stats, kl_set set);
double kl_labelled_rows_in(const kl_cluster_stats *stats, kl_set set);
int32_t kl_occupied_clusters(const kl_cluster_stats *stats, kl_set set);

/* Both are NaN with fewer than two clusters. */
typedef struct {
    double calinski_harabasz, davies_bouldin;
} kl_mean_criteria;

/* The criteria that need no pass over the rows. `work` has room for set.k numbers. Safe on any thread. */
kl_mean_criteria kl_criteria_from_means(const kl_cluster_stats *stats, kl_set set, double *work);
