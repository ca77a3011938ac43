/* Within-cluster sums of squared and plain distances to the means (see kl_wcss_pass). A lane takes a row,
 * through a 32x32 tile in shared memory. A block takes one set, or four if the rows are wide enough for
 * reading them to be the cost. Blocks are large, so that a multiprocessor's L1 need hold only those sets'
 * means. */
#include "kernels/cuda/cluster/limb_table.cuh"
#include "kernels/cuda/elements.cuh"
#include "kernels/cuda/row_tile.cuh"

namespace kl {
namespace {

constexpr int MAX_THREADS = 1024, GROUP = 4, MIN_GROUP_COLUMNS = 16;
constexpr int64_t TABLE_ROOM = 12 << 10, MAX_SHARED = 156 << 10;

/* Transposes the means' high parts to [column][centroid], so that a warp's rows find theirs in a few cache
 * lines. */
__global__ void transpose_kernel(kl_wcss_pass pass, int64_t columns, double *highs)
{
    const int64_t j = grid_thread() / pass.sets.centroids, c = grid_thread() % pass.sets.centroids;
    if (j < columns) highs[grid_thread()] = pass.means[c * columns + j].high;
}

/* A block takes SETS sets, with a table of `capacity` for each. The last block may have fewer, and measures
 * its last set again in their place. */
template <typename T, bool LOW_PARTS, int SETS>
__global__ void __launch_bounds__(MAX_THREADS)
    wcss_kernel(kl_block block, kl_wcss_pass pass, const double *highs, int capacity)
{
    extern __shared__ __align__(8) uint32_t table_memory[]; /* the row tiles follow the tables */
    RowTile<T> &tile = reinterpret_cast<RowTile<T> *>(table_memory + 2 * capacity * SETS)[threadIdx.x / WARP];
    const int groups = (pass.sets.count + SETS - 1) / SETS, first = int(blockIdx.x) % groups * SETS,
              count = min(SETS, pass.sets.count - first);
    kl_set sets[SETS];
    for (int s = 0; s < SETS; s++) sets[s] = pass.sets.list[first + min(s, count - 1)];
    auto for_each_table = [&](auto visit) {
#pragma unroll
        for (int s = 0; s < SETS; s++)
            if (s < count)
                visit(s, LimbTable(table_memory + 2 * capacity * s, capacity, sets[s].k, 2,
                                   pass.sums + int64_t{sets[s].first} * pass.squares.count * 2, 2,
                                   pass.squares.count));
    };
    for_each_table([](int, LimbTable table) { table.clear(); });
    __syncthreads();

    const int64_t stride = int64_t{gridDim.x} / groups * blockDim.x;
    for (int64_t row = int64_t{blockIdx.x} / groups * blockDim.x + threadIdx.x; row - lane() < block.rows;
         row += stride) {
        int32_t labels[SETS], centroids[SETS];
        for (int s = 0; s < SETS; s++) {
            labels[s] = row < block.rows ? kl_label(pass.labels, sets[s].slot, row) : KL_NO_LABEL;
            centroids[s] = sets[s].first + max(labels[s], 0);
        }
        const double *of_column = highs;
        double distances[SETS] = {};
        for (int64_t column = 0; column < block.columns; column += WARP) {
            const int width = tile.stage(block, row - lane(), column);
#pragma unroll 8
            for (int j = 0; j < width; j++, of_column += pass.sets.centroids) {
                const double x = double(tile.at[lane()][j]);
                for (int s = 0; s < SETS; s++)
                    distances[s] =
                        LOW_PARTS
                            ? kl_mean_distance_step(distances[s], x, pass.scale,
                                                    pass.means[centroids[s] * block.columns + column + j])
                            : kl_distance_step(distances[s], x, pass.scale, __ldg(of_column + centroids[s]));
            }
        }
        for_each_table([&](int s, LimbTable table) {
            if (labels[s] == KL_NO_LABEL) return;
            table.add_value(distances[s], pass.squares, 0, labels[s]);
            table.add_value(sqrt(distances[s]), pass.roots, 1, labels[s]);
        });
    }
    __syncthreads();
    for_each_table([](int, LimbTable table) { table.flush(); });
}

template <typename T, bool LOW_PARTS, int SETS>
void measure_sets(kl_device *device, kl_block block, const kl_wcss_pass &pass, const double *highs)
{
    const int capacity = LimbTable::capacity(pass.sets, 2, KL_MIN(pass.squares.count, 12),
                                             KL_MIN(TABLE_ROOM, 2 * TABLE_ROOM / SETS));
    const int64_t tables = SETS * capacity * 8, tile = sizeof(RowTile<T>),
                  groups = kl_divide_up(pass.sets.count, SETS),
                  warps =
                      KL_MIN((KL_MIN(shared_memory(device), MAX_SHARED) - tables) / tile, MAX_THREADS / WARP),
                  chunks = KL_MIN(kl_divide_up(16 * state_of(device).multiprocessors, groups),
                                  kl_divide_up(block.rows, warps * WARP));
    launch(device, {"spread", bytes_of(block), groups * chunks, int(warps) * WARP, tables + warps * tile},
           wcss_kernel<T, LOW_PARTS, SETS>, block, pass, highs, capacity);
}

} // namespace

void wcss(kl_device *device, kl_block block, const kl_wcss_pass *pass)
{
    Scratch scratch(device);
    const int64_t count = pass->sets.centroids * block.columns;
    double *highs = scratch.take<double>(count);
    launch(device, {"prepare", 0, kl_divide_up(count, MAX_THREADS), MAX_THREADS}, transpose_kernel, *pass,
           block.columns, highs);
    const bool are_grouped = pass->sets.count >= GROUP - 1 && block.columns >= MIN_GROUP_COLUMNS;
    with_float(block.dtype, [&](auto element) {
        using T = decltype(element);
        if (pass->needs_low_parts) measure_sets<T, true, 1>(device, block, *pass, highs);
        else if (are_grouped) measure_sets<T, false, GROUP>(device, block, *pass, highs);
        else measure_sets<T, false, 1>(device, block, *pass, highs);
    });
}

} // namespace kl
