/* Keeps the commonest runs, by stream compaction in two kernels. A block takes a chunk of the runs. The first
 * kernel counts each chunk's candidates, and the second reads again only the chunks that have a run to keep.
 */
#include <cub/block/block_reduce.cuh>
#include <cub/block/block_scan.cuh>

#include "kernels/cuda/runtime.cuh"

namespace kl {
namespace {

constexpr int THREADS = 512, MAX_CHUNKS = 4096;

/* How many runs have a count over the least, in the upper half, and equal to it, in the lower. They add as
 * one. */
using Tally = uint64_t;

__device__ Tally tally_of(const kl_commonest_pass &pass, int64_t run)
{
    const uint64_t count = run < pass.length ? __ldg(pass.counts + run) : 0;
    return count > pass.least ? Tally{1} << 32 : count == pass.least;
}

/* How many of the tallied runs are kept, if they are the first of all. */
__device__ int64_t kept_of(const kl_commonest_pass &pass, Tally tally)
{
    return int64_t(tally >> 32) + min(int64_t{uint32_t(tally)}, pass.ties);
}

__global__ void __launch_bounds__(THREADS) tally_kernel(kl_commonest_pass pass, int64_t chunk, Tally *tallies)
{
    using Reduce = cub::BlockReduce<Tally, THREADS>;
    __shared__ Reduce::TempStorage storage;
    Tally own = 0;
#pragma unroll 4
    for (int64_t i = threadIdx.x; i < chunk; i += THREADS) own += tally_of(pass, blockIdx.x * chunk + i);
    own = Reduce(storage).Sum(own);
    if (threadIdx.x == 0) tallies[blockIdx.x] = own;
}

__global__ void __launch_bounds__(THREADS)
    keep_kernel(kl_commonest_pass pass, int64_t chunk, const Tally *tallies)
{
    using Scan = cub::BlockScan<Tally, THREADS>;
    __shared__ Scan::TempStorage storage;
    Tally own = 0, earlier, before, added;
    for (unsigned other = threadIdx.x; other < blockIdx.x; other += THREADS) own += tallies[other];
    Scan(storage).ExclusiveSum(own, before, earlier);
    const int64_t end = kept_of(pass, earlier + tallies[blockIdx.x]);
    for (int64_t run = blockIdx.x * chunk + threadIdx.x; kept_of(pass, earlier) < end; run += THREADS) {
        __syncthreads();
        own = tally_of(pass, run);
        Scan(storage).ExclusiveSum(own, before, added);
        const int64_t place = kept_of(pass, earlier + before);
        if (kept_of(pass, earlier + before + own) > place) {
            pass.kept_keys[place] = pass.keys[run];
            pass.kept_counts[place] = pass.counts[run];
        }
        earlier += added;
    }
}

} // namespace

void commonest(kl_device *device, const kl_commonest_pass *pass)
{
    const int64_t chunk = kl_round_up(kl_divide_up(pass->length, MAX_CHUNKS), 4 * THREADS),
                  chunks = kl_divide_up(pass->length, chunk);
    Scratch scratch(device);
    Tally *tallies = scratch.take<Tally>(chunks);
    launch(device, {"commonest", 8 * pass->length, chunks, THREADS}, tally_kernel, *pass, chunk, tallies);
    launch(device, {"commonest", 0, chunks, THREADS}, keep_kernel, *pass, chunk, tallies);
}

} // namespace kl
