/* The float64 GEMMs of PCA: the Gram matrix, and rows times a matrix.
 *
 * A block of four warps makes a tile of 64 x 64, and a warp a quarter of it. Operands pass through shared
 * memory 16 deep, and are centred on the way, while the next 16 are loaded into registers. Hopper multiplies
 * with mma.m16n8k4, whose float64 result is that of four fma in order. Other cards do those fma themselves.
 */
#include "kernels/cuda/data/rows.cuh"

namespace kl {
namespace {

constexpr int TILE = 64, DEPTH = 16, THREADS = 128, LOADS = TILE * DEPTH / THREADS;

/* The padding puts a half-warp's 4 x 4 fragment in 16 different pairs of banks. */
using Panel = double[DEPTH][TILE + 4];

/* A warp's 32 x 32 sums, laid out as the accumulators of 2 x 4 mma. */
struct WarpTile {
    double sums[2][4][4] = {};

    static __device__ int row(int i, int e)
    {
        return int(threadIdx.x) / WARP / 2 * 32 + 16 * i + 8 * (e / 2) + lane() / 4;
    }
    static __device__ int left(int j) { return int(threadIdx.x) / WARP % 2 * 32 + 8 * j; }
    static __device__ int column(int j, int e) { return left(j) + 2 * (lane() % 4) + e % 2; }

    /* Calls visit(row, column, sum) for each of the thread's sums. */
    template <typename Visit>
    __device__ __forceinline__ void for_each(Visit visit)
    {
#pragma unroll
        for (int n = 0; n < 32; n++)
            visit(row(n / 16, n % 4), column(n / 4 % 4, n % 4), sums[n / 16][n / 4 % 4][n % 4]);
    }

    __device__ __forceinline__ void multiply(const Panel &a, const Panel &b)
    {
#if __CUDA_ARCH__ >= 900
#pragma unroll
        for (int first = 0; first < DEPTH; first += 4) {
            const int k = first + lane() % 4;
#pragma unroll
            for (int n = 0; n < 8; n++) {
                double(&c)[4] = sums[n / 4][n % 4];
                asm("mma.sync.aligned.m16n8k4.row.col.f64.f64.f64.f64 {%0, %1, %2, %3}, {%4, %5}, {%6}, "
                    "{%0, %1, %2, %3};"
                    : "+d"(c[0]), "+d"(c[1]), "+d"(c[2]), "+d"(c[3])
                    : "d"(a[k][row(n / 4, 0)]), "d"(a[k][row(n / 4, 2)]),
                      "d"(b[k][left(n % 4) + lane() / 4]));
            }
        }
#else
        for (int k = 0; k < DEPTH; k++)
            for_each([&](int i, int j, double &sum) { sum = fma(a[k][i], b[k][j], sum); });
#endif
    }
};

/* An operand whose depth runs down a block's rows: 64 of its columns, a thread to a column. What is missing
 * or outside the block is 0. */
template <kl_dtype D>
struct ColumnOperand {
    const kl_block &block;
    int64_t column;
    kl_column_scale scale = {1, 0, 0};
    Real<D> loaded[LOADS];

    __device__ ColumnOperand(const kl_block &from, int64_t left, const kl_column_scale *scales)
        : block(from), column(left + threadIdx.x % TILE)
    {
        if (scales && column < block.columns) scale = scales[column];
    }

    static __device__ int depth_of(int i) { return int(threadIdx.x) / TILE + i * (THREADS / TILE); }

    __device__ __forceinline__ void load(int64_t first)
    {
        const int64_t start = (first + depth_of(0)) * block.columns + column;
        const int rows_left = column < block.columns ? int(min(block.rows - first, int64_t{DEPTH})) : 0;
#pragma unroll
        for (int i = 0; i < LOADS; i++)
            loaded[i] = depth_of(i) < rows_left
                            ? real_at<D>(block, start + i * (THREADS / TILE) * block.columns)
                            : NAN;
    }

    __device__ __forceinline__ void store(Panel &to) const
    {
#pragma unroll
        for (int i = 0; i < LOADS; i++)
            to[depth_of(i)][threadIdx.x % TILE] = kl_centred_or_zero(loaded[i], scale);
    }
};

/* An operand whose depth runs along a block's rows: 64 of them. What is outside the block is 0. */
template <kl_dtype D>
struct RowOperand {
    const kl_block &block;
    int64_t top;
    const kl_column_scale *scales;
    kl_column_scale scale;
    Real<D> loaded[LOADS];

    static __device__ int row_of(int i) { return int(threadIdx.x) / DEPTH + i * (THREADS / DEPTH); }

    __device__ __forceinline__ void load(int64_t first)
    {
        const int64_t column = first + threadIdx.x % DEPTH;
        const bool is_inside = column < block.columns;
        scale = scales && is_inside ? scales[column] : kl_column_scale{1, 0, 0};
#pragma unroll
        for (int i = 0; i < LOADS; i++)
            loaded[i] = is_inside && top + row_of(i) < block.rows
                            ? real_at<D>(block, (top + row_of(i)) * block.columns + column)
                            : 0;
    }

    __device__ __forceinline__ void store(Panel &to) const
    {
#pragma unroll
        for (int i = 0; i < LOADS; i++) to[threadIdx.x % DEPTH][row_of(i)] = kl_centred(loaded[i], scale);
    }
};

/* The main loop, over the depth from `first` to `end`. It has two stages, and so one barrier a step. */
template <typename Left, typename Right>
__device__ __forceinline__ WarpTile product(Left a, Right b, int64_t first, int64_t end)
{
    __shared__ Panel panels[2][2];
    WarpTile tile;
    a.load(first);
    b.load(first);
    for (int stage = 0; first < end; stage ^= 1) {
        a.store(panels[stage][0]);
        b.store(panels[stage][1]);
        __syncthreads();
        if ((first += DEPTH) < end) {
            a.load(first);
            b.load(first);
        }
        tile.multiply(panels[stage][0], panels[stage][1]);
    }
    return tile;
}

/* A block takes one tile on or above the diagonal, for one band. A band's blocks are consecutive, so that
 * they share its rows in the L2 cache. */
template <kl_dtype D>
__global__ void __launch_bounds__(THREADS, 3) gram_kernel(kl_block block, kl_gram_pass pass, int tiles)
{
    int down = int(blockIdx.x % tiles), across = 0;
    while (down > across) down -= ++across;
    const int64_t top = down * TILE, left = across * TILE, first = int64_t{blockIdx.x / tiles} * KL_GRAM_BAND;
    product(ColumnOperand<D>(block, top, pass.scales), ColumnOperand<D>(block, left, pass.scales), first,
            min(first + KL_GRAM_BAND, block.rows))
        .for_each([&](int i, int j, double sum) {
            if (top + i <= left + j && left + j < block.columns)
                add_to(&pass.sums[(top + i) * block.columns + left + j], kl_gram_integer(sum));
        });
}

__global__ void covariance_kernel(kl_covariance_pass pass)
{
    const int64_t i = grid_thread();
    if (i < pass.size * pass.size) pass.matrix[i] = kl_covariance_entry(&pass, i / pass.size, i % pass.size);
}

template <kl_dtype D>
__global__ void __launch_bounds__(THREADS, 3) multiply_kernel(kl_block block, kl_multiply_pass pass)
{
    const int64_t across = kl_divide_up(pass.width, TILE), top = blockIdx.x / across * TILE,
                  left = blockIdx.x % across * TILE;
    const kl_block matrix = {pass.matrix, KL_FLOAT64, block.columns, pass.width, 0};
    product(RowOperand<D>{block, top, pass.centring.scales, {}, {}},
            ColumnOperand<KL_FLOAT64>(matrix, left, nullptr), 0, block.columns)
        .for_each([&](int i, int j, double sum) {
            if (top + i < block.rows && left + j < pass.width)
                kl_store_real(pass.to, KL_FLOAT64, (top + i) * pass.width + left + j,
                              sum / pass.centring.unit);
        });
}

/* A thread to an element of the result. A row's threads read each entry together. */
__global__ void sparse_multiply_kernel(kl_entries rows, kl_multiply_pass pass)
{
    const int64_t row = grid_thread() / pass.width, j = grid_thread() % pass.width;
    if (row >= rows.block.rows) return;
    const int64_t end = kl_row_start(&rows, row + 1);
    double sum = 0;
#pragma unroll 4
    for (int64_t entry = kl_row_start(&rows, row); entry < end; entry++)
        sum = fma(real_at<ANY>(rows.block, entry) * pass.centring.unit,
                  pass.matrix[rows.indices[entry] * pass.width + j], sum);
    pass.to[grid_thread()] = (sum - pass.centring.offsets[j]) / pass.centring.unit;
}

} // namespace

void gram(kl_device *device, kl_block block, const kl_gram_pass *pass)
{
    const int side = int(kl_divide_up(block.columns, TILE)), tiles = side * (side + 1) / 2;
    with_float_or_any(block.dtype, [&](auto type) {
        launch(device, {"gram", bytes_of(block), tiles * kl_divide_up(block.rows, KL_GRAM_BAND), THREADS},
               gram_kernel<decltype(type)::value>, block, *pass, tiles);
    });
}

void covariance(kl_device *device, const kl_covariance_pass *pass)
{
    const int64_t count = pass->size * pass->size;
    launch(device, {"covariance", 16 * count, kl_divide_up(count, DATA_THREADS), DATA_THREADS},
           covariance_kernel, *pass);
}

void multiply(kl_device *device, kl_entries rows, const kl_multiply_pass *pass)
{
    if (rows.starts) {
        launch(device,
               {"project", bytes_of(rows), kl_divide_up(rows.block.rows * pass->width, DATA_THREADS),
                DATA_THREADS},
               sparse_multiply_kernel, rows, *pass);
        return;
    }
    const int64_t tiles = kl_divide_up(rows.block.rows, TILE) * kl_divide_up(pass->width, TILE);
    with_float_or_any(rows.block.dtype, [&](auto type) {
        launch(device, {"project", bytes_of(rows), tiles, THREADS}, multiply_kernel<decltype(type)::value>,
               rows.block, *pass);
    });
}

} // namespace kl
