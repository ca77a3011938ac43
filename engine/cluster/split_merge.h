/* Seeds for k + 1 and k - 1 clusters from a measured fit of k, scaled as its centroids are. Several may be
 * made at once, on several threads, unless the points are lazy. */
#pragma once

#include "engine/cluster/clusterings.h"

/* The label of the cluster with most inertia. */
int32_t kl_widest_cluster(const kl_clusterings *all, kl_set set);

/* The widest cluster gets a centroid to each side along its principal axis, as far out as its rows lie on
 * average, which can only lower the inertia. `labels` are those of all the rows, on the host. `work` has
 * kl_split_work zeroed words of 8 bytes. */
void kl_split_cluster(const kl_clusterings *all, kl_set set, kl_labels labels, double *seeds, void *work);
int64_t kl_split_work(const kl_clusterings *all, kl_set set);

/* Merges the two clusters that raise the inertia least (Ward's cost). With `threads` over 1, it shares the
 * search. */
void kl_merge_clusters(const kl_clusterings *all, kl_set set, int threads, double *seeds);
