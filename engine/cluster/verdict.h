/* A sweep's verdict: whether the best k's clusters are separate groups, or one cloud cut in pieces. */
#pragma once

#include "engine/cluster/kmeans.h"

/* Adds the field `groups`, and the sentence as the hidden field `verdict`, which is also a note if some
 * clusters are not separate. `best` and `second` are indices of k, and `second` may be -1. */
void kl_add_verdict(const kl_kmeans_run *run, int best, int second, kl_value *result);
