/* What becomes of a cluster that Lloyd's algorithm has emptied. */
#pragma once

#include "engine/cluster/clusterings.h"

/* Restarts each empty cluster from the row that is farthest from its centroid, as MATLAB and scikit-learn do.
 * Returns whether it moved any row. */
bool kl_refill_empty_clusters(kl_clusterings *all, kl_set set);
