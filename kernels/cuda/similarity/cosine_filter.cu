/* The cosine's low-precision filter (see kernels/similarity/cosine.h): a float16 GEMM of unit rows, whose
 * epilogue compares each product with its row's threshold and sets a bit.
 *
 * A block takes 128 rows by 256 columns, and a warp 64 by 64, with m16n8k16 MMAs fed by a 4-stage cp.async
 * pipeline. Rows are packed in MMA order (gemm/mma.cuh), as [slab of 128 rows][k step][fragment of 16 rows],
 * so a k step of a slab is one contiguous copy to shared memory, and is read from there without bank
 * conflicts. */
#include <cuda_pipeline.h>

#include "kernels/cuda/dot.cuh"
#include "kernels/cuda/gemm/mma.cuh"

namespace kl {
namespace {

constexpr int SLAB_ROWS = 128, SLAB_WORDS = SLAB_ROWS / 16 * WARP; /* 16-byte words in one k step */
constexpr int BLOCK_M = SLAB_ROWS, BLOCK_N = 2 * SLAB_ROWS, WARP_SIDE = 64, FRAGMENTS = WARP_SIDE / 16;
constexpr int THREADS = 256, STAGES = 4, TILES_A_BLOCK = 8;
constexpr int STAGE_WORDS = 3 * SLAB_WORDS;
static_assert(THREADS == SLAB_WORDS && BLOCK_N == KL_PACKED_ROWS && MMA_K == KL_PARTIALS);

/* A unit row's length when packed, which keeps its small elements clear of float16's subnormals. */
constexpr double UNIT = 1024;

struct alignas(16) Fragment {
    uint32_t upper[2], lower[2];
};

__host__ __device__ inline int steps_in(const kl_pair_operand &rows)
{
    return int(kl_divide_up(rows.columns, MMA_K));
}

template <kl_dtype DTYPE>
__global__ void prepare_rows(kl_pair_operand rows)
{
    int64_t row = grid_thread() / KL_PARTIALS;
    if (row >= rows.count) return;
    const void *data = kl_operand_row(&rows, row);
    double scale = 1;
    if (DTYPE == KL_FLOAT64) {
        double largest = 0;
        for (int64_t j = partial(); j < rows.columns; j += KL_PARTIALS)
            largest = fmax(largest, fabs(kl_scaled(DTYPE, data, j, 1)));
        scale = kl_scale_for(across_partials(largest, [](double x, double y) { return fmax(x, y); }));
    }
    double length = sqrt(canonical_dot<DTYPE>(data, scale, data, scale, rows.columns));
    if (partial() == 0) rows.lengths[row] = {scale, length};
    if (!rows.packed || !(length > 0) || isinf(length)) return;

    int64_t word = row / SLAB_ROWS * steps_in(rows) * SLAB_WORDS + row % SLAB_ROWS / 16 * WARP + row % 8 * 4 +
                   partial() / 4;
    __half *packed = static_cast<__half *>(rows.packed) + word * 8 + row % 16 / 8 * 4 + partial() % 4;
    for (int64_t j = partial(); j < rows.columns; j += KL_PARTIALS, packed += SLAB_WORDS * 8)
        *packed = __double2half(kl_scaled(DTYPE, data, j, scale) * (UNIT / length));
}

/* A lane's accumulators for a warp's 64x64 tile: [16 rows][8 columns][in the MMA's order]. */
using Sums = float[FRAGMENTS][2 * FRAGMENTS][4];

__device__ inline void multiply_step(Sums &sums, const Fragment *rows, const Fragment *columns)
{
    Fragment across[FRAGMENTS];
#pragma unroll
    for (int j = 0; j < FRAGMENTS; j++) across[j] = columns[j * WARP];
#pragma unroll
    for (int i = 0; i < FRAGMENTS; i++) {
        Fragment down = rows[i * WARP];
#pragma unroll
        for (int j = 0; j < FRAGMENTS; j++) {
            mma(sums[i][2 * j], a_fragment(down.upper, down.lower), across[j].upper);
            mma(sums[i][2 * j + 1], a_fragment(down.upper, down.lower), across[j].lower);
        }
    }
}

__device__ __noinline__ void set_bits(const kl_cosine_filter_pass &pass, int64_t row, int64_t column,
                                      uint32_t bitmap)
{
    const kl_pair_range &range = pass.range;
    bitmap &= kl_range_mask(&range, row, column);
    if (!bitmap) return;
    int64_t place = row - range.first_row;
    atomicOr(&pass.bitmap[place * kl_bitmap_words(range.columns) + (column - range.first_column) / 32],
             bitmap);
    atomicAdd(&pass.counts[place], __popc(bitmap));
}

/* Sets the bit of each pair that reaches its threshold. Nearly every word of the bitmap is empty, and is not
 * written. */
__device__ inline void threshold_epilogue(const kl_cosine_filter_pass &pass, const Sums &sums,
                                          const float (&thresholds)[2 * FRAGMENTS], int64_t row,
                                          int64_t column)
{
#pragma unroll
    for (int i = 0; i < 2 * FRAGMENTS; i++) {
#pragma unroll
        for (int word = 0; word < WARP_SIDE / 32; word++) {
            uint32_t bitmap = 0;
#pragma unroll
            for (int j = 0; j < 8; j++)
                if (sums[i / 2][4 * word + j / 2][i % 2 * 2 + j % 2] >= thresholds[i])
                    bitmap |= 1U << (j / 2 * 8 + j % 2);
            if (bitmap) set_bits(pass, row + 8 * i, column + 32 * word, bitmap << lane() % 4 * 2);
        }
    }
}

/* A block takes one slab of rows across several tiles of columns, so that its pipeline stays full from one
 * tile into the next. Neighbouring blocks take the same columns, and find them in L2. */
__global__ void __launch_bounds__(THREADS)
    filter_kernel(const __grid_constant__ kl_cosine_filter_pass pass, int slabs, double margin)
{
    extern __shared__ Fragment stages[];
    const kl_pair_range &range = pass.range;
    int64_t slab = range.first_row / SLAB_ROWS + blockIdx.x % slabs;
    int64_t first_column = range.first_column + int64_t{blockIdx.x} / slabs * TILES_A_BLOCK * BLOCK_N;
    int64_t end = range.first_column + range.columns;
    if (range.below_diagonal) end = KL_MIN(end, (slab + 1) * SLAB_ROWS);
    if (first_column >= end) return;
    int tiles = int(KL_MIN(kl_divide_up(end - first_column, BLOCK_N), TILES_A_BLOCK));
    const kl_column_span skipped = kl_excluded_by_all(&range, slab * SLAB_ROWS, (slab + 1) * SLAB_ROWS);
    if (first_column >= skipped.first && first_column + tiles * BLOCK_N <= skipped.end) return;
    int steps = steps_in(range.a), warp = int(threadIdx.x) / WARP, down = warp % 2, across = warp / 2;

    const Fragment *rows =
        static_cast<const Fragment *>(range.a.packed) + slab * steps * SLAB_WORDS + threadIdx.x;
    const Fragment *columns = static_cast<const Fragment *>(range.b.packed) +
                              first_column / SLAB_ROWS * steps * SLAB_WORDS + threadIdx.x;
    int copied = 0, copy_step = 0;
    auto copy_next = [&] {
        if (copied < tiles * steps) {
            Fragment *to = stages + copied++ % STAGES * STAGE_WORDS + threadIdx.x;
            __pipeline_memcpy_async(to, rows + copy_step * SLAB_WORDS, sizeof *to);
            __pipeline_memcpy_async(to + SLAB_WORDS, columns + copy_step * SLAB_WORDS, sizeof *to);
            __pipeline_memcpy_async(to + 2 * SLAB_WORDS, columns + (steps + copy_step) * SLAB_WORDS,
                                    sizeof *to);
            if (++copy_step == steps) {
                copy_step = 0;
                columns += 2 * steps * SLAB_WORDS;
            }
        }
        __pipeline_commit();
    };
    for (int stage = 0; stage < STAGES - 1; stage++) copy_next();

    int64_t row = slab * BLOCK_M + down * WARP_SIDE + lane() / 4;
    float thresholds[2 * FRAGMENTS];
#pragma unroll
    for (int i = 0; i < 2 * FRAGMENTS; i++)
        thresholds[i] = __double2float_rd((kl_threshold_of(&pass, row + 8 * i) - margin) * UNIT * UNIT);

    for (int tile = 0, done = 0; tile < tiles; tile++) {
        Sums sums = {};
        for (int step = 0; step < steps; step++, done++) {
            __pipeline_wait_prior(STAGES - 2);
            __syncthreads();
            const Fragment *stage = stages + done % STAGES * STAGE_WORDS + lane();
            multiply_step(sums, stage + down * FRAGMENTS * WARP,
                          stage + SLAB_WORDS + across * FRAGMENTS * WARP);
            copy_next();
        }
        threshold_epilogue(pass, sums, thresholds, row, first_column + tile * BLOCK_N + across * WARP_SIDE);
    }
}

} // namespace

void pack_unit_rows(kl_device *device, const kl_pair_operand *rows)
{
    if (rows->packed) fill(device, rows->packed, 0, kl_packed_bytes(rows->count, rows->columns));
    launch(device,
           {"directions", rows->count * rows->columns * kl_dtype_size(rows->dtype), dot_blocks(rows->count),
            DOT_THREADS},
           rows->dtype == KL_FLOAT32 ? prepare_rows<KL_FLOAT32> : prepare_rows<KL_FLOAT64>, *rows);
}

void cosine_filter(kl_device *device, const kl_cosine_filter_pass *pass)
{
    const kl_pair_range &range = pass->range;
    int64_t slabs = kl_divide_up(range.first_row + range.rows, SLAB_ROWS) - range.first_row / SLAB_ROWS;

    /* Each operand is rounded to 11 bits, and each k step's accumulation is truncated (see MMA_ERROR). */
    double margin = 1e-3 + steps_in(range.a) * MMA_ERROR * 0x1p-24;
    launch(device,
           {"screen", (range.rows + range.columns) * range.a.columns * 2,
            slabs * kl_divide_up(range.columns, TILES_A_BLOCK * BLOCK_N), THREADS,
            STAGES * STAGE_WORDS * sizeof(Fragment)},
           filter_kernel, *pass, int(slabs), margin);
}

} // namespace kl
