/* A clustering's results for each row, as lazy arrays (core/lazy.h) that are computed again for whichever
 * rows are read. They stand in where the rows are not in one memory, and keep the points alive. */
#pragma once

#include "engine/cluster/clusterings.h"

typedef enum { KL_ROW_LABELS, KL_ROW_SILHOUETTES, KL_ROW_NEIGHBORS } kl_row_result;

/* Labels and neighbors are int32, with -1 for none. The set must be measured. */
kl_value *kl_recomputed(const kl_clusterings *all, kl_set set, kl_row_result what, double singleton);
