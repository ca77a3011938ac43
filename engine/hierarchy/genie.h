/* Genie (Gagolewski, Bartoszuk and Cena, 2016): single linkage, except that while the Gini index of the
 * clusters' sizes is above a threshold, the next merge must take in one of the smallest clusters. */
#pragma once

#include "engine/neighbors/spanning_tree.h"

/* With `gini` 1 it is single linkage. */
kl_status kl_hierarchy(kl_job *job, kl_value *value, int64_t k, double gini, kl_value **out);
