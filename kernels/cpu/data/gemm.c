/* The float64 GEMMs of PCA: the Gram matrix, and rows times a matrix.
 *
 * Both pack an operand into panels of PANEL columns, as in Goto and van de Geijn (2008), and share a
 * micro-kernel that keeps TILE_ROWS x PANEL sums in registers. Each sum is one chain of fma. */
#include "kernels/cpu/data/rows.h"
#include "kernels/cpu/simd.h"

enum {
    VECTORS = 3,
    PANEL = VECTORS * DOUBLE_LANES,
    TILE_ROWS = DOUBLE_LANES == 2 ? 3 : DOUBLE_LANES, /* which divides PANEL */
    DEPTH = 1536 / PANEL,                             /* two panels so deep fit the first cache */
    GROUP = 240,                                      /* columns that a task packs; a multiple of PANEL */
    HELD = 96, /* columns of a band that stay in the second cache, likewise */
    CHUNK = 96 /* rows that a task of `multiply` takes */
};

/* Continues sums[i][j] with a[i * row_step + k * depth_step] * b[k][j], for each k below `depth`, and for the
 * first `vectors` of the panel, which should be a constant. */
KL_INLINE void micro_kernel(int vectors, const double *a, int64_t row_step, int64_t depth_step,
                            const double *b, int64_t depth, double *sums, int64_t pitch)
{
    doubles tile[TILE_ROWS][VECTORS];
    UNROLLED for (int i = 0; i < TILE_ROWS; i++) UNROLLED for (int v = 0; v < vectors; v++) tile[i][v] =
        ((const doubles *)(sums + i * pitch))[v];
    for (int64_t k = 0; k < depth; k++) {
        const doubles *line = (const doubles *)(b + k * PANEL);
        UNROLLED for (int i = 0; i < TILE_ROWS; i++)
        {
            const doubles factor = all_doubles(a[i * row_step + k * depth_step]);
            UNROLLED for (int v = 0; v < vectors; v++) tile[i][v] = fused(factor, line[v], tile[i][v]);
        }
    }
    UNROLLED for (int i = 0; i < TILE_ROWS; i++)
        UNROLLED for (int v = 0; v < vectors; v++)((doubles *)(sums + i * pitch))[v] = tile[i][v];
}

/* The padding keeps one row of successive panels from falling in the same cache set. */
typedef double band_panels[GROUP / PANEL][KL_GRAM_BAND + 2][PANEL];

typedef struct {
    band_panels left, right;
    int64_t sums[GROUP][GROUP];
} gram_scratch;

static void pack_band(kl_block band, const kl_column_scale *scales, int64_t first_column, band_panels to)
{
    const int64_t width = KL_MIN(GROUP, band.columns - first_column);
    strip_scales by;
    double x[GROUP] = {0};
    load_scales(scales, band.columns, first_column, width, &by);
    for (int64_t k = 0; k < band.rows; k++) {
        load_reals(band.data, band.dtype, k * band.columns + first_column, width, x);
        for (int64_t j = 0; j < width; j++) x[j] = kl_centred_or_zero(x[j], scale_at(&by, j));
        for (int64_t j = 0; j < width; j += PANEL) memcpy(to[j / PANEL][k], x + j, sizeof **to);
    }
}

/* Adds the products of two panels of a band to sums whose rows are GROUP apart. */
static void add_panels(const double *first, const double *second, int64_t rows, int64_t *to)
{
    __attribute__((aligned(VECTOR_BYTES))) double sums[PANEL * PANEL] = {0};
    for (int64_t k = 0; k < rows; k += DEPTH)
        for (int64_t i = 0; i < PANEL; i += TILE_ROWS)
            micro_kernel(VECTORS, first + k * PANEL + i, 1, PANEL, second + k * PANEL,
                         KL_MIN(DEPTH, rows - k), sums + i * PANEL, PANEL);
    for (int i = 0; i < PANEL; i++)
        for (int j = 0; j < PANEL; j++) to[i * GROUP + j] += kl_gram_integer(sums[i * PANEL + j]);
}

/* Adds one band's products of two groups of columns, which start at `top` and `left`, to the task's sums. */
static void add_band(kl_block band, const kl_column_scale *scales, int64_t top, int64_t left,
                     gram_scratch *own)
{
    const bool is_diagonal = left == top;
    const int64_t height = KL_MIN(GROUP, band.columns - top), width = KL_MIN(GROUP, band.columns - left);
    pack_band(band, scales, top, own->left);
    if (!is_diagonal) pack_band(band, scales, left, own->right);
    for (int64_t held = 0; held < height; held += HELD)
        for (int64_t b = 0; b < width; b += PANEL)
            for (int64_t a = held; a < KL_MIN(held + HELD, height) && !(is_diagonal && a > b); a += PANEL)
                add_panels(*own->left[a / PANEL], *(is_diagonal ? own->left : own->right)[b / PANEL],
                           band.rows, (int64_t *)own->sums + a * GROUP + b);
}

/* A task is a pair of groups of columns, over one slice of the bands. */
void VARIANT(gram)(kl_device *device, kl_block block, const kl_gram_pass *pass)
{
    const double start = kl_now_ms();
    const int threads = kl_cpu_threads(device, block.rows * block.columns);
    const int64_t size = block.columns, groups = kl_divide_up(size, GROUP),
                  slices = groups * groups >= 8 * (int64_t)threads ? 1 : threads;
    gram_scratch *scratch = kl_cpu_unset_scratch(device, threads * (int64_t)sizeof *scratch);
    if (!scratch) return;
#pragma omp parallel for num_threads(threads) schedule(dynamic)
    for (int64_t task = 0; task < groups * groups * slices; task++) {
        const int64_t top = task / slices / groups * GROUP, left = task / slices % groups * GROUP;
        if (left < top) continue;
        gram_scratch *own = scratch + omp_get_thread_num();
        memset(own->sums, 0, (size_t)kl_round_up(KL_MIN(GROUP, size - top), PANEL) * sizeof *own->sums);
        for (int64_t row = task % slices * KL_GRAM_BAND; row < block.rows; row += slices * KL_GRAM_BAND)
            add_band((kl_block){(const char *)block.data + row * size * kl_dtype_size(block.dtype),
                                block.dtype, KL_MIN(KL_GRAM_BAND, block.rows - row), size, 0},
                     pass->scales, top, left, own);
#pragma omp critical(kl_gram)
        for (int64_t a = top; a < KL_MIN(top + GROUP, size); a++)
            for (int64_t b = KL_MAX(a, left); b < KL_MIN(left + GROUP, size); b++)
                pass->sums[a * size + b] += own->sums[a - top][b - left];
    }
    free(scratch);
    kl_cpu_record(device, "gram", start, block, 1);
}

void VARIANT(covariance)(kl_device *device, const kl_covariance_pass *pass)
{
    const double start = kl_now_ms();
    const int64_t size = pass->size;
#pragma omp parallel for num_threads(kl_cpu_threads(device, size *size))
    for (int64_t top = 0; top < size; top += 8) /* so that reads down a column use whole cache lines */
        for (int64_t b = 0; b < size; b++)
            for (int64_t a = top; a < KL_MIN(top + 8, size); a++)
                pass->matrix[a * size + b] = kl_covariance_entry(pass, a, b);
    kl_cpu_record(device, "covariance", start, (kl_block){NULL, KL_FLOAT64, size, size, 0}, 2);
}

typedef struct {
    double panel[STRIP][PANEL], sums[CHUNK][GROUP], rows[CHUNK][STRIP + 8];
} multiply_scratch;

/* Multiplies a chunk of rows from `top` on by a group of the matrix's columns from `left` on. */
static void multiply_chunk(kl_block block, const kl_multiply_pass *pass, int64_t top, int64_t left,
                           multiply_scratch *own)
{
    const int64_t height = KL_MIN(CHUNK, block.rows - top), width = KL_MIN(GROUP, pass->width - left);
    for (int i = 0; i < CHUNK; i++)
        memset(own->sums[i], 0, (size_t)kl_round_up(width, PANEL) * sizeof(double));
    for (int64_t first = 0; first < block.columns; first += STRIP) {
        const int64_t depth = KL_MIN(STRIP, block.columns - first);
        strip_scales by;
        load_scales(pass->centring.scales, block.columns, first, depth, &by);
        for (int64_t i = 0; i < height; i++) {
            double *x = own->rows[i];
            load_reals(block.data, block.dtype, (top + i) * block.columns + first, depth, x);
            for (int64_t k = 0; k < depth; k++) x[k] = kl_centred(x[k], scale_at(&by, k));
        }
        for (int64_t j = 0; j < width; j += PANEL) {
            const double *from = pass->matrix + first * pass->width + left + j;
            for (int64_t k = 0; k < depth; k++, from += pass->width) {
                if (j + PANEL <= width) memcpy(own->panel[k], from, sizeof *own->panel);
                else memcpy(own->panel[k], from, (size_t)(width - j) * sizeof *from);
            }
            for (int64_t i = 0; i < height; i += TILE_ROWS) {
                const double *rows = (const double *)own->rows + i * (STRIP + 8),
                             *panel = (const double *)own->panel;
                double *sums = (double *)own->sums + i * GROUP + j;
                if (width - j <= DOUBLE_LANES) micro_kernel(1, rows, STRIP + 8, 1, panel, depth, sums, GROUP);
                else micro_kernel(VECTORS, rows, STRIP + 8, 1, panel, depth, sums, GROUP);
            }
        }
    }
    for (int64_t i = 0; i < height; i++)
        for (int64_t j = 0; j < width; j++)
            kl_store_real(pass->to, KL_FLOAT64, (top + i) * pass->width + left + j,
                          own->sums[i][j] / pass->centring.unit);
}

static void multiply_dense(kl_device *device, kl_block block, const kl_multiply_pass *pass)
{
    const int threads = kl_cpu_threads(device, block.rows * block.columns * pass->width / 8);
    const int64_t groups = kl_divide_up(pass->width, GROUP);
    multiply_scratch *scratch = kl_cpu_scratch(device, threads * (int64_t)sizeof *scratch);
    if (!scratch) return;
#pragma omp parallel for num_threads(threads)
    for (int64_t task = 0; task < groups * kl_divide_up(block.rows, CHUNK); task++)
        multiply_chunk(block, pass, task / groups * CHUNK, task % groups * GROUP,
                       scratch + omp_get_thread_num());
    free(scratch);
}

static void multiply_sparse(kl_device *device, kl_entries rows, const kl_multiply_pass pass)
{
#pragma omp parallel for num_threads(kl_cpu_threads(device, rows.count *pass.width))
    for (int64_t row = 0; row < rows.block.rows; row++) {
        double *sums = memset(pass.to + row * pass.width, 0, (size_t)pass.width * sizeof *sums);
        for (int64_t entry = kl_row_start(&rows, row); entry < kl_row_start(&rows, row + 1); entry++) {
            const double t = kl_read_real(rows.block.data, rows.block.dtype, entry) * pass.centring.unit,
                         *line = pass.matrix + rows.indices[entry] * pass.width;
#pragma omp simd
            for (int64_t j = 0; j < pass.width; j++) sums[j] = fma(t, line[j], sums[j]);
        }
        for (int64_t j = 0; j < pass.width; j++)
            sums[j] = (sums[j] - pass.centring.offsets[j]) / pass.centring.unit;
    }
}

void VARIANT(multiply)(kl_device *device, kl_entries rows, const kl_multiply_pass *pass)
{
    const double start = kl_now_ms();
    if (rows.starts) multiply_sparse(device, rows, *pass);
    else multiply_dense(device, rows.block, pass);
    record_entries(device, "project", start, rows, 1);
}
