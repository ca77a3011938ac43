/* Escapes k-means' local minima by splitting and merging the clusters of neighbouring k. */
#pragma once

#include "engine/cluster/lloyd.h"

/* Improves the `count` measured fits in `best`, which are in ascending order of k. None gets worse, and
 * inertia falls with k. `after_each` is called after each round of the search, and each iteration on all the
 * rows. */
kl_status kl_refine(kl_lloyd *lloyd, kl_fit *const *best, int count, kl_stop_rule rule, uint64_t seed,
                    kl_iteration_hook after_each);
