/* Finds a tile's top-k a slice of columns at a time. A row's filter threshold is its k-th best score so far.
 * Each slice is three times as wide as all before it, so about 3k of its pairs pass, and only those leave the
 * chip. */
#pragma once

#include "engine/similarity/pair_search.h"
#include "engine/similarity/scores.h"

/* The caller sets the search's range, and for distances its originals and `caps`, which lifts the tile's rows
 * into the range's. For cosines `caps` is NULL. */
void kl_top_k_by_slices(kl_tile *tile, kl_pair_search search, const kl_lift_pass *caps);

/* Returns 0..count-1 in an order whose every start is spread evenly over them. Columns that are sorted by
 * group would otherwise bring all of a row's own group in one slice, and all of it would pass. */
int32_t *kl_scattered_order(kl_arena *arena, int64_t count);
