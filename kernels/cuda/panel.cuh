/* The product of a warp's 16 rows with a panel of others in shared memory, 32 columns at a time, from halves
 * as tensor.cuh has them. On Hopper four warps make it together, so they must all make the same calls. */
#pragma once

#include "kernels/cuda/tensor.cuh"

namespace kl {

constexpr int WARP_ROWS = 16, WARPGROUP = 4 * WARP, CHUNK_STEPS = 2, CHUNK = CHUNK_STEPS * STEP_COLUMNS;
constexpr int PANEL_TILES = 8, PANEL = PANEL_TILES * TILE_CENTROIDS;

/* As STEP_ERROR, with the tensor core's own for a second step. */
constexpr int CHUNK_ERROR = STEP_ERROR + 33;

struct RowChunk {
    RowPair steps[CHUNK_STEPS];
};

/* One half of one step: 8 by 8 matrices of float16, which is how wgmma reads them. */
using PanelHalf = uint32_t[PANEL_TILES][2][WARP];

struct alignas(128) PanelChunk {
    PanelHalf high[CHUNK_STEPS], low[CHUNK_STEPS];

    /* Four columns, from 4 * `quarter` on, of one of the others. */
    __device__ void put(int other, int quarter, const Split &halves)
    {
        const int tile = other / TILE_CENTROIDS, at = other % TILE_CENTROIDS * 4 + quarter % 4;
        for (int i = 0; i < 2; i++) {
            high[quarter / 4][tile][i][at] = halves.high[i];
            low[quarter / 4][tile][i][at] = halves.low[i];
        }
    }
};

/* A lane's: [tile][its upper row, then its lower, each with two others]. */
using Products = float[PANEL_TILES][4];

#ifdef __CUDA_ARCH_FEAT_SM90_ALL

#define KL_TILE(t) "+f"(sums[t][0]), "+f"(sums[t][1]), "+f"(sums[t][2]), "+f"(sums[t][3])

template <bool ADDS>
__device__ void multiply_half(Products &sums, const Operand &rows, const PanelHalf &others)
{
    /* In units of 16 bytes: the start, the way to the next 8 columns, and to the next 8 others. */
    const uint64_t layout =
        uint32_t(__cvta_generic_to_shared(others)) / 16 % 0x4000 | uint64_t{8} << 16 | uint64_t{16} << 32;
    asm volatile(
        "wgmma.mma_async.sync.aligned.m64n64k16.f32.f16.f16 "
        "{%0,%1,%2,%3,%4,%5,%6,%7,%8,%9,%10,%11,%12,%13,%14,%15,%16,%17,%18,%19,%20,%21,%22,%23,%24,"
        "%25,%26,%27,%28,%29,%30,%31}, {%32,%33,%34,%35}, %36, %37, 1, 1, 0;"
        : KL_TILE(0), KL_TILE(1), KL_TILE(2), KL_TILE(3), KL_TILE(4), KL_TILE(5), KL_TILE(6), KL_TILE(7)
        : "r"(rows.at[0]), "r"(rows.at[1]), "r"(rows.at[2]), "r"(rows.at[3]), "l"(layout), "n"(int{ADDS})
        : "memory");
}

__device__ inline void begin_halves()
{
    asm volatile("wgmma.fence.sync.aligned;" ::: "memory");
}

__device__ inline void commit_halves()
{
    asm volatile("wgmma.commit_group.sync.aligned;" ::: "memory");
}

__device__ inline void await_products(Products &sums)
{
    asm volatile("wgmma.wait_group.sync.aligned 0;"
                 : KL_TILE(0), KL_TILE(1), KL_TILE(2), KL_TILE(3), KL_TILE(4), KL_TILE(5), KL_TILE(6),
                   KL_TILE(7)
                 :
                 : "memory");
}

#undef KL_TILE

/* A thread that has put something in a chunk calls this before the barrier. */
__device__ inline void publish_panel()
{
    asm volatile("fence.proxy.async.shared::cta;" ::: "memory");
}

#else

template <bool ADDS>
__device__ void multiply_half(Products &sums, const Operand &rows, const PanelHalf &others)
{
    if (!ADDS) memset(sums, 0, sizeof sums);
#pragma unroll
    for (int tile = 0; tile < PANEL_TILES; tile++)
        multiply_add(sums[tile], rows, {others[tile][0][lane()], others[tile][1][lane()]});
}

__device__ inline void begin_halves() {}
__device__ inline void commit_halves() {}
__device__ inline void await_products(Products &) {}
__device__ inline void publish_panel() {}

#endif

/* Replaces `sums`, once await_products has returned. The tensor core truncates, so it starts from zero in
 * each chunk, and takes the small products first. */
__device__ inline void start_products(Products &sums, const RowChunk &rows, const PanelChunk &others)
{
    begin_halves();
    multiply_half<false>(sums, rows.steps[0].low, others.high[0]);
    multiply_half<true>(sums, rows.steps[1].low, others.high[1]);
    for (int step = 0; step < CHUNK_STEPS; step++)
        multiply_half<true>(sums, rows.steps[step].high, others.low[step]);
    for (int step = 0; step < CHUNK_STEPS; step++)
        multiply_half<true>(sums, rows.steps[step].high, others.high[step]);
    commit_halves();
}

__device__ inline void add_products(Products &totals, const Products &sums)
{
#pragma unroll
    for (int tile = 0; tile < PANEL_TILES; tile++)
        for (int i = 0; i < 4; i++) totals[tile][i] += sums[tile][i];
}

/* A chunk of one warp's rows in memory, each lane's part in 16-byte pieces. */
struct StoredRows {
    Operand halves[CHUNK_STEPS][2][WARP];

    __device__ void put(const RowChunk &rows)
    {
        for (int step = 0; step < CHUNK_STEPS; step++) {
            halves[step][0][lane()] = rows.steps[step].high;
            halves[step][1][lane()] = rows.steps[step].low;
        }
    }

    __device__ RowChunk get() const
    {
        RowChunk rows;
        for (int step = 0; step < CHUNK_STEPS; step++)
            rows.steps[step] = {halves[step][0][lane()], halves[step][1][lane()]};
        return rows;
    }
};

__device__ inline float sum_over_quad(float value)
{
    value += __shfl_xor_sync(WHOLE_WARP, value, 1);
    return value + __shfl_xor_sync(WHOLE_WARP, value, 2);
}

} // namespace kl
