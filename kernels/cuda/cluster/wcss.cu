/* Within-cluster sums of squared and plain distances to the means (see kl_wcss_pass). A lane takes a row,
 * through a 32x32 tile in shared memory, and a block takes one set. Blocks are large, so that a
 * multiprocessor's L1 need hold only one set's means. */
#include "kernels/cuda/cluster/limb_table.cuh"
#include "kernels/cuda/elements.cuh"
#include "kernels/cuda/row_tile.cuh"

namespace kl {
namespace {

constexpr int MAX_THREADS = 1024;
constexpr int64_t TABLE_ROOM = 12 << 10, MAX_SHARED = 156 << 10;

/* Transposes the means' high parts to [column][centroid], so that a warp's rows find theirs in a few cache
 * lines. */
__global__ void transpose_kernel(kl_wcss_pass pass, int64_t columns, double *highs)
{
    const int64_t j = grid_thread() / pass.sets.centroids, c = grid_thread() % pass.sets.centroids;
    if (j < columns) highs[grid_thread()] = pass.means[c * columns + j].high;
}

template <typename T, bool LOW_PARTS>
__global__ void __launch_bounds__(MAX_THREADS)
    wcss_kernel(kl_block block, kl_wcss_pass pass, const double *highs, int capacity)
{
    extern __shared__ __align__(8) uint32_t table_memory[]; /* the row tiles follow the table */
    RowTile<T> &tile = reinterpret_cast<RowTile<T> *>(table_memory + 2 * capacity)[threadIdx.x / WARP];
    kl_set set = pass.sets.list[blockIdx.x % pass.sets.count];
    LimbTable table(table_memory, capacity, set.k, 2, pass.sums + int64_t{set.first} * pass.squares.count * 2,
                    2, pass.squares.count);
    __syncthreads();

    int64_t stride = int64_t{gridDim.x} / pass.sets.count * blockDim.x;
    for (int64_t row = int64_t{blockIdx.x} / pass.sets.count * blockDim.x + threadIdx.x;
         row - lane() < block.rows; row += stride) {
        int32_t label = row < block.rows ? kl_label(pass.labels, set.slot, row) : KL_NO_LABEL;
        const int64_t c = set.first + max(label, 0);
        const double *high = highs + c;
        double distance = 0;
        for (int64_t column = 0; column < block.columns; column += WARP) {
            int width = tile.stage(block, row - lane(), column);
#pragma unroll 8
            for (int j = 0; j < width; j++, high += pass.sets.centroids) {
                const double x = double(tile.at[lane()][j]);
                distance = LOW_PARTS ? kl_mean_distance_step(distance, x, pass.scale,
                                                             pass.means[c * block.columns + column + j])
                                     : kl_distance_step(distance, x, pass.scale, __ldg(high));
            }
        }
        if (label == KL_NO_LABEL) continue;
        table.add_value(distance, pass.squares, 0, label);
        table.add_value(sqrt(distance), pass.roots, 1, label);
    }
    __syncthreads();
    table.flush();
}

} // namespace

void wcss(kl_device *device, kl_block block, const kl_wcss_pass *pass)
{
    int capacity = LimbTable::capacity(pass->sets, 2, KL_MIN(pass->squares.count, 12), TABLE_ROOM);
    Scratch scratch(device);
    const int64_t count = pass->sets.centroids * block.columns;
    double *highs = scratch.take<double>(count);
    launch(device, {"prepare", 0, kl_divide_up(count, MAX_THREADS), MAX_THREADS}, transpose_kernel, *pass,
           block.columns, highs);
    with_float(block.dtype, [&](auto element) {
        using T = decltype(element);
        auto kernel = pass->needs_low_parts ? wcss_kernel<T, true> : wcss_kernel<T, false>;
        const int64_t room = KL_MIN(shared_memory(device), MAX_SHARED) - capacity * 8,
                      warps = KL_MIN(room / int64_t{sizeof(RowTile<T>)}, MAX_THREADS / WARP),
                      chunks = KL_MIN(kl_divide_up(16 * gpu_of(device).multiprocessors, pass->sets.count),
                                      kl_divide_up(block.rows, warps * WARP));
        launch(device,
               {"spread", bytes_of(block), pass->sets.count * chunks, int(warps) * WARP,
                capacity * 8 + warps * int64_t{sizeof(RowTile<T>)}},
               kernel, block, *pass, highs, capacity);
    });
}

} // namespace kl
