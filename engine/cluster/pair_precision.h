/* How precisely the pass over all pairs must hold its rows and its sums. */
#pragma once

#include "engine/cluster/cluster_stats.h"
#include "engine/cluster/pair_tiles.h"

/* Sets the pass's `limbs` and `suits_float_pairs`, for its metric and the tiling's chosen sets. */
void kl_choose_pair_precision(kl_pairwise_pass *pass, const kl_tiling *tiling, const kl_cluster_stats *stats);
