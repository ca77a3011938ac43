/* A 32x32 transpose through shared memory. The canonical distance adds a row's columns in order, so a lane
 * must walk one row, while coalescing wants a whole warp to read along one. */
#pragma once

#include "kernels/cuda/runtime.cuh"

namespace kl {

/* One warp's tile. */
template <typename T>
struct RowTile {
    T at[WARP][WARP + 1]; /* padded against bank conflicts */

    /* Loads up to 32 columns of the 32 rows from `first_row` on, and returns how many columns. Past the
     * block's end it repeats the last row. */
    __device__ int stage(kl_block block, int64_t first_row, int64_t first_column)
    {
        const int columns = int(block.columns), width = min(WARP, columns - int(first_column)),
                  last = int(min(int64_t{WARP}, block.rows - first_row)) - 1;
        const T *x = static_cast<const T *>(block.data) + first_row * columns + first_column;
        __syncwarp();
        if (width == WARP && last == WARP - 1) {
#pragma unroll 16
            for (int row = 0; row < WARP; row++) at[row][lane()] = __ldg(x + lane() + row * columns);
        } else {
            const int reciprocal = (1 << 16) / width + 1; /* exact for a dividend below 2048 */
#pragma unroll 4
            for (int i = lane(); i < WARP * width; i += WARP) {
                int row = i * reciprocal >> 16, column = i - row * width;
                at[row][column] = __ldg(x + (min(row, last) * columns + column));
            }
        }
        __syncwarp();
        return width;
    }
};

} // namespace kl
