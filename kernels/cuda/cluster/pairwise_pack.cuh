/* The rows as the pairs on the tensor cores take them.
 *
 * Queries go a frame at a time: one large cluster, or several small ones. About the frame's own mean, dot
 * products seldom cancel, so the others are centred and split anew for each. */
#pragma once

#include "kernels/cuda/gemm/tile.cuh"

namespace kl {

constexpr int PACKED = KL_PAIR_TILE, MAX_QUERIES = 256; /* of a thread block, to which a frame is padded */

struct QueryGroup {
    int64_t first, count; /* of the block's queries */
    float *origin;        /* [column] */
    int *radius;          /* the bits of a float: the largest difference from there, in a sample */
    float *norms;         /* [query]: squared and zoomed */
    StoredATile *halves;  /* [warp][chunk]: -2 times the zoomed coordinates */
    int k_tiles;

    /* A power of two, so that others may be 500 times as far out, and a low half seldom underflows. */
    __device__ float gain() const
    {
        return ldexpf(1, *radius ? max(-100, min(6 - ilogbf(__int_as_float(*radius)), 100)) : -40);
    }
};

/* Some of the others, about one frame's centre. */
struct PackedOthers {
    BTile *tiles; /* [panel][chunk] */
    float *norms;
    int64_t first;
    int count;
};

__device__ inline const float *packed_row(const void *tiles, int64_t columns, int64_t row)
{
    return static_cast<const float *>(tiles) + row / PACKED * PACKED * columns + row % PACKED;
}

/* A place past the frame's last query holds that one again. */
__device__ inline const float *query_row(kl_block block, int64_t columns, const QueryGroup &group,
                                         int64_t place)
{
    return packed_row(block.data, columns, group.first + min(place, group.count - 1));
}

QueryGroup pack_query_group(kl_device *device, Scratch &scratch, kl_block block, const kl_pairwise_pass &pass,
                            int64_t first, int64_t count);

/* Fills in the k_tiles and the norms. */
void split_others(kl_device *device, const kl_pairwise_pass &pass, const QueryGroup &group,
                  PackedOthers others);

} // namespace kl
