/* k-means++ (Arthur and Vassilvitskii, 2007): each seed is a row, drawn with probability proportional to its
 * squared distance from the nearest seed so far. */
#pragma once

#include "engine/cluster/clusterings.h"

/* Draws all but the first of the set's centroids, on the host. It overwrites the set's labels. */
void kl_draw_seeds(kl_clusterings *all, kl_set set, uint64_t stream);
