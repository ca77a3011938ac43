/* Columns' extremes and power sums. Dense rows take a thread to a column, with eight loads in flight; it
 * keeps its totals in registers, and adds them to the table with atomics when the group changes. Sparse rows
 * take a warp each, and atomics for every entry. */
#include "kernels/cuda/data/rows.cuh"

namespace kl {
namespace {

constexpr int IN_FLIGHT = 8;

__device__ void widen(kl_column_extent *extent, kl_column_extent more)
{
    add_to(&extent->stored_missing, more.stored_missing);
    if (more.count == 0) return;
    atomicMax(atomic(&extent->inverted_low), more.inverted_low);
    atomicMax(atomic(&extent->high), more.high);
    add_to(&extent->count, more.count);
}

/* The two accumulators each serve one entry of the pass's tables. */
template <typename T>
struct Extremes {
    T low = T(KL_INFINITY), high = -T(KL_INFINITY);
    uint32_t count = 0;

    __device__ Extremes(const kl_moments_pass &, int64_t) {}

    __device__ void add(const kl_moments_pass &, T x)
    {
        low = x < low ? x : low;
        high = x > high ? x : high;
        count += x == x;
    }

    __device__ void flush(const kl_moments_pass &pass, int64_t at) const
    {
        widen(&pass.extents[at], kl_column_extent_of(low, high, count));
    }
};

struct PowerSums {
    kl_column_scale scale;
    uint64_t sums[KL_POWER_SUMS] = {};

    __device__ PowerSums(const kl_moments_pass &pass, int64_t at) : scale(pass.scales[at]) {}

    __device__ void add(const kl_moments_pass &pass, double x)
    {
        kl_add_powers(sums, 1, kl_centred(x, scale), pass.radix);
    }

    __device__ void flush(const kl_moments_pass &pass, int64_t at) const
    {
        for (int s = 0; s < KL_POWER_SUMS; s++) add_to(&pass.sums[at * KL_POWER_SUMS + s], sums[s]);
    }
};

template <kl_dtype D, typename Accumulator>
__global__ void dense_kernel(kl_block block, kl_moments_pass pass, ColumnGrid grid)
{
    if (grid.is_idle()) return;
    const int64_t column = grid.column();
    int32_t group = kl_listed_row(&pass, grid.first_row()).group;
    Accumulator own(pass, group * block.columns + column);

    /* Rows that are not listed have one group, and until the last few need no checks. */
    int64_t first = grid.first_row();
    for (; !pass.listed && first + IN_FLIGHT * grid.height < pass.row_count;
         first += IN_FLIGHT * grid.height) {
        Real<D> x[IN_FLIGHT];
        for (int i = 0; i < IN_FLIGHT; i++)
            x[i] = real_at<D>(block, (first + i * grid.height) * block.columns + column);
        for (Real<D> one : x) own.add(pass, one);
    }
    for (; first < pass.row_count; first += IN_FLIGHT * grid.height) {
        Real<D> x[IN_FLIGHT];
        int32_t groups[IN_FLIGHT];
#pragma unroll
        for (int i = 0; i < IN_FLIGHT; i++) {
            const kl_grouped_row next =
                kl_listed_row(&pass, min(first + i * grid.height, pass.row_count - 1));
            x[i] = real_at<D>(block, next.row * block.columns + column);
            groups[i] = next.group;
        }
#pragma unroll
        for (int i = 0; i < IN_FLIGHT; i++) {
            if (first + i * grid.height >= pass.row_count) break;
            if (groups[i] != group) {
                own.flush(pass, group * block.columns + column);
                group = groups[i];
                own = Accumulator(pass, group * block.columns + column);
            }
            own.add(pass, x[i]);
        }
    }
    own.flush(pass, group * block.columns + column);
}

__global__ void sparse_kernel(kl_entries rows, kl_moments_pass pass)
{
    if (grid_warp() >= pass.row_count) return;
    const kl_grouped_row own = kl_listed_row(&pass, grid_warp());
    const int64_t end = kl_row_start(&rows, own.row + 1);
    for (int64_t entry = kl_row_start(&rows, own.row) + lane(); entry < end; entry += WARP) {
        const int64_t at = own.group * rows.block.columns + rows.indices[entry];
        const double x = real_at<ANY>(rows.block, entry);
        if (pass.scales) {
            PowerSums one(pass, at);
            one.add(pass, x);
            one.flush(pass, at);
        } else {
            widen(&pass.extents[at], kl_stored_entry_extent(x));
        }
    }
}

} // namespace

void moments(kl_device *device, kl_entries rows, const kl_moments_pass *pass)
{
    const char *name = pass->scales ? "moments" : "extremes";
    if (rows.starts) {
        launch(device, {name, bytes_of(rows), blocks_for_warps(pass->row_count), DATA_THREADS}, sparse_kernel,
               rows, *pass);
        return;
    }
    with_float_or_any(rows.block.dtype, [&](auto type) {
        constexpr kl_dtype D = decltype(type)::value;
        const auto kernel = pass->scales ? dense_kernel<D, PowerSums> : dense_kernel<D, Extremes<Real<D>>>;
        const auto grid = ColumnGrid::of(device, kernel, pass->row_count, rows.block.columns, 256);
        launch(device, {name, bytes_of(rows), grid.blocks(), DATA_THREADS}, kernel, rows.block, *pass, grid);
    });
}

} // namespace kl
