/* The vector passes of the Lanczos iteration. Each is bound by reading its matrix once. */
#include "kernels/cpu/data/rows.h"

static double dot(const double *a, const double *b, int64_t length)
{
    double partials[KL_LANES] = {0};
    FOR_LANES(length, partials[lane] = fma(a[i], b[i], partials[lane]));
    return fold_lanes(partials, length);
}

static void dot_rows(kl_device *device, const double *matrix, int64_t rows, int64_t size,
                     const double *vector, double *to)
{
#pragma omp parallel for num_threads(kl_cpu_threads(device, rows *size))
    for (int64_t row = 0; row < rows; row++) to[row] = dot(matrix + row * size, vector, size);
}

void VARIANT(matrix_vector)(kl_device *device, kl_block matrix, const double *vector, double *to)
{
    const double start = kl_now_ms();
    dot_rows(device, matrix.data, matrix.rows, matrix.columns, vector, to);
    kl_cpu_record(device, "matvec", start, matrix, 1);
}

/* Takes each row, times its weight, off the vector, in the rows' order. */
static void subtract_rows(kl_device *device, const double *matrix, int64_t rows, int64_t size,
                          const double *weights, double *vector)
{
    const int threads = kl_cpu_threads(device, rows * size);
    const int64_t share = KL_MIN(2048, kl_round_up(kl_divide_up(size, threads), 8));
#pragma omp parallel for num_threads(threads)
    for (int64_t first = 0; first < size; first += share)
        for (int64_t row = 0; row < rows; row++) {
            const double weight = -weights[row], *line = matrix + row * size;
            const int64_t end = KL_MIN(first + share, size);
#pragma omp simd
            for (int64_t j = first; j < end; j++) vector[j] = fma(weight, line[j], vector[j]);
        }
}

void VARIANT(orthonormalise)(kl_device *device, const kl_orthonormalise_pass *pass)
{
    const double start = kl_now_ms();
    const int64_t size = pass->size, count = pass->count;
    double *vector = pass->basis + count * size;
    pass->coefficients[0] = 0;
    for (int turn = 0; turn < 2 && count > 0; turn++) {
        const int64_t first = turn ? 0 : pass->first_near;
        dot_rows(device, pass->basis + first * size, count - first, size, vector, pass->scratch);
        subtract_rows(device, pass->basis + first * size, count - first, size, pass->scratch, vector);
        pass->coefficients[0] += pass->scratch[count - first - 1];
    }
    const double length = pass->coefficients[1] =
        kl_length_left(dot(vector, vector, size), dot(pass->scratch, pass->scratch, count));
    for (int64_t j = 0; j < size; j++) vector[j] = length > 0 ? vector[j] / length : 0;
    kl_cpu_record(device, "orthogonalise", start,
                  (kl_block){NULL, KL_FLOAT64, 2 * count - pass->first_near, size, 0}, 2);
}

KL_INLINE void add_sparse_row(kl_dtype dtype, const kl_entries *rows, const kl_normal_pass *pass, int64_t row,
                              int64_t *restrict sums)
{
    const int64_t first = kl_row_start(rows, row), length = kl_row_start(rows, row + 1) - first;
    const void *values = (const char *)rows->block.data + first * kl_dtype_size(dtype);
    const int32_t *indices = rows->indices + first;
    const double unit = pass->centring.unit, *vector = pass->vector;
    double partials[KL_LANES] = {0};
    FOR_LANES(length, partials[lane] =
                          fma(kl_read_real(values, dtype, i) * unit, vector[indices[i]], partials[lane]));
    const double weight = (fold_lanes(partials, length) - *pass->centring.offsets) * pass->gain;

    /* The terms are made in vectors, and then scattered. Meanwhile the next row's entries are prefetched. */
    for (int64_t from = 0, size = kl_dtype_size(dtype); from < length; from += STRIP) {
        const int64_t count = KL_MIN(STRIP, length - from);
        int64_t terms[STRIP];
        for (int64_t i = 0; i < count; i++)
            terms[i] = (int64_t)(kl_read_real(values, dtype, from + i) * unit * weight);
        for (int64_t i = length + from; i < KL_MIN(length + from + count, rows->count - first); i += 16) {
            __builtin_prefetch((const char *)values + i * size);
            __builtin_prefetch(indices + i);
        }
        KL_UNROLLED for (int64_t i = 0; i < count; i++) sums[indices[from + i]] += terms[i];
    }
}

static void add_dense_row(kl_block block, const kl_normal_pass *pass, int64_t row, double *restrict x,
                          int64_t *restrict sums)
{
    load_reals(block.data, block.dtype, row * block.columns, block.columns, x);
    for (int64_t j = 0; j < block.columns; j++) x[j] = kl_centred_or_zero(x[j], pass->centring.scales[j]);
    const double weight = dot(x, pass->vector, block.columns) * pass->gain;
    for (int64_t j = 0; j < block.columns; j++) sums[j] += (int64_t)(x[j] * weight);
}

/* Each thread has sums of its own, and after them room for a dense row. */
void VARIANT(normal_product)(kl_device *device, kl_entries rows, const kl_normal_pass *pass)
{
    const double start = kl_now_ms();
    const int threads = kl_cpu_threads(device, rows.count - device->threads * rows.block.columns);
    const int64_t size = rows.block.columns, pitch = kl_round_up(rows.starts ? size : 2 * size, 8);
    int64_t *sums = kl_cpu_scratch(device, threads * pitch * 8);
    if (!sums) return;
#pragma omp parallel num_threads(threads)
    {
        int64_t *own = sums + omp_get_thread_num() * pitch;
#pragma omp for schedule(guided)
        for (int64_t row = 0; row < rows.block.rows; row++) {
            if (!rows.starts) add_dense_row(rows.block, pass, row, (double *)(own + size), own);
            else if (rows.block.dtype == KL_FLOAT32) add_sparse_row(KL_FLOAT32, &rows, pass, row, own);
            else if (rows.block.dtype == KL_FLOAT64) add_sparse_row(KL_FLOAT64, &rows, pass, row, own);
            else add_sparse_row(rows.block.dtype, &rows, pass, row, own);
        }
#pragma omp for
        for (int64_t j = 0; j < size; j++)
            for (int thread = 0; thread < threads; thread++) pass->sums[j] += sums[thread * pitch + j];
    }
    free(sums);
    record_entries(device, "matvec", start, rows, 1);
}
