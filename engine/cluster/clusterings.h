/* Any number of clusterings of the same points, held together so that each pass over the rows serves them
 * all. Each is one set: its centroids, its labels, and its clusters' sums and statistics. */
#pragma once

#include "engine/cluster/cluster_stats.h"
#include "engine/cluster/cluster_sums.h"
#include "engine/cluster/label_store.h"

typedef struct {
    kl_arena arena;
    kl_job *job;
    const kl_points *points;
    kl_set_table sets;
    kl_mirror centroids; /* double [centroid][column], scaled as the points are */
    kl_label_store labels;
    kl_cluster_sums sums;
    kl_cluster_stats stats;
} kl_clusterings;

/* Opens one clustering for each k. No row has a label yet, and the centroids are the caller's to set. `given`
 * is for a lone clustering, or else zeros. Close the clusterings whatever this returns. */
kl_status kl_clusterings_open(kl_clusterings *all, const kl_points *points, const int32_t *ks, int count,
                              kl_given_labels given);

void kl_clusterings_close(kl_clusterings *all);

/* A centroid on the host. While Lloyd's algorithm runs, only the device's are current. */
static inline double *kl_centroid(const kl_clusterings *all, kl_set set, int32_t label)
{
    return (double *)all->centroids.host + (set.first + label) * all->points->columns;
}

/* Sets a clustering's centroids on the host to these times `factor`, at length 1 if the points are spherical.
 */
void kl_set_centroids(kl_clusterings *all, kl_set set, const double *centroids, double factor);

/* Makes one centroid a copy of a row, on the host and on the device. */
void kl_put_centroid_on_row(kl_clusterings *all, kl_set set, int32_t label, int64_t row);

/* Uploads the centroids, labels the rows in every set, and gathers the labels on the host. */
void kl_label_by_centroids(kl_clusterings *all);

/* Writes to `distances`, on the device, how far a block's rows are from the centroids that their stored
 * labels in `set` name. */
void kl_own_distances(kl_clusterings *all, kl_set set, kl_block block, double *distances);

/* The cost of kl_own_distances for one row. */
static inline double kl_own_distance_work(const kl_clusterings *all)
{
    return 16 * (double)(all->points->columns + 4);
}

/* Fills in the statistics of `sets`, whose sums must be current, and downloads their centroids. It replaces
 * the selection of sets. */
kl_status kl_measure_clusters(kl_clusterings *all, kl_sets sets);
