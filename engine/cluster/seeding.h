/* Starting centroids. One sequence of rows seeds every k by its prefixes, so the seeds are nested. */
#pragma once

#include "engine/cluster/clusterings.h"

/* Sets every clustering's centroids on the host. Slot i must be replicate i % options->replicates of its k,
 * and k must never fall from one slot to the next. */
kl_status kl_seed(kl_clusterings *all, const kl_fit_options *options);
