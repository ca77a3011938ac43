/* D^2 sampling of a k-means++ seed, or the farthest row, as an argmax (see kl_sample_pass). A lane takes a
 * row, through a 32x32 tile in shared memory. Each block keeps its own best candidate, and the host, which
 * needs the result anyway, reduces those. */
#include "kernels/cuda/elements.cuh"
#include "kernels/cuda/row_tile.cuh"

namespace kl {
namespace {

constexpr int THREADS = 128;

template <typename T>
__global__ void __launch_bounds__(THREADS) sample_kernel(kl_block block, kl_sample_pass pass)
{
    __shared__ RowTile<T> tiles[THREADS / WARP];
    __shared__ kl_candidate of_warp[THREADS / WARP];
    RowTile<T> &tile = tiles[threadIdx.x / WARP];
    const double *newest = pass.centroids + max(pass.newest, 0) * block.columns;

    kl_candidate best = {};
    for (int64_t row = grid_thread(); row - lane() < block.rows; row += grid_threads()) {
        int32_t label = row < block.rows ? kl_label(pass.labels, 0, row) : KL_NO_LABEL;
        const double *centroid = pass.centroids + max(label, 0) * block.columns;
        double own = 0, to_newest = 0;
        for (int64_t column = 0; column < block.columns && !kl_knows_distances(&pass); column += WARP) {
            int width = tile.stage(block, row - lane(), column);
#pragma unroll 4
            for (int j = 0; j < width; j++) {
                double x = double(tile.at[lane()][j]);
                own = kl_distance_step(own, x, pass.scale, __ldg(centroid + column + j));
                to_newest = kl_distance_step(to_newest, x, pass.scale, __ldg(newest + column + j));
            }
        }
        if (row < block.rows)
            best = kl_offer_row(&pass, best, row, block.first_row,
                                label == KL_NO_LABEL ? double(INFINITY) : own, to_newest);
    }

    best = across_warp(best, [](kl_candidate a, kl_candidate b) { return kl_better_candidate(a, b); });
    if (lane() == 0) of_warp[threadIdx.x / WARP] = best;
    __syncthreads();
    if (threadIdx.x != 0) return;
    for (kl_candidate other : of_warp) best = kl_better_candidate(best, other);
    pass.candidates[blockIdx.x] = kl_better_candidate(pass.candidates[blockIdx.x], best);
}

} // namespace

void sample_row(kl_device *device, kl_block block, const kl_sample_pass *pass)
{
    int64_t blocks = KL_MIN(int64_t{KL_CANDIDATES}, kl_divide_up(block.rows, THREADS));
    with_float(block.dtype, [&](auto element) {
        launch(device, {"draw", bytes_of(block), blocks, THREADS}, sample_kernel<decltype(element)>, block,
               *pass);
    });
}

} // namespace kl
