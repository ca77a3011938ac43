/* The canonical distance takes a row's columns in order, so a lane must walk a row; but memory wants a warp
 * to read along one. A tile in shared memory turns one into the other. */
#pragma once

#include "kernels/cuda/runtime.cuh"

namespace kl {

/* One warp's. */
template <typename T, int ROWS>
struct RowTile {
    T at[ROWS][WARP + 1]; /* padded, so that lanes on one column meet different banks */

    /* Holds up to 32 columns of the rows from `first_row` on, and gives how many. Past the block's end it
     * repeats the last row. */
    __device__ int stage(kl_block block, int64_t first_row, int64_t first_column)
    {
        int width = int(min(int64_t{WARP}, block.columns - first_column)),
            last = int(min(int64_t{ROWS}, block.rows - first_row)) - 1;
        int reciprocal = (1 << 16) / width + 1; /* exact for a dividend below 2048 */
        const T *x = static_cast<const T *>(block.data) + first_row * block.columns + first_column;
        __syncwarp();
#pragma unroll 8
        for (int i = lane(); i < ROWS * width; i += WARP) {
            int row = i * reciprocal >> 16, column = i - row * width;
            at[row][column] = __ldg(x + min(row, last) * block.columns + column);
        }
        __syncwarp();
        return width;
    }
};

__device__ inline kl_mean load_mean(const kl_mean *mean)
{
    double2 pair = __ldg(reinterpret_cast<const double2 *>(mean));
    return {pair.x, pair.y};
}

} // namespace kl
