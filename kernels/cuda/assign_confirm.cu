/* Settles the assignments that the screen left open, as the canonical distance would. */
#include <cfloat>

#include "kernels/cuda/assign.cuh"
#include "kernels/cuda/elements.cuh"

namespace kl {
namespace {

constexpr int THREADS = 128, BATCH = 4;

/* A warp takes the duels that one of the screen's left. It sums the canonical distance's terms in another
 * order, so it can be sure unless the sums are within rounding of each other. */
template <typename T>
__global__ void __launch_bounds__(THREADS) duel_kernel(kl_block block, kl_assign_pass pass, Prepared prepared)
{
    const int64_t warp = grid_thread() / WARP;
    const int count = warp * WARP_ROWS < block.rows ? prepared.duel_counts[warp] : 0,
              columns = int(block.columns);
    for (int i = 0; i < count; i++) {
        const Duel duel = prepared.duels[warp * prepared.duels_a_warp + i];
        const kl_set set = pass.sets.list[duel.set];
        const T *x = static_cast<const T *>(block.data) + duel.row * block.columns;
        const double *a = pass.centroids + (set.first + duel.labels[0]) * block.columns,
                     *b = pass.centroids + (set.first + duel.labels[1]) * block.columns;
        double2 sums = {};
#pragma unroll 4
        for (int j = lane(); j < columns; j += WARP)
            sums = {kl_distance_step(sums.x, double(__ldg(x + j)), pass.scale, __ldg(a + j)),
                    kl_distance_step(sums.y, double(__ldg(x + j)), pass.scale, __ldg(b + j))};
        sums = across_warp(sums, [](double2 p, double2 q) { return double2{p.x + q.x, p.y + q.y}; });
        if (lane() > 0) continue;
        if (fabs(sums.x - sums.y) > (columns + 8) * 2 * DBL_EPSILON * (sums.x + sums.y) + DBL_MIN)
            kl_set_label(pass.labels, set.slot, duel.row, sums.x < sums.y ? duel.labels[0] : duel.labels[1]);
        else leave_open(prepared, duel.set, duel.row);
    }
}

/* One warp's: 32 columns of a batch. */
struct alignas(16) Stage {
    double at[WARP][BATCH];
};

struct Choice {
    double distance = double(INFINITY);
    int64_t label = INT64_MAX;
};

__device__ Choice nearer(Choice a, Choice b)
{
    return b.distance < a.distance || (b.distance == a.distance && b.label < a.label) ? b : a;
}

template <typename T>
__device__ void confirm_batch(const int64_t (&rows)[BATCH], Stage &stage, kl_block block,
                              const kl_assign_pass &pass, const Prepared &prepared, const PlacedSet &set)
{
    const T *x = static_cast<const T *>(block.data);
    Choice best[BATCH];
    for (int32_t first = 0; first < set.k; first += WARP) {
        const int32_t label = min(first + lane(), set.k - 1);
        const double *centroid = prepared.turned + set.place + label;
        double sums[BATCH] = {};
        for (int64_t column = 0; column < block.columns; column += WARP) {
            int width = int(min(int64_t{WARP}, block.columns - column));
            __syncwarp();
            for (int r = 0; r < BATCH && lane() < width; r++)
                stage.at[lane()][r] = double(__ldg(x + rows[r] * block.columns + column + lane()));
            __syncwarp();
#pragma unroll 16
            for (int j = 0; j < width; j++, centroid += prepared.places) {
                double coordinate = __ldg(centroid);
                for (int r = 0; r < BATCH; r++)
                    sums[r] = kl_distance_step(sums[r], stage.at[j][r], pass.scale, coordinate);
            }
        }
        for (int r = 0; r < BATCH; r++) best[r] = nearer(best[r], {sums[r], label});
    }
#pragma unroll
    for (int r = 0; r < BATCH; r++) {
        if (r > 0 && rows[r] == rows[r - 1]) break;
        int64_t label = across_warp(best[r], nearer).label;
        if (lane() == 0)
            kl_set_label({set.labels, 0, pass.labels.wide}, 0, rows[r],
                         label == INT64_MAX ? KL_NO_LABEL : int32_t(label));
    }
}

/* A warp has `reach` words of a set's bits, one a lane. It takes the open rows a few at a time, a centroid a
 * lane. The few share each load of a centroid's column, and their chains of dependent additions overlap. */
template <typename T>
__global__ void __launch_bounds__(THREADS)
    confirm_kernel(kl_block block, kl_assign_pass pass, Prepared prepared, int reach)
{
    __shared__ Stage stages[THREADS / WARP];
    const int64_t across = kl_divide_up(prepared.words, reach), warp = grid_thread() / WARP,
                  first = warp % across * reach;
    if (warp / across >= pass.sets.count) return;
    const int64_t s = pass.sets.count - 1 - warp / across; /* the largest tend to be last */
    const PlacedSet set = prepared.sets[s];
    uint32_t word = lane() < reach && first + lane() < prepared.words
                        ? prepared.open[s * prepared.words + first + lane()]
                        : 0;
    while (__any_sync(WHOLE_WARP, word)) {
        int64_t rows[BATCH], row = 0; /* a short batch repeats its last */
#pragma unroll
        for (int r = 0; r < BATCH; r++) {
            int owner = __ffs(int(__ballot_sync(WHOLE_WARP, word))) - 1;
            if (owner >= 0)
                row = (first + owner) * WARP + __ffs(int(__shfl_sync(WHOLE_WARP, word, owner))) - 1;
            if (lane() == owner) word &= word - 1;
            rows[r] = row;
        }
        confirm_batch<T>(rows, stages[threadIdx.x / WARP], block, pass, prepared, set);
    }
}

} // namespace

void settle_duels(kl_device *device, kl_block block, const kl_assign_pass &pass, const Prepared &prepared)
{
    with_float(block.dtype, [&](auto element) {
        launch(device, {"duels", 0, kl_divide_up(block.rows, THREADS / WARP * WARP_ROWS), THREADS},
               duel_kernel<decltype(element)>, block, pass, prepared);
    });
}

void confirm_labels(kl_device *device, kl_block block, const kl_assign_pass &pass, const Prepared &prepared)
{
    int64_t warps_wanted = gpu_of(device).multiprocessors * int64_t{64};
    int reach = int(KL_MIN(int64_t{WARP}, kl_divide_up(prepared.words * pass.sets.count, warps_wanted)));
    int64_t warps = kl_divide_up(prepared.words, reach) * pass.sets.count;
    with_float(block.dtype, [&](auto element) {
        launch(device, {"confirm", 0, kl_divide_up(warps * WARP, THREADS), THREADS},
               confirm_kernel<decltype(element)>, block, pass, prepared, reach);
    });
}

} // namespace kl
