/* What the data kernels share: reading any element type as float64, and two ways to divide a block's
 * elements. */
#pragma once

#include "kernels/cuda/elements.cuh"

namespace kl {

constexpr int DATA_THREADS = 256;

/* Stands for a type that a kernel learns at run time. */
constexpr kl_dtype ANY = KL_DTYPES;

/* Calls visit(constant), whose `value` is float32, float64, or else ANY, so that all integers share one
 * instance of a kernel. */
template <typename Visit>
void with_float_or_any(kl_dtype dtype, Visit visit)
{
    if (dtype == KL_FLOAT32) visit(std::integral_constant<kl_dtype, KL_FLOAT32>{});
    else if (dtype == KL_FLOAT64) visit(std::integral_constant<kl_dtype, KL_FLOAT64>{});
    else visit(std::integral_constant<kl_dtype, ANY>{});
}

/* Holds an element between its load and its use. */
template <kl_dtype D>
using Real = std::conditional_t<D == KL_FLOAT32, float, double>;

template <kl_dtype D>
__device__ Real<D> real_at(const kl_block &block, int64_t index)
{
    if constexpr (D == ANY) return kl_read_real(block.data, block.dtype, index);
    else return __ldg(static_cast<const Real<D> *>(block.data) + index);
}

inline int64_t bytes_of(kl_entries rows)
{
    return rows.count * (kl_dtype_size(rows.block.dtype) + (rows.starts ? 4 : 0));
}

/* A warp to a row. */
inline int64_t blocks_for_warps(int64_t rows)
{
    return kl_divide_up(rows, DATA_THREADS / WARP);
}

__device__ inline int64_t grid_warp()
{
    return grid_thread() / WARP;
}

static_assert(KL_LANES == WARP, "sum_across_warp folds the partial sums of block.h");

/* A thread to a column: the grid covers `height` whole rows, and moves down by so many. Loads coalesce at any
 * width, and what a thread knows of its column stays in registers. */
struct ColumnGrid {
    int64_t columns, height;

    /* Fills the device once, unless a thread would then have under `least` rows. */
    template <typename Kernel>
    static ColumnGrid of(kl_device *device, Kernel kernel, int64_t rows, int64_t columns, int64_t least)
    {
        const int64_t threads = resident_blocks(device, kernel, DATA_THREADS, 0) * DATA_THREADS;
        return {columns, KL_MAX(1, KL_MIN(threads / columns, rows / least))};
    }

    int64_t blocks() const { return kl_divide_up(columns * height, DATA_THREADS); }
    __device__ int64_t column() const { return grid_thread() % columns; }
    __device__ int64_t first_row() const { return grid_thread() / columns; }
    __device__ bool is_idle() const { return first_row() >= height; }
};

} // namespace kl
