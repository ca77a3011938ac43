/* Hamerly's bounds (2010), as one number for each row and set. A row's *margin* is at most how much farther
 * its second nearest centroid is than its nearest. The filters' epilogue sets it. By the triangle inequality,
 * it then shrinks by no more than its own centroid's drift plus the set's greatest. Only a row whose margin
 * has run out in some set goes to the filters again, and it gets new margins in all.
 *
 * Such rows are scattered, and nearly every tile of 16 has one, so they are listed singly. */
#include <cuda_fp16.h>

#include "kernels/cuda/cluster/assign.cuh"

namespace kl {
namespace {

constexpr int THREADS = 256;

/* A warp takes a centroid. The drift is rounded well up. */
__global__ void __launch_bounds__(THREADS) drift_kernel(kl_drift_pass pass, int32_t clusters)
{
    int32_t label = int32_t(grid_thread() / WARP);
    if (label >= clusters) return;
    const kl_set *const set = kl_set_holding(pass.sets, &label);
    const int64_t c = set->first + label;
    double square = 0;
    for (int64_t i = c * pass.columns + lane(); i < (c + 1) * pass.columns; i += WARP) {
        const double now = __ldg(pass.centroids + i), step = (now - pass.last_centroids[i]) * pass.gain;
        square = fma(step, step, square);
        pass.last_centroids[i] = now;
    }
    square = sum_across_warp(square);
    if (lane() > 0) return;
    pass.drifts[c] = isnan(square) ? INFINITY : __double2float_ru(sqrt(square) * 1.001);
    atomicMax(reinterpret_cast<int *>(pass.drifts + pass.sets.centroids + set->slot),
              __float_as_int(pass.drifts[c]));
}

/* Shrinks a row's margins in a few sets, from `first` on, and copies its labels to `previous`. Returns
 * whether any margin has run out. All the loads come before the stores. */
constexpr int AT_ONCE = 4;

__device__ bool shrink_margins(const kl_assign_pass &pass, int first, int64_t row)
{
    const kl_row_margins &kept = pass.row_margins;
    __half *const margins = static_cast<__half *>(kept.data) + row;
    int32_t slots[AT_ONCE], labels[AT_ONCE];
    float left[AT_ONCE];
#pragma unroll
    for (int i = 0; i < AT_ONCE; i++) {
        const kl_set set = pass.sets.list[min(first + i, pass.sets.count - 1)];
        slots[i] = set.slot;
        labels[i] = kl_label(pass.labels, set.slot, row);
        left[i] = __fsub_rd(__half2float(margins[set.slot * kept.stride]),
                            __ldg(kept.drifts + set.first + max(labels[i], 0)) +
                                __ldg(kept.drifts + pass.sets.centroids + set.slot));
    }
    bool has_run_out = false;
#pragma unroll
    for (int i = 0; i < AT_ONCE; i++) {
        if (first + i >= pass.sets.count) break;
        margins[slots[i] * kept.stride] = __float2half_rd(left[i]);
        kl_set_label(pass.previous, slots[i], row, labels[i]);
        has_run_out |= !(left[i] > 0);
    }
    return has_run_out;
}

/* A thread takes a row. A block keeps its rows in order, and claims their place in the list with one atomic.
 */
__global__ void __launch_bounds__(THREADS)
    due_rows_kernel(const __grid_constant__ kl_assign_pass pass, int64_t rows, RowList due)
{
    __shared__ int of_warp[THREADS / WARP], start;
    const int64_t row = grid_thread();
    bool is_due = false;
    for (int first = 0; row < rows && first < pass.sets.count; first += AT_ONCE)
        is_due |= shrink_margins(pass, first, row);

    const unsigned lanes = __ballot_sync(WHOLE_WARP, is_due);
    if (lane() == 0) of_warp[threadIdx.x / WARP] = __popc(lanes);
    const int count = __syncthreads_count(is_due);
    if (threadIdx.x == 0) start = atomicAdd(due.count, count);
    __syncthreads();
    int place = start + __popc(lanes & ((1U << lane()) - 1));
    for (unsigned warp = 0; warp < threadIdx.x / WARP; warp++) place += of_warp[warp];
    if (is_due) due.rows[place] = int32_t(row);
}

} // namespace

void measure_drifts(kl_device *device, const kl_drift_pass *pass)
{
    const int64_t clusters = kl_clusters_in(pass->sets);
    launch(device, {"margins", 0, kl_divide_up(clusters * WARP, THREADS), THREADS}, drift_kernel, *pass,
           int32_t(clusters));
}

void list_due_rows(kl_device *device, kl_block block, const kl_assign_pass &pass, RowList due)
{
    launch(device, {"margins", 6 * block.rows * pass.sets.count, kl_divide_up(block.rows, THREADS), THREADS},
           due_rows_kernel, pass, block.rows, due);
}

} // namespace kl
