/* Packs the operands of pairwise_gemm.cu.
 *
 * The queries, A, go a *query group* at a time: one large cluster, or several small ones. Dot products taken
 * about the group's own mean seldom cancel, so the other rows, B, are centred and split into float16 halves
 * anew for each group. */
#pragma once

#include "kernels/cuda/float_pair.cuh"
#include "kernels/cuda/gemm/tile.cuh"

namespace kl {

constexpr int PACKED = KL_PAIR_TILE,
              MAX_QUERIES = 256; /* MAX_QUERIES is a thread block's, and groups are padded to it */

struct QueryGroup {
    int64_t first, count; /* of the block's queries */
    float *origin;        /* [column] */
    int *radius;          /* a float's bits: a sample's largest coordinate about the origin */
    float *norms;         /* [query]: squared, after the gain */
    StoredATile *halves;  /* [warp][k tile]: -2 times the centred coordinates, after the gain */
    int k_tiles;

    /* The power of two that scales coordinates into float16's range. Other rows may be 500 radii out, and a
     * low half seldom underflows. */
    __device__ float gain() const
    {
        return ldexpf(1, *radius ? max(-100, min(6 - ilogbf(__int_as_float(*radius)), 100)) : -40);
    }
};

/* A run of the other rows as B tiles, centred on one group's origin. */
struct PackedOthers {
    BTile *tiles; /* [n tile][k tile] */
    float *norms;
    int64_t first;
    int count;
};

/* T, here and below, is float or FloatPair. */
template <typename T>
__device__ const T *packed_row(const void *tiles, int64_t columns, int64_t row)
{
    return static_cast<const T *>(tiles) + row / PACKED * PACKED * columns + row % PACKED;
}

/* A group's query. A place past the last repeats the last. */
template <typename T>
__device__ const T *query_row(kl_block block, int64_t columns, const QueryGroup &group, int64_t place)
{
    return packed_row<T>(block.data, columns, group.first + min(place, group.count - 1));
}

template <typename T>
struct Packer {
    static QueryGroup pack_group(kl_device *device, Scratch &scratch, kl_block block,
                                 const kl_pairwise_pass &pass, int64_t first, int64_t count);

    /* Fills in the tiles and the norms of `others`. */
    static void split_others(kl_device *device, const kl_pairwise_pass &pass, const QueryGroup &group,
                             PackedOthers others);
};

} // namespace kl
