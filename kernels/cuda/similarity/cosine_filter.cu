/* The screen of kernels/similarity/cosine.h, on float16 tensor cores.
 *
 * Rows are packed as the instruction takes them (see tensor.cuh): a fragment is 16 rows by 16 columns, and 16
 * bytes a lane. The order is [128 rows][step of 16 columns][fragment], so a step of a tile is one straight
 * copy to shared memory, and is read from there without conflicts. */
#include <cuda_pipeline.h>

#include "kernels/cuda/dot.cuh"
#include "kernels/cuda/gemm/mma.cuh"

namespace kl {
namespace {

constexpr int PANEL = 128, PANEL_WORDS = PANEL / 16 * WARP; /* of 16 bytes, in a step */
constexpr int TILE_ROWS = PANEL, TILE_COLUMNS = 2 * PANEL, WARP_SIDE = 64, FRAGMENTS = WARP_SIDE / 16;
constexpr int THREADS = 256, STAGES = 4, TILES_A_BLOCK = 8;
constexpr int STAGE_WORDS = 3 * PANEL_WORDS;
static_assert(THREADS == PANEL_WORDS && TILE_COLUMNS == KL_PACKED_ROWS && STEP_COLUMNS == KL_STRANDS);

/* A unit row's length when packed, which keeps its small elements clear of float16's subnormals. */
constexpr double UNIT = 1024;

struct alignas(16) Fragment {
    uint32_t upper[2], lower[2];
};

__host__ __device__ inline int steps_in(const kl_directions &rows)
{
    return int(kl_divide_up(rows.columns, STEP_COLUMNS));
}

template <kl_dtype DTYPE>
__global__ void prepare_rows(kl_directions rows)
{
    int64_t row = grid_thread() / KL_STRANDS;
    if (row >= rows.count) return;
    const void *data = kl_direction(&rows, row);
    double scale = 1;
    if (DTYPE == KL_FLOAT64) {
        double largest = 0;
        for (int64_t j = strand(); j < rows.columns; j += KL_STRANDS)
            largest = fmax(largest, fabs(kl_scaled(DTYPE, data, j, 1)));
        scale = kl_scale_for(across_strands(largest, [](double x, double y) { return fmax(x, y); }));
    }
    double length = sqrt(strands_dot<DTYPE>(data, scale, data, scale, rows.columns));
    if (strand() == 0) rows.lengths[row] = {scale, length};
    if (!rows.packed || !(length > 0) || isinf(length)) return;

    int64_t word =
        row / PANEL * steps_in(rows) * PANEL_WORDS + row % PANEL / 16 * WARP + row % 8 * 4 + strand() / 4;
    __half *packed = static_cast<__half *>(rows.packed) + word * 8 + row % 16 / 8 * 4 + strand() % 4;
    for (int64_t j = strand(); j < rows.columns; j += KL_STRANDS, packed += PANEL_WORDS * 8)
        *packed = __double2half(kl_scaled(DTYPE, data, j, scale) * (UNIT / length));
}

/* One lane's part of a warp's 64 by 64 products: [16 rows][8 columns][as tensor.cuh has them]. */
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
            multiply_add(sums[i][2 * j], operand_of(down.upper, down.lower), across[j].upper);
            multiply_add(sums[i][2 * j + 1], operand_of(down.upper, down.lower), across[j].lower);
        }
    }
}

__device__ __noinline__ void put_marks(const kl_screen_pass &pass, int64_t row, int64_t column,
                                       uint32_t marks)
{
    const kl_window &window = pass.window;
    marks &= kl_window_mask(&window, row, column);
    if (!marks) return;
    int64_t place = row - window.first_row;
    atomicOr(&pass.marks[place * kl_mark_words(window.columns) + (column - window.first_column) / 32], marks);
    atomicAdd(&pass.counts[place], __popc(marks));
}

/* Nearly every word of marks is empty, so only the others are written. */
__device__ inline void mark(const kl_screen_pass &pass, const Sums &sums, const float (&bars)[2 * FRAGMENTS],
                            int64_t row, int64_t column)
{
#pragma unroll
    for (int i = 0; i < 2 * FRAGMENTS; i++) {
#pragma unroll
        for (int word = 0; word < WARP_SIDE / 32; word++) {
            uint32_t marks = 0;
#pragma unroll
            for (int j = 0; j < 8; j++)
                if (sums[i / 2][4 * word + j / 2][i % 2 * 2 + j % 2] >= bars[i])
                    marks |= 1U << (j / 2 * 8 + j % 2);
            if (marks) put_marks(pass, row + 8 * i, column + 32 * word, marks << lane() % 4 * 2);
        }
    }
}

/* A block takes one panel of rows across several tiles of columns, so that its copies stay STAGES - 1 steps
 * ahead from one tile into the next. Neighbouring blocks take the same columns, and find them in the cache.
 */
__global__ void __launch_bounds__(THREADS)
    screen_tiles(const __grid_constant__ kl_screen_pass pass, int panels, double margin)
{
    extern __shared__ Fragment stages[];
    const kl_window &window = pass.window;
    int64_t panel = window.first_row / PANEL + blockIdx.x % panels;
    int64_t first_column = window.first_column + int64_t{blockIdx.x} / panels * TILES_A_BLOCK * TILE_COLUMNS;
    int64_t end = window.first_column + window.columns;
    if (window.below_diagonal) end = KL_MIN(end, (panel + 1) * PANEL);
    if (first_column >= end) return;
    int tiles = int(KL_MIN(kl_divide_up(end - first_column, TILE_COLUMNS), TILES_A_BLOCK));
    int steps = steps_in(window.a), warp = int(threadIdx.x) / WARP, down = warp % 2, across = warp / 2;

    const Fragment *rows =
        static_cast<const Fragment *>(window.a.packed) + panel * steps * PANEL_WORDS + threadIdx.x;
    const Fragment *columns = static_cast<const Fragment *>(window.b.packed) +
                              first_column / PANEL * steps * PANEL_WORDS + threadIdx.x;
    int copied = 0, copy_step = 0;
    auto copy_next = [&] {
        if (copied < tiles * steps) {
            Fragment *to = stages + copied++ % STAGES * STAGE_WORDS + threadIdx.x;
            __pipeline_memcpy_async(to, rows + copy_step * PANEL_WORDS, sizeof *to);
            __pipeline_memcpy_async(to + PANEL_WORDS, columns + copy_step * PANEL_WORDS, sizeof *to);
            __pipeline_memcpy_async(to + 2 * PANEL_WORDS, columns + (steps + copy_step) * PANEL_WORDS,
                                    sizeof *to);
            if (++copy_step == steps) {
                copy_step = 0;
                columns += 2 * steps * PANEL_WORDS;
            }
        }
        __pipeline_commit();
    };
    for (int stage = 0; stage < STAGES - 1; stage++) copy_next();

    int64_t row = panel * TILE_ROWS + down * WARP_SIDE + lane() / 4;
    float bars[2 * FRAGMENTS];
#pragma unroll
    for (int i = 0; i < 2 * FRAGMENTS; i++)
        bars[i] = __double2float_rd((kl_bar_of(&pass, row + 8 * i) - margin) * UNIT * UNIT);

    for (int tile = 0, done = 0; tile < tiles; tile++) {
        Sums sums = {};
        for (int step = 0; step < steps; step++, done++) {
            __pipeline_wait_prior(STAGES - 2);
            __syncthreads();
            const Fragment *stage = stages + done % STAGES * STAGE_WORDS + lane();
            multiply_step(sums, stage + down * FRAGMENTS * WARP,
                          stage + PANEL_WORDS + across * FRAGMENTS * WARP);
            copy_next();
        }
        mark(pass, sums, bars, row, first_column + tile * TILE_COLUMNS + across * WARP_SIDE);
    }
}

} // namespace

void directions(kl_device *device, const kl_directions *rows)
{
    if (rows->packed) fill(device, rows->packed, 0, kl_packed_bytes(rows->count, rows->columns));
    launch(device,
           {"directions", rows->count * rows->columns * kl_dtype_size(rows->dtype), dot_blocks(rows->count),
            DOT_THREADS},
           rows->dtype == KL_FLOAT32 ? prepare_rows<KL_FLOAT32> : prepare_rows<KL_FLOAT64>, *rows);
}

void screen(kl_device *device, const kl_screen_pass *pass)
{
    const kl_window &window = pass->window;
    int64_t panels = kl_divide_up(window.first_row + window.rows, PANEL) - window.first_row / PANEL;

    /* Each operand is rounded to 11 bits, and each step's sum is cut short as tensor.cuh says. */
    double margin = 1e-3 + steps_in(window.a) * STEP_ERROR * 0x1p-24;
    launch(device,
           {"screen", (window.rows + window.columns) * window.a.columns * 2,
            panels * kl_divide_up(window.columns, TILES_A_BLOCK * TILE_COLUMNS), THREADS,
            STAGES * STAGE_WORDS * sizeof(Fragment)},
           screen_tiles, *pass, int(panels), margin);
}

} // namespace kl
