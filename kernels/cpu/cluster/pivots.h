/* Prunes centroids for a whole tile of rows, by the triangle inequality.
 *
 * One set's centroids serve as pivots, and rows are tiled by their last label in that set. If a tile's rows
 * are all within r of its pivot, and a set has a centroid within u of the pivot, then no centroid beyond u +
 * 2r is any row's nearest. The labels only suggest the tiles and r is measured, so they may be stale, and no
 * bound is kept between passes. */
#pragma once

#include "kernels/cpu/cluster/filter.h"

typedef struct {
    kl_set set;          /* its k is 0 if there are no pivots */
    int32_t place;       /* of the first pivot */
    float *lower_bounds; /* [pivot][place]: on the distance between them */
    float *upper_bounds; /* [pivot][set]: on the distance to the set's nearest centroid */
} pivots;

/* Chooses as pivots the largest set whose clusters would fill tiles from runs of `rows` rows, if pruning
 * would repay it. `transposed` has room for one tile a thread. The caller frees both arrays of bounds. */
pivots VARIANT(find_pivots)(kl_device *device, int threads, int64_t rows, float *transposed,
                            const packed_centroids *all, const kl_assign_pass *pass);

/* The places of the centroids that a tile's rows could be nearest to. */
typedef struct {
    int32_t *places; /* set by set; it needs room for all the places, and TILE_N more */
    int32_t *ends;   /* [set] */
    int32_t *sole;   /* [set]: the label that all the rows must have, if the set lists none */
} candidates;

/* Lists a tile's candidates. With `pivot` KL_NO_LABEL, it lists every centroid. */
void VARIANT(list_candidates)(candidates list, const tile *rows, int32_t pivot, const pivots *known,
                              const packed_centroids *all, kl_sets sets);
