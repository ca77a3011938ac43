/* Each cluster's size and the exact sum of its rows, in fixed-point limbs (kernels/limbs.h). The sums stay on
 * the device. Being exact, they can be updated with only the rows that changed cluster. */
#pragma once

#include "engine/cluster/points.h"

typedef struct {
    const kl_points *points;
    int32_t centroid_count;
    int set_count;

    /* Each holds the sums, then `sizes`, then `moved`; `own` ends with `shifts` too, so one download serves
     * an iteration. `total` is over all the ranks, and `own` over this rank's rows. With one rank they are
     * one. */
    kl_mirror total, own;

    int64_t *sizes; /* [centroid] */
    int64_t *moved; /* [slot]: the rows that changed cluster in the last accumulation */
    double *shifts; /* [centroid]: from the last kl_update_centroids */
} kl_cluster_sums;

kl_cluster_sums kl_cluster_sums_open(kl_arena *arena, const kl_points *points, kl_sets all);

/* An accumulation is one call of each of these three, with the second repeated for every block. `from_zero`
 * drops the sums so far, for use with `previous` labels that have no data. The end waits for the device,
 * all-reduces, and leaves `sizes`, `moved` and `shifts` on the host. */
void kl_begin_accumulation(kl_cluster_sums *sums, kl_sets sets, bool from_zero);
void kl_accumulate(kl_cluster_sums *sums, kl_sets sets, kl_block block, kl_labels labels, kl_labels previous);
kl_status kl_end_accumulation(kl_cluster_sums *sums);

/* A cheaper first accumulation for nested seeds, where each set has the centroids of the set `step` before
 * it, and more. Most labels then agree between the two, so each set sums only the rows in which they differ.
 * Call kl_prefix_sum_nested after the last block, and before kl_end_accumulation. */
void kl_accumulate_nested(kl_cluster_sums *sums, kl_sets sets, kl_block block, kl_labels labels, int step);
void kl_prefix_sum_nested(kl_cluster_sums *sums, kl_sets sets, int step);

/* Moves one row between two of a set's clusters, on the device. `sizes` is then stale until the next
 * accumulation ends. */
void kl_move_row(kl_cluster_sums *sums, kl_set set, int64_t row, int32_t from, int32_t to);

/* Queues a kl_update_pass, which writes `means` and the shifts, and with `moves` the centroids too. Both
 * arrays are on the device. */
void kl_update_centroids(kl_cluster_sums *sums, kl_sets sets, double *centroids, kl_double_double *means,
                         bool moves);

void kl_download_shifts(kl_cluster_sums *sums);
