/* Scaling columns, a thread to a column with eight loads in flight; and reducing or scaling rows, a warp to a
 * row, which it reads up to three times, the last two from the cache. */
#include "kernels/cuda/data/rows.cuh"

namespace kl {
namespace {

constexpr int IN_FLIGHT = 8;

template <kl_dtype D>
__global__ void scale_kernel(kl_block block, kl_scale_pass pass, ColumnGrid grid)
{
    if (grid.is_idle()) return;
    const kl_column_scale scale = pass.scales[grid.column()];
    const kl_divisor divisor = pass.divisors[grid.column()];
    const int64_t count = block.rows * block.columns, step = grid.height * block.columns;
    for (int64_t first = grid_thread(); first < count; first += IN_FLIGHT * step) {
        Real<D> x[IN_FLIGHT];
#pragma unroll
        for (int i = 0; i < IN_FLIGHT; i++) x[i] = real_at<D>(block, min(first + i * step, count - 1));
#pragma unroll
        for (int i = 0; i < IN_FLIGHT; i++)
            if (first + i * step < count)
                kl_store_real(pass.to, pass.dtype, first + i * step, kl_standardised(x[i], scale, divisor));
    }
}

template <kl_dtype D>
__global__ void rows_kernel(kl_entries rows, kl_row_pass pass)
{
    const int64_t row = grid_warp();
    if (row >= rows.block.rows) return;
    const int64_t first = kl_row_start(&rows, row) + lane(), end = kl_row_start(&rows, row + 1);
    double largest = 0, sum = 0;
#pragma unroll 4
    for (int64_t i = first; i < end; i += WARP)
        largest = fmax(largest, fabs(double(real_at<D>(rows.block, i))));
    const double unit = kl_row_unit(across_warp(largest, [](double a, double b) { return fmax(a, b); }));
#pragma unroll 4
    for (int64_t i = first; i < end; i += WARP)
        sum = kl_add_row_term(&pass, sum, real_at<D>(rows.block, i) * unit);
    const double total = kl_row_total(&pass, sum_across_warp(sum));
    if (pass.output == KL_WRITE_STATISTIC) {
        if (lane() == 0) kl_store_real(pass.to, pass.dtype, row, total / unit);
        return;
    }
    for (int64_t i = first; i < end; i += WARP)
        kl_store_real(pass.to, pass.dtype, i, kl_row_entry(&pass, real_at<D>(rows.block, i), unit, total));
}

} // namespace

void scale_columns(kl_device *device, kl_block block, const kl_scale_pass *pass)
{
    const int64_t bytes = bytes_of(block) + block.rows * block.columns * kl_dtype_size(pass->dtype);
    with_float_or_any(block.dtype, [&](auto type) {
        const auto kernel = scale_kernel<decltype(type)::value>;
        const auto grid = ColumnGrid::of(device, kernel, block.rows, block.columns, IN_FLIGHT);
        launch(device, {"scale", bytes, grid.blocks(), DATA_THREADS}, kernel, block, *pass, grid);
    });
}

void reduce_rows(kl_device *device, kl_entries rows, const kl_row_pass *pass)
{
    const int64_t bytes = bytes_of(rows) * (pass->output == KL_WRITE_STATISTIC ? 1 : 2);
    with_float_or_any(rows.block.dtype, [&](auto type) {
        launch(device, {"rows", bytes, blocks_for_warps(rows.block.rows), DATA_THREADS},
               rows_kernel<decltype(type)::value>, rows, *pass);
    });
}

} // namespace kl
