/* Searches by a tiled pass over all pairs, on the job's device. */
#pragma once

#include "engine/neighbors/index.h"

void kl_search_tiles(const kl_index *index, const kl_queries *queries);
