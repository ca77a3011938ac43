/* Windows' keys, and the commonest of them. A thread rolls the keys of 32 windows in a row, and a block-wide
 * scan packs them, so that a block claims its place in the list with one atomic. The commonest are chosen by
 * CUB's stream compaction. */
#include <cub/block/block_scan.cuh>
#include <cub/device/device_select.cuh>
#include <thrust/iterator/counting_iterator.h>

#include "kernels/cuda/cub.cuh"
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

struct IsTie {
    const uint64_t *counts;
    uint64_t least;
    __device__ bool operator()(int run) const { return counts[run] == least; }
};

struct IsKept {
    const uint64_t *counts;
    uint64_t least;
    const int *last_tie;
    __device__ bool operator()(int run) const { return counts[run] >= least + (run > *last_tie); }
};

__global__ void copy_runs(kl_commonest_pass pass, const int *runs)
{
    const int64_t i = grid_thread();
    if (i >= pass.kept) return;
    pass.kept_keys[i] = pass.keys[runs[i]];
    pass.kept_counts[i] = pass.counts[runs[i]];
}

} // namespace

void window_keys(kl_device *device, kl_block block, const kl_window_keys_pass *pass)
{
    with_width(block.dtype, [&](auto type) {
        launch(device, {"windows", bytes_of(block), kl_divide_up(block.rows, THREADS * STRETCH), THREADS},
               list_keys<decltype(type)::dtype>, block, *pass);
    });
}

void commonest(kl_device *device, const kl_commonest_pass *pass)
{
    cudaStream_t stream = gpu_of(device).stream;
    Scratch scratch(device);
    int *ties = scratch.take<int>(pass->length), *kept = scratch.take<int>(pass->kept),
        *found = scratch.take<int>(1);
    if (!found) return;
    auto select = [&](int *runs, auto is_chosen) {
        run_cub(device, "commonest", 8 * pass->length, [&](void *working, size_t &size) {
            return cub::DeviceSelect::If(working, size, thrust::counting_iterator<int>(0), runs, found,
                                         int(pass->length), is_chosen, stream);
        });
    };
    select(ties, IsTie{pass->counts, pass->least});
    select(kept, IsKept{pass->counts, pass->least, ties + pass->ties - 1});
    launch(device, {"commonest", 0, kl_divide_up(pass->kept, THREADS), THREADS}, copy_runs, *pass, kept);
}

} // namespace kl
