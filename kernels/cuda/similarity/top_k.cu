/* Merges new scores into each row's sorted top k. A block of 256 threads takes a row. Each thread tests one
 * score against the current k-th best, and most rounds end there. The scores that pass are rank-sorted in
 * shared memory, and merged in by binary search. A short list that gets few scores is instead kept
 * across a warp's lanes, and each score that passes is inserted by a shuffle. */
#include "kernels/cuda/runtime.cuh"

namespace kl {
namespace {

constexpr int THREADS = 256;

/* Binary search: how many entries at the start of a list pass a test that no later one does. */
template <typename Test>
__device__ int64_t leading(const kl_match *list, int64_t length, Test test)
{
    int64_t low = 0;
    while (low < length) {
        int64_t middle = (low + length) / 2;
        if (test(list[middle])) low = middle + 1;
        else length = middle;
    }
    return low;
}

__device__ void merge(kl_match *best, int64_t top, kl_match match, bool entering, int count)
{
    __shared__ kl_match matches[THREADS], sorted[THREADS];
    __shared__ int gathered;
    if (threadIdx.x == 0) gathered = 0;
    __syncthreads();
    if (entering) matches[atomicAdd(&gathered, 1)] = match;
    __syncthreads();
    int64_t place = 0;
    if (entering) {
        for (int i = 0; i < count; i++) place += kl_beats(matches[i], match);
        sorted[place] = match;
        place += leading(best, top, [&](kl_match held) { return !kl_beats(match, held); });
    }
    __syncthreads();

    /* Shifts the held matches from the back, so that none is overwritten before it is read. */
    for (int64_t first = (top - 1) / THREADS * THREADS; first >= 0; first -= THREADS) {
        int64_t i = first + threadIdx.x;
        kl_match held = best[KL_MIN(i, top - 1)];
        int64_t moved = i + leading(sorted, count, [&](kl_match other) { return kl_beats(other, held); });
        __syncthreads();
        if (moved > i && moved < top) best[moved] = held;
    }
    if (entering && place < top) best[place] = match;
    __syncthreads();
}

__global__ void __launch_bounds__(THREADS) top_k_kernel(kl_top_k_pass pass)
{
    int64_t row = pass.first_row + blockIdx.x, first = kl_first_score(&pass, row),
            end = kl_first_score(&pass, row + 1);
    kl_match *best = pass.best + row * pass.top, last = best[pass.top - 1];
    for (int64_t round = first; round < end; round += THREADS) {
        kl_match match = {};
        bool entering = round + threadIdx.x < end &&
                        kl_enters_top_k(&pass, row, first, round + threadIdx.x, last, &match);
        int count = __syncthreads_count(entering);
        if (count == 0) continue;
        merge(best, pass.top, match, entering, count);
        last = best[pass.top - 1];
    }
}

__device__ kl_match from_lane(kl_match own, int other)
{
    return {__shfl_sync(WHOLE_WARP, own.score, other), __shfl_sync(WHOLE_WARP, int32_t(own.index), other)};
}

__global__ void __launch_bounds__(THREADS) short_top_k_kernel(kl_top_k_pass pass)
{
    const int64_t row = pass.first_row + grid_thread() / WARP;
    if (row >= pass.first_row + pass.rows) return;
    const int top = int(pass.top);
    const int64_t bound = kl_first_score(&pass, row + lane() % 2), first = __shfl_sync(WHOLE_WARP, bound, 0),
                  end = __shfl_sync(WHOLE_WARP, bound, 1);
    if (first == end) return;
    kl_match *const place = pass.best + row * top + min(lane(), top - 1), held = *place;
    for (int64_t round = first; round < end; round += WARP) {
        const kl_match last = from_lane(held, top - 1);
        kl_match match = {};
        const bool entering =
            round + lane() < end && kl_enters_top_k(&pass, row, first, round + lane(), last, &match);
        for (unsigned left = __ballot_sync(WHOLE_WARP, entering); left; left &= left - 1) {
            const kl_match next = from_lane(match, __ffs(int(left)) - 1),
                           before = from_lane(held, lane() - 1);
            if (kl_beats(next, held)) held = lane() > 0 && kl_beats(next, before) ? before : next;
        }
    }
    if (lane() < top) *place = held;
}

} // namespace

void top_k(kl_device *device, const kl_top_k_pass *pass)
{
    const bool is_short =
        pass->top <= WARP && (pass->scores ? pass->count : pass->count / pass->rows) <= 4 * THREADS;
    launch(device,
           {"rank", pass->count * (pass->scores ? pass->rows * 8 : 16),
            is_short ? kl_divide_up(pass->rows * WARP, THREADS) : pass->rows, THREADS},
           is_short ? short_top_k_kernel : top_k_kernel, *pass);
}

} // namespace kl
