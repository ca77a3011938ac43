/* Euclidean and cityblock silhouettes, which need every pair of rows (see kernels/cluster/pairwise.h). */
#pragma once

#include "engine/cluster/cluster_stats.h"
#include "engine/cluster/label_store.h"
#include "engine/cluster/row_scores.h"

/* Writes means[slot] for each of the scorable `sets`, over all the ranks. `sink` may be NULL. */
kl_status kl_score_pairwise(kl_label_store *labels, const kl_cluster_stats *stats, kl_sets sets,
                            kl_scoring scoring, const kl_row_sink *sink, kl_mean_silhouette *means);
