/* The centroids as the screen on the tensor cores takes them.
 *
 * Each lane of a quad receives its own two columns of a tile's products. So four sets go side by side in a
 * bundle, one to a lane, and no comparison has to cross lanes. A set that has no others of its size is cut in
 * quarters instead. */
#pragma once

#include "kernels/cuda/cluster/assign.cuh"
#include "kernels/cuda/gemm/tile.cuh"

namespace kl {

constexpr int QUAD = 4;

/* One lane's part in a bundle. */
struct alignas(16) LaneSegment {
    LabelRows labels;
    int32_t set;   /* -1 if the lane is not to write labels */
    int32_t first; /* label */
    int32_t fragments;
    bool is_split;
};

/* The centroids, bundle after bundle, and padded to whole panels. */
struct PackedCentroids {
    BTile *tiles;          /* [panel][chunk] */
    float *norms;          /* [place] */
    void *origin;          /* in the rows' type, padded to whole chunks */
    LaneSegment *segments; /* [bundle][QUAD], and then a bundle of no sets */
    int count, k_tiles;    /* the second in chunks */
};

PackedCentroids pack_centroids(kl_device *device, Scratch &scratch, kl_block block,
                               const kl_assign_pass &pass, AmbiguousRows ambiguous);

} // namespace kl
