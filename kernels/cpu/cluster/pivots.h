/* Rules centroids out for a whole tile of rows, by the triangle inequality.
 *
 * One set's centroids serve as pivots, and rows are tiled by their last label in that set. If a tile's rows
 * are all within r of its pivot, and a set has a centroid within u of it, then none beyond u + 2r is any
 * row's nearest. The labels only suggest the tiles and r is measured, so they may be stale, and nothing is
 * kept between passes. */
#pragma once

#include "kernels/cpu/cluster/filter.h"

typedef struct {
    kl_set set;          /* its k is 0 if there are no pivots */
    int32_t place;       /* of the first */
    float *lower_bounds; /* [pivot][place]: no distance is less */
    float *upper_bounds; /* [pivot][set]: each has a centroid this near */
} pivots;

/* Takes the largest set whose clusters would fill tiles from so many rows, if any would repay it.
 * `transposed` has a tile's room for each thread. Free `lower_bounds` and `upper_bounds`. */
pivots VARIANT(find_pivots)(kl_device *device, int threads, int64_t rows, float *transposed,
                            const packed_centroids *all, const kl_assign_pass *pass);

/* The places that a tile's rows could choose. */
typedef struct {
    int32_t *places; /* set by set; it needs room for all, and a panel more */
    int32_t *ends;   /* [set] */
    int32_t *sole;   /* [set]: the label that all the rows must have, if the set lists none */
} candidates;

/* `pivot` may be KL_NO_LABEL. */
void VARIANT(list_candidates)(candidates list, const tile *rows, int32_t pivot, const pivots *known,
                              const packed_centroids *all, kl_sets sets);
