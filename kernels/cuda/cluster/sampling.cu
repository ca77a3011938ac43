/* Rows' distances from their centroids, and the passes that pick rows by them (see
 * kernels/cluster/sampling.h). A lane takes a row in each. The distances read the rows through a 32x32 tile
 * in shared memory. */
#include "kernels/cuda/elements.cuh"
#include "kernels/cuda/row_tile.cuh"

namespace kl {
namespace {

constexpr int THREADS = 128;

template <typename T>
__global__ void __launch_bounds__(THREADS) distances_kernel(kl_block block, kl_distances_pass pass)
{
    __shared__ RowTile<T> tiles[THREADS / WARP];
    RowTile<T> &tile = tiles[threadIdx.x / WARP];
    const int64_t row = grid_thread();
    if (row - lane() >= block.rows) return;
    const int32_t label = row < block.rows ? kl_label(pass.labels, 0, row) : KL_NO_LABEL;
    const double *centroid = pass.centroids + max(label, 0) * block.columns;
    double sum = 0;
    for (int64_t column = 0; column < block.columns; column += WARP) {
        const int width = tile.stage(block, row - lane(), column);
#pragma unroll 8
        for (int j = 0; j < width; j++)
            sum = kl_distance_step(sum, double(tile.at[lane()][j]), pass.scale, __ldg(centroid + column + j));
    }
    if (row < block.rows) pass.distances[row] = kl_usable_distance(label, sum);
}

/* Each block keeps its own best candidate, and the host, which needs the result anyway, reduces those. */
__global__ void __launch_bounds__(THREADS) farthest_kernel(kl_block block, kl_farthest_pass pass)
{
    __shared__ kl_candidate of_warp[THREADS / WARP];
    kl_candidate best = {};
    for (int64_t row = grid_thread(); row < block.rows; row += grid_threads())
        best = kl_offer_row(&pass, best, row, block.first_row);
    best = across_warp(best, [](kl_candidate a, kl_candidate b) { return kl_better_candidate(a, b); });
    if (lane() == 0) of_warp[threadIdx.x / WARP] = best;
    __syncthreads();
    if (threadIdx.x != 0) return;
    for (kl_candidate other : of_warp) best = kl_better_candidate(best, other);
    pass.candidates[blockIdx.x] = kl_better_candidate(pass.candidates[blockIdx.x], best);
}

__global__ void __launch_bounds__(THREADS) race_kernel(kl_block block, kl_race_pass pass)
{
    double total = 0;
    for (int64_t at = grid_thread(); at < block.rows; at += grid_threads()) {
        const int64_t row = block.first_row + at;
        const double distance = pass.distances[at];
        const uint64_t limit = kl_contention_limit(distance, pass.threshold);
        total += distance;
#pragma unroll 4
        for (int32_t draw = 0; draw < pass.draws; draw++) {
            if (!kl_contends(__ldg(pass.streams + draw), row, limit)) continue;
            const uint64_t place = atomicAdd(atomic(&pass.totals->count), 1);
            if (place < pass.capacity) pass.contenders[place] = {distance, uint32_t(row), draw};
        }
    }
    total = sum_across_warp(total);
    if (lane() == 0) atomicAdd(&pass.totals->total, total);
}

} // namespace

void own_distances(kl_device *device, kl_block block, const kl_distances_pass *pass)
{
    with_float(block.dtype, [&](auto element) {
        launch(device, {"draw", bytes_of(block), kl_divide_up(block.rows, THREADS), THREADS},
               distances_kernel<decltype(element)>, block, *pass);
    });
}

void farthest_row(kl_device *device, kl_block block, const kl_farthest_pass *pass)
{
    const int64_t blocks = KL_MIN(int64_t{KL_CANDIDATES}, kl_divide_up(block.rows, THREADS));
    launch(device, {"draw", 8 * block.rows, blocks, THREADS}, farthest_kernel, block, *pass);
}

void list_contenders(kl_device *device, kl_block block, const kl_race_pass *pass)
{
    const int64_t blocks =
        KL_MIN(resident_blocks(device, race_kernel, THREADS, 0), kl_divide_up(block.rows, THREADS));
    launch(device, {"draw", 8 * block.rows, blocks, THREADS}, race_kernel, block, *pass);
}

} // namespace kl
