/* Windows' keys. A thread rolls the keys of 32 windows in a row, and a block-wide scan packs them, so that a
 * block claims its place in the list with one atomic. */
#include <cub/block/block_scan.cuh>

#include "kernels/cuda/elements.cuh"

namespace kl {
namespace {

constexpr int THREADS = 128, STRETCH = 32;

template <kl_dtype D>
__global__ __launch_bounds__(THREADS) void list_keys(kl_block block, kl_window_keys_pass pass)
{
    using Scan = cub::BlockScan<int, THREADS>;
    __shared__ typename Scan::TempStorage scan;
    __shared__ uint64_t packed[THREADS * STRETCH], place;

    uint64_t keys[STRETCH];
    const int64_t first = grid_thread() * STRETCH;
    const int count = first < block.rows ? kl_roll_window_keys(D, block, &pass, first,
                                                               KL_MIN(first + STRETCH, block.rows), keys)
                                         : 0;
    int before, total;
    Scan(scan).ExclusiveSum(count, before, total);
    for (int i = 0; i < count; i++) packed[before + i] = keys[i];
    if (threadIdx.x == 0) place = atomicAdd(atomic(pass.found), static_cast<unsigned long long>(total));
    __syncthreads();
    for (int i = int(threadIdx.x); i < total; i += THREADS) pass.keys[place + uint64_t(i)] = packed[i];
}

} // namespace

void window_keys(kl_device *device, kl_block block, const kl_window_keys_pass *pass)
{
    with_width(block.dtype, [&](auto type) {
        launch(device, {"windows", bytes_of(block), kl_divide_up(block.rows, THREADS * STRETCH), THREADS},
               list_keys<decltype(type)::dtype>, block, *pass);
    });
}

} // namespace kl
