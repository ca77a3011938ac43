/* Element-wise and row-wise passes: conversion, normalising, arithmetic and the extent. All are bound by
 * memory. */
#include "kernels/cuda/elements.cuh"
#include "kernels/cuda/row_tile.cuh"

namespace kl {
namespace {

/* The types are the same for every thread, so choosing between them at run time costs no divergence. */
__global__ void convert_kernel(kl_block block, void *__restrict__ to, kl_dtype dtype)
{
    for (int64_t i = grid_thread(); i < block.rows * block.columns; i += grid_threads())
        kl_convert(to, dtype, block.data, block.dtype, i);
}

constexpr int NORMALISE_THREADS = 128;

/* kl_normalise_row, with coalesced reads. A lane sums one row in order, and then the warp divides all 32. */
__global__ void __launch_bounds__(NORMALISE_THREADS) normalise_kernel(kl_normalise_pass pass)
{
    __shared__ RowTile<double> tiles[NORMALISE_THREADS / WARP];
    RowTile<double> &tile = tiles[threadIdx.x / WARP];
    const kl_block block = {pass.data, KL_FLOAT64, pass.rows, pass.columns, 0};
    const int64_t row = grid_thread(), first = row - lane();
    if (first >= pass.rows) return;
    auto for_each = [&](auto visit) {
        for (int64_t column = 0; column < pass.columns; column += WARP)
            for (int j = 0, width = tile.stage(block, first, column); j < width; j++)
                visit(tile.at[lane()][j]);
    };
    double largest = 0, sum = 0;
    bool is_zero = row < pass.rows;
    for_each([&](double x) {
        largest = KL_MAX(fabs(x), largest);
        is_zero &= x == 0;
    });
    for_each([&](double x) { sum += x / largest * (x / largest); });
    if (is_zero) atomicMin(atomic(pass.first_zero), uint64_t(pass.first_row + row));

    tile.at[lane()][0] = sum >= 1 ? largest : 1;
    tile.at[lane()][1] = sum >= 1 ? sqrt(sum) : 1;
    __syncwarp();
    const unsigned columns = unsigned(pass.columns),
                   count = unsigned(min(int64_t{WARP}, pass.rows - first)) * columns;
    double *const values = pass.data + first * pass.columns;
#pragma unroll 4
    for (unsigned i = lane(); i < count; i += WARP)
        values[i] = values[i] / tile.at[i / columns][0] / tile.at[i / columns][1];
}

template <kl_dtype D, int WIDTH>
struct alignas(WIDTH * sizeof(Element<D>)) Vector {
    Element<D> at[WIDTH];
};

template <kl_dtype D, int WIDTH>
__device__ void operate(kl_block block, const kl_arithmetic_pass &pass, int64_t index)
{
    using Piece = Vector<D, WIDTH>;
    Piece a = static_cast<const Piece *>(block.data)[index], b, result;
    if (pass.scalar)
        for (Element<D> &element : b.at) element = *static_cast<const Element<D> *>(pass.other);
    else b = static_cast<const Piece *>(pass.other)[index];
#pragma unroll
    for (int i = 0; i < WIDTH; i++) {
        if (!kl_operate(D, pass.operation, result.at, a.at, i, b.at, i)) continue;
        uint64_t place = uint64_t(block.first_row * block.columns + index * WIDTH + i);
        if (place < *pass.first_overflow) atomicMin(atomic(pass.first_overflow), place);
    }
    static_cast<Piece *>(pass.result)[index] = result;
}

/* A thread takes one 16-byte vector, or one of the elements that no whole, aligned vector covers. */
template <kl_dtype D>
__global__ void __launch_bounds__(1024)
    arithmetic_kernel(kl_block block, kl_arithmetic_pass pass, int64_t vectors)
{
    constexpr int WIDTH = 16 / sizeof(Element<D>);
    int64_t odd = vectors * WIDTH + grid_thread() - vectors;
    if (grid_thread() < vectors) operate<D, WIDTH>(block, pass, grid_thread());
    else if (odd < block.rows * block.columns) operate<D, 1>(block, pass, odd);
}

template <kl_dtype D>
__global__ void __launch_bounds__(512)
    extent_kernel(const Element<D> *data, int64_t count, kl_extent *widened)
{
    __shared__ kl_extent of_warp[WARP];
    kl_extent extent = kl_no_extent();
    for_each_element(data, count, [&](const Element<D> *values, int i, int64_t) {
        extent = kl_join_extents(extent, kl_extent_of(values, D, i));
    });
    extent = across_warp(extent, [](kl_extent a, kl_extent b) { return kl_join_extents(a, b); });
    if (lane() == 0) of_warp[threadIdx.x / WARP] = extent;
    __syncthreads();
    if (threadIdx.x != 0) return;
    for (unsigned warp = 1; warp < blockDim.x / WARP; warp++) extent = kl_join_extents(extent, of_warp[warp]);
    atomicMin(atomic(&widened->low), extent.low);
    atomicMax(atomic(&widened->high), extent.high);
    atomicMin(atomic(&widened->tiniest), extent.tiniest);
    atomicOr(atomic(&widened->flags), extent.flags);
}

bool aligned(const void *memory)
{
    return reinterpret_cast<uintptr_t>(memory) % 16 == 0;
}

} // namespace

void convert(kl_device *device, kl_block block, void *to, kl_dtype dtype)
{
    launch(device, {"convert", bytes_of(block), element_blocks(device, convert_kernel, block, 256), 256},
           convert_kernel, block, to, dtype);
}

void normalise(kl_device *device, const kl_normalise_pass *pass)
{
    launch(device,
           {"normalise", pass->rows * pass->columns * 16, kl_divide_up(pass->rows, NORMALISE_THREADS),
            NORMALISE_THREADS},
           normalise_kernel, *pass);
}

void arithmetic(kl_device *device, kl_block block, const kl_arithmetic_pass *pass)
{
    int threads = pass->block_threads ? pass->block_threads : 256;
    bool whole = aligned(block.data) && aligned(pass->result) && (pass->scalar || aligned(pass->other));
    int64_t vectors = whole ? bytes_of(block) / 16 : 0;
    int64_t odd = (bytes_of(block) - vectors * 16) / kl_dtype_size(block.dtype);
    Launch shape = {kl_operation_name(pass->operation), bytes_of(block) * (pass->scalar ? 2 : 3),
                    kl_divide_up(vectors + odd, threads), threads};
    with_type(block.dtype, [&](auto type) {
        launch(device, shape, arithmetic_kernel<decltype(type)::dtype>, block, *pass, vectors);
    });
}

void extent(kl_device *device, kl_block block, kl_extent *widened)
{
    with_type(block.dtype, [&](auto type) {
        constexpr kl_dtype D = decltype(type)::dtype;
        launch(device, {"extent", bytes_of(block), element_blocks(device, extent_kernel<D>, block, 512), 512},
               extent_kernel<D>, static_cast<const Element<D> *>(block.data), block.rows * block.columns,
               widened);
    });
}

} // namespace kl
