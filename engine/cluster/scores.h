/* Clusterings' silhouettes, by whichever method the metric needs. */
#pragma once

#include "engine/cluster/clusterings.h"
#include "engine/cluster/row_scores.h"

/* Writes means[slot] for each set of `among`, which must be measured. A set with fewer than two clusters gets
 * NaN. `sink` may be NULL. */
kl_status kl_score_silhouettes(kl_clusterings *all, kl_sets among, kl_scoring scoring,
                               const kl_row_sink *sink, kl_mean_silhouette *means);

/* The multiply-adds that a pairwise metric adds for each element, as kl_points_open takes them. */
double kl_pairwise_work(const kl_value *value, kl_scoring scoring);
