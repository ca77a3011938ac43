/* Squared Euclidean silhouettes from each row's distances to the clusters' means. A lane takes two rows and
 * a panel of clusters at a time, so that each load of a mean serves both. */
#include "kernels/cuda/elements.cuh"
#include "kernels/cuda/row_tile.cuh"

namespace kl {
namespace {

constexpr int THREADS = 64, ROWS_EACH = 2, TILE = ROWS_EACH * WARP;

struct Standing {
    int32_t label, neighbor;
    double own, other;
};

template <int PANEL, bool LOW_PARTS, typename T>
__device__ void rank_panel(Standing (&standings)[ROWS_EACH], RowTile<T, TILE> &tile, kl_block block,
                           int64_t first_row, const kl_score_pass &pass, kl_set set, int32_t first)
{
    double sums[PANEL][ROWS_EACH] = {};
    const kl_mean *means = pass.means + set.first + first;
    for (int64_t column = 0; column < block.columns; column += WARP) {
        int width = block.columns > WARP ? tile.stage(block, first_row, column) : int(block.columns);
#pragma unroll 2
        for (int j = 0; j < width; j++, means += pass.sets.centroids) {
#pragma unroll
            for (int c = 0; c < PANEL; c++) {
                kl_mean mean = LOW_PARTS ? load_mean(means + c) : kl_mean{__ldg(&means[c].high), 0};
                for (int r = 0; r < ROWS_EACH; r++)
                    sums[c][r] = kl_mean_distance_step(sums[c][r], double(tile.at[r * WARP + lane()][j]),
                                                       pass.scale, mean);
            }
        }
    }
#pragma unroll
    for (int c = 0; c < PANEL; c++) {
        for (int r = 0; r < ROWS_EACH; r++) {
            double mean = sums[c][r] + pass.clusters[set.first + first + c].scatter;
            if (first + c == standings[r].label) {
                standings[r].own = mean;
            } else if (mean < standings[r].other) {
                standings[r].other = mean;
                standings[r].neighbor = first + c;
            }
        }
    }
}

template <bool LOW_PARTS, typename T>
__device__ void score_set(RowTile<T, TILE> &tile, kl_block block, int64_t first_row,
                          const kl_score_pass &pass, kl_set set)
{
    Standing standings[ROWS_EACH];
    for (int r = 0; r < ROWS_EACH; r++) {
        int64_t row = first_row + r * WARP + lane();
        standings[r] = {row < block.rows ? kl_label(pass.labels, set.slot, row) : KL_NO_LABEL, KL_NO_LABEL, 0,
                        double(INFINITY)};
    }
    int32_t first = 0;
    for (; first + 8 <= set.k; first += 8)
        rank_panel<8, LOW_PARTS>(standings, tile, block, first_row, pass, set, first);
    for (; first + 3 <= set.k; first += 3)
        rank_panel<3, LOW_PARTS>(standings, tile, block, first_row, pass, set, first);
    for (; first < set.k; first++)
        rank_panel<1, LOW_PARTS>(standings, tile, block, first_row, pass, set, first);

    kl_fixed_sum sum = {};
    for (int r = 0; r < ROWS_EACH; r++) {
        int64_t row = first_row + r * WARP + lane();
        bool labelled = standings[r].label != KL_NO_LABEL;
        double value = double(NAN);
        if (labelled) {
            value = kl_silhouette_of(standings[r].own, standings[r].other,
                                     pass.clusters[set.first + standings[r].label].size, pass.singleton);
            kl_fixed_add(&sum, value);
        }
        if (!pass.values || row >= block.rows) continue;
        pass.values[row] = value;
        kl_set_label(pass.neighbors, 0, row, labelled ? standings[r].neighbor : KL_NO_LABEL);
    }
    sum = across_warp(sum, [](kl_fixed_sum a, kl_fixed_sum b) {
        return kl_fixed_sum{a.high + b.high, a.low + b.low};
    });
    if (lane() == 0) add_to(&pass.sums[set.slot].high, sum.high);
    if (lane() == 0) add_to(&pass.sums[set.slot].low, sum.low);
}

/* `shares` warps take the same rows, and divide the sets among them. */
template <bool LOW_PARTS, typename T>
__global__ void __launch_bounds__(THREADS) score_kernel(kl_block block, kl_score_pass pass, int shares)
{
    __shared__ RowTile<T, TILE> tiles[THREADS / WARP];
    RowTile<T, TILE> &tile = tiles[threadIdx.x / WARP];
    int64_t warp = grid_thread() / WARP, first_row = warp / shares * TILE;
    if (first_row >= block.rows) return;
    if (block.columns <= WARP) tile.stage(block, first_row, 0);
    for (int s = int(warp % shares); s < pass.sets.count; s += shares)
        score_set<LOW_PARTS>(tile, block, first_row, pass, pass.sets.list[s]);
}

} // namespace

void score(kl_device *device, kl_block block, const kl_score_pass *pass)
{
    int shares = block.columns > WARP ? pass->sets.count : KL_MIN(pass->sets.count, 4);
    int64_t blocks = kl_divide_up(kl_divide_up(block.rows, TILE) * shares * WARP, THREADS);
    with_float(block.dtype, [&](auto element) {
        using T = decltype(element);
        launch(device, {"score", bytes_of(block), blocks, THREADS},
               pass->needs_low_parts ? score_kernel<true, T> : score_kernel<false, T>, block, *pass, shares);
    });
}

} // namespace kl
