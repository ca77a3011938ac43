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
struct alignas(16) Course {
    LabelRows labels;
    int32_t set;   /* -1 if the lane is not to write labels */
    int32_t first; /* label */
    int32_t tiles;
    bool is_quarter;
};

/* The centroids, bundle after bundle, and padded to whole panels. */
struct Panels {
    PanelChunk *chunks; /* [panel][chunk] */
    float *norms;       /* [place] */
    void *centre;       /* in the rows' type, padded to whole chunks */
    Course *courses;    /* [bundle][QUAD], and then a bundle of no sets */
    int count, depth;   /* the second in chunks */
};

Panels lay_out_panels(kl_device *device, Scratch &scratch, kl_block block, const kl_assign_pass &pass,
                      Leftovers leftovers);

} // namespace kl
