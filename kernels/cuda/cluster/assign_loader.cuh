/* Loads a warp's A tiles from the rows, for assign_gemm.cu and assign_rounded.cu. A quad of lanes shares two
 * rows, and each lane reads 4 columns of every 16. */
#pragma once

#include "kernels/cuda/gemm/tile.cuh"

namespace kl {

/* The place of this lane's upper (r = 0) or lower row, where each warp of the grid takes the next 16. */
__device__ inline int place_in_grid(int r)
{
    return int(grid_thread() / WARP) * MMA_M + lane() / 4 + 8 * r;
}

template <typename T>
struct ALoader {
    struct alignas(16) Vec4 {
        T at[4];
    };

    const T *rows[2];
    int columns;
    bool aligned;

    /* A row past the block's end repeats the last. */
    __device__ ALoader(kl_block block, const int (&numbers)[2])
        : columns(int(block.columns)),
          aligned(columns % 4 == 0 && reinterpret_cast<uintptr_t>(block.data) % 16 == 0)
    {
        for (int r = 0; r < 2; r++)
            rows[r] =
                static_cast<const T *>(block.data) + int64_t{min(numbers[r], int(block.rows) - 1)} * columns;
    }

    /* Returns this lane's part of one A tile, in the filter's coordinates, and adds its squares to `norms`.
     */
    __device__ ATile load(int k_tile, const kl_assign_pass &pass, const void *origin, float (&norms)[2]) const
    {
        const int first = k_tile * TILE_K + lane() % 4 * 4;
        Vec4 x[K_STEPS][2] = {};
        const T *const from[] = {rows[0] + first, rows[1] + first};
        const int left = columns - first;
        if (aligned) {
            for (int j = 0; j < TILE_K; j += MMA_K)
                for (int r = 0; r < 2; r++)
                    if (j < left) x[j / MMA_K][r] = load_words(reinterpret_cast<const Vec4 *>(from[r] + j));
        } else {
            for (int j = 0; j < TILE_K; j += MMA_K)
                for (int i = 0; i < 8; i++)
                    if (j + i / 2 < left) x[j / MMA_K][i % 2].at[i / 2] = __ldg(from[i % 2] + j + i / 2);
        }
        const Vec4 *origins = static_cast<const Vec4 *>(origin) + first / 4;
        const Vec4 offset[] = {load_words(origins), load_words(origins + MMA_K / 4)};
        return split_a_tile(norms, [&](int r, int step, int i) {
            return float(fma(x[step][r].at[i], T(pass.scale), -offset[step].at[i]) * T(pass.gain));
        });
    }

    /* Prefetches into L2 the A tile that is up to four ahead. Past the rows' last tile it takes the rows that
     * are `resident_rows` further on, which the next wave of blocks will want. */
    __device__ void prefetch(kl_block block, int k_tile, int k_tiles, int64_t resident_rows) const
    {
        k_tile += min(k_tiles, 4);
        const T *wanted =
            (lane() % 2 ? rows[1] : rows[0]) + lane() % 4 / 2 * (TILE_K / 2) +
            (k_tile < k_tiles ? k_tile * TILE_K : resident_rows * columns + (k_tile - k_tiles) * TILE_K);
        if (wanted < static_cast<const T *>(block.data) + block.rows * columns) prefetch_to_l2(wanted);
    }
};

} // namespace kl
