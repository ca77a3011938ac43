/* Packs every set's centroids as the B operand of assign_gemm.cu.
 *
 * In an MMA's 16x8 result, each of a quad's four lanes holds 2 of the 8 centroids. So up to four sets form a
 * *set group*, interleaved so that each lane sees one whole set, and the argmin needs no shuffle. Where that
 * would waste too much on padding, a group is one set that is *split* across the four lanes, whose results
 * are merged at the end. Either way, the run of centroids that one lane sees in a group is its *lane
 * segment*. */
#pragma once

#include "kernels/cluster/rounding_bound.h"
#include "kernels/cuda/cluster/assign.cuh"
#include "kernels/cuda/gemm/tile.cuh"

namespace kl {

constexpr int QUAD = 4;

struct alignas(16) LaneSegment {
    void *labels;  /* of its set */
    int32_t set;   /* the set whose labels this lane writes, or -1 */
    int32_t first; /* the label of its first centroid */
    int32_t fragments;
    int32_t slot : 31;
    bool is_split : 1;
};

/* A B tile of the one-product filter: 128 centroids by 64 columns, with no low halves. */
struct RoundedTile {
    static constexpr int PARTS = 2, K_STEPS = KL_ROUNDED_COLUMNS / MMA_K;
    BTile parts[PARTS];
};

/* What the kernels of one assignment tell each other. It starts as zeros. */
struct FilterState {
    kl_rounding most; /* the largest squares among the rows of B */
    int due;          /* rows whose margins have run out */
    int unsettled;    /* rows that the one-product filter left for the three-product one */
};

/* The same centroids for the one-product filter. `tiles` is null if that is not used. */
struct RoundedCentroids {
    RoundedTile *tiles; /* [n tile][k tile] */
    float *norms;       /* [place]: squared, with a correction for the rounding (see
                           kernels/cluster/rounding_bound.h) */
    int count, k_tiles;
    FilterState *state;
};

/* The centroids, group after group, padded to whole B tiles. A *place* is a centroid's position in that
 * order. */
struct PackedCentroids {
    BTile *tiles;          /* [n tile][k tile] */
    float *norms;          /* [place]: squared */
    void *origin;          /* the filter's origin in the rows' type, padded to whole k tiles */
    LaneSegment *segments; /* [group][QUAD], ending with a group of no sets */
    int count, k_tiles;    /* tiles along N, and along K */
    RoundedCentroids rounded;
};

/* Packs the centroids, and clears the bitmap of ambiguous rows. It also copies the labels to `previous`,
 * unless there are margins, whose kernel does so. `state` is null unless the one-product filter is to run. */
PackedCentroids prepare_filters(kl_device *device, Scratch &scratch, kl_block block,
                                const kl_assign_pass &pass, AmbiguousRows ambiguous, FilterState *state);

} // namespace kl
