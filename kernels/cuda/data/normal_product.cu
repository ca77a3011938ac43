/* X'Xv, for rows too wide or too sparse for a Gram matrix (see kl_normal_pass). A warp takes a row: its dot
 * product with the vector is its weight, and each entry times that is added to its column's sum.
 *
 * Sparse rows scatter both the loads of the vector and the additions. So each has a kernel of its own, with a
 * block on each multiprocessor, which keeps as many columns as fit in shared memory. */
#include "kernels/cuda/data/rows.cuh"

namespace kl {
namespace {

constexpr int SPARSE_THREADS = 1024, IN_FLIGHT = 8;

template <kl_dtype D>
__global__ void dense_kernel(kl_block block, kl_normal_pass pass)
{
    const int64_t row = grid_warp();
    if (row >= block.rows) return;
    auto entry = [&](int j) {
        return kl_centred_or_zero(real_at<D>(block, row * block.columns + j), pass.centring.scales[j]);
    };
    double sum = 0;
#pragma unroll 4
    for (int j = lane(); j < block.columns; j += WARP) sum = fma(entry(j), __ldg(pass.vector + j), sum);
    const double weight = sum_across_warp(sum) * pass.gain;
#pragma unroll 4
    for (int j = lane(); j < block.columns; j += WARP) add_to(pass.sums + j, int64_t(entry(j) * weight));
}

/* Calls visit(column, value) for this lane's entries of a row, in order. */
template <kl_dtype D, typename Visit>
__device__ void for_each_entry(const kl_entries &rows, int64_t row, double unit, Visit visit)
{
    const int64_t start = kl_row_start(&rows, row);
    const int length = int(kl_row_start(&rows, row + 1) - start);
    for (int first = lane(); first < length; first += IN_FLIGHT * WARP) {
        int columns[IN_FLIGHT];
        Real<D> values[IN_FLIGHT];
#pragma unroll
        for (int i = 0; i < IN_FLIGHT; i++) {
            const int64_t entry = start + min(first + i * WARP, length - 1);
            columns[i] = __ldg(rows.indices + entry);
            values[i] = real_at<D>(rows.block, entry);
        }
#pragma unroll
        for (int i = 0; i < IN_FLIGHT; i++)
            if (first + i * WARP < length) visit(columns[i], double(values[i]) * unit);
    }
}

template <kl_dtype D>
__global__ void __launch_bounds__(SPARSE_THREADS)
    weights_kernel(kl_entries rows, kl_normal_pass pass, int kept, double *weights)
{
    extern __shared__ double vector[];
    for (int j = int(threadIdx.x); j < kept; j += SPARSE_THREADS) vector[j] = pass.vector[j];
    __syncthreads();
    for (int64_t row = grid_warp(); row < rows.block.rows; row += grid_threads() / WARP) {
        double sum = 0;
        for_each_entry<D>(rows, row, pass.centring.unit, [&](int j, double x) {
            sum = fma(x, j < kept ? vector[j] : __ldg(pass.vector + j), sum);
        });
        sum = sum_across_warp(sum);
        if (lane() == 0) weights[row] = (sum - *pass.centring.offsets) * pass.gain;
    }
}

/* Shared memory has no 64-bit atomic addition, so a sum is two words. Whoever wraps the low one carries. */
template <kl_dtype D>
__global__ void __launch_bounds__(SPARSE_THREADS)
    scatter_kernel(kl_entries rows, kl_normal_pass pass, int kept, const double *weights)
{
    extern __shared__ uint32_t lows[];
    uint32_t *const highs = lows + kept;
    for (int j = int(threadIdx.x); j < kept; j += SPARSE_THREADS) lows[j] = highs[j] = 0;
    __syncthreads();
    for (int64_t row = grid_warp(); row < rows.block.rows; row += grid_threads() / WARP) {
        const double weight = __ldg(weights + row);
        for_each_entry<D>(rows, row, pass.centring.unit, [&](int j, double x) {
            const uint64_t term = uint64_t(int64_t(x * weight));
            if (j >= kept) return add_to(pass.sums + j, term);
            const uint32_t low = uint32_t(term), carry = atomicAdd(lows + j, low) > ~low;
            atomicAdd(highs + j, uint32_t(term >> 32) + carry);
        });
    }
    __syncthreads();
    for (int j = int(threadIdx.x); j < kept; j += SPARSE_THREADS)
        add_to(pass.sums + j, uint64_t{highs[j]} << 32 | lows[j]);
}

/* A block keeps no more columns than it has entries for. */
template <kl_dtype D>
void sparse_product(kl_device *device, kl_entries rows, const kl_normal_pass &pass)
{
    const int64_t blocks = KL_MIN(state_of(device).multiprocessors,
                                  kl_divide_up(rows.block.rows, SPARSE_THREADS / WARP)),
                  most = KL_MIN(shared_memory(device) / 8, rows.count / KL_MAX(2 * blocks, 1));
    const int kept = int(KL_MIN(rows.block.columns, most));
    const Launch shape = {"matvec", bytes_of(rows), blocks, SPARSE_THREADS, kept * 8};
    Scratch scratch(device);
    double *const weights = scratch.take<double>(rows.block.rows);
    launch(device, shape, weights_kernel<D>, rows, pass, kept, weights);
    launch(device, shape, scatter_kernel<D>, rows, pass, kept, weights);
}

} // namespace

void normal_product(kl_device *device, kl_entries rows, const kl_normal_pass *pass)
{
    with_float_or_any(rows.block.dtype, [&](auto type) {
        constexpr kl_dtype D = decltype(type)::value;
        if (rows.starts) sparse_product<D>(device, rows, *pass);
        else
            launch(device, {"matvec", bytes_of(rows), blocks_for_warps(rows.block.rows), DATA_THREADS},
                   dense_kernel<D>, rows.block, *pass);
    });
}

} // namespace kl
