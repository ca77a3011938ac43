/* Gathering, a thread to an element of the result; and transposing, by tiles of 32 x 32 through padded shared
 * memory, so that both the reads and the writes coalesce. */
#include "kernels/cuda/data/rows.cuh"

namespace kl {
namespace {

template <typename Word>
__global__ void gather_kernel(kl_block block, kl_gather_pass pass)
{
    const int64_t i = grid_thread(), row = i / pass.column_count, j = i - row * pass.column_count;
    if (row >= pass.row_count) return;
    static_cast<Word *>(pass.to)[i] =
        static_cast<const Word *>(block.data)[kl_gathered_row(&pass, block.first_row, row) * block.columns +
                                              (pass.columns ? pass.columns[j] : j)];
}

template <typename Word>
__global__ void transpose_kernel(kl_block block, kl_transpose_pass pass)
{
    __shared__ Word tile[WARP][WARP + 1];
    const int64_t across = kl_divide_up(pass.column_count, WARP), top = blockIdx.x / across * WARP,
                  left = blockIdx.x % across * WARP;
    for (int i = int(threadIdx.x) / WARP; i < WARP; i += DATA_THREADS / WARP)
        if (top + i < block.rows && left + lane() < pass.column_count)
            tile[i][lane()] = static_cast<const Word *>(
                block.data)[(top + i) * block.columns + pass.first_column + left + lane()];
    __syncthreads();
    for (int j = int(threadIdx.x) / WARP; j < WARP; j += DATA_THREADS / WARP)
        if (left + j < pass.column_count && top + lane() < block.rows)
            static_cast<Word *>(pass.to)[(left + j) * pass.pitch + top + lane()] = tile[lane()][j];
}

} // namespace

void gather(kl_device *device, kl_block block, const kl_gather_pass *pass)
{
    const int64_t count = pass->row_count * pass->column_count;
    with_width(block.dtype, [&](auto type) {
        using T = typename decltype(type)::Element;
        launch(device,
               {"gather", 2 * count * int64_t{sizeof(T)}, kl_divide_up(count, DATA_THREADS), DATA_THREADS},
               gather_kernel<T>, block, *pass);
    });
}

void transpose(kl_device *device, kl_block block, const kl_transpose_pass *pass)
{
    const int64_t tiles = kl_divide_up(block.rows, WARP) * kl_divide_up(pass->column_count, WARP);
    with_width(block.dtype, [&](auto type) {
        using T = typename decltype(type)::Element;
        launch(device,
               {"transpose", 2 * block.rows * pass->column_count * int64_t{sizeof(T)}, tiles, DATA_THREADS},
               transpose_kernel<T>, block, *pass);
    });
}

} // namespace kl
