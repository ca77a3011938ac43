/* The squared Euclidean silhouette, in one pass over the rows (see kernels/cluster/silhouette.h). */
#pragma once

#include "engine/cluster/cluster_stats.h"
#include "engine/cluster/label_store.h"
#include "engine/cluster/row_scores.h"

/* Selects the sets of `among` that have a silhouette, which takes two clusters or more. */
kl_sets kl_select_scorable(kl_set_table *table, kl_sets among, const kl_cluster_stats *stats);

/* Scores this rank's rows in scorable sets, without the other ranks. `sums`, [slot], receives the sum of each
 * set's silhouettes. It may be NULL, and so may `sink`. With no set, the sink gets NaN for every row. */
kl_status kl_sum_silhouettes(kl_label_store *labels, const kl_cluster_stats *stats, kl_sets sets,
                             double singleton, const kl_row_sink *sink, kl_fixed_sum *sums);
