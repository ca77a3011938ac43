/* Dense rows of moderate width are read once, to form the matrix. Wide or sparse ones are read for each
 * product, and the matrix is never formed. The choice rests on the shape alone, so the bits do not depend on
 * the machine. */
#include "engine/data/covariance.h"

#include <float.h>

#include "engine/core/computed.h"

enum { ALWAYS_FORMED_COLUMNS = 256, MAX_FORMED_COLUMNS = 4096, PRODUCT_WORK = 8 };

/* The power of two under which a column's squared deviations sum to between 1/4 and 1. It is 0 for a
 * constant. */
static double unit_of(kl_moments moments)
{
    if (moments.squares == 0) return 0;
    int exponent;
    frexp(sqrt(moments.squares), &exponent);
    return ldexp(1, KL_MIN(ilogb(moments.unit) - exponent, 1000));
}

kl_centred_rows kl_centre_rows(kl_arena *arena, kl_value *array, const kl_moments *moments)
{
    kl_centred_rows rows = {array, kl_columns(array), moments, KL_INFINITY,
                            kl_arena_alloc(arena, kl_columns(array), sizeof(kl_column_scale))};
    for (int64_t j = 0; rows.scales && j < rows.columns; j++)
        if (moments[j].squares > 0) rows.unit = fmin(rows.unit, unit_of(moments[j]));
    if (isinf(rows.unit)) rows.unit = 1;
    for (int64_t j = 0; rows.scales && j < rows.columns; j++)
        rows.scales[j] = kl_centring_scale(moments[j], rows.unit);
    return rows;
}

static double scaled_squares(const kl_centred_rows *rows, int64_t column)
{
    return ldexp(rows->moments[column].squares, 2 * (ilogb(rows->unit) - ilogb(rows->moments[column].unit)));
}

/* Adds up integers that are on each rank's device. */
static void allreduce_on_device(kl_job *job, int64_t *sums, int64_t count)
{
    if (kl_ranks(job) == 1) return;
    kl_arena arena = {.job = job};
    const kl_mirror both = {job->device->is_gpu ? kl_arena_alloc(&arena, count, 8) : sums, sums, 8 * count};
    kl_download(job, both);
    kl_allreduce_sum(job, both.host, count);
    kl_upload(job, both);
    kl_arena_free(&arena);
}

typedef struct {
    kl_job *job;
    kl_block matrix;
} formed_matrix;

static void apply_formed(void *state, const double *vector, double *to)
{
    const formed_matrix *own = state;
    own->job->device->backend->matrix_vector(own->job->device, own->matrix, vector, to);
}

/* Each column is summed in a unit of its own, so that a small one keeps all its bits beside a large one. A
 * band falls to the rank that has its first row. */
static void form_matrix(kl_job *job, const kl_centred_rows *rows, double *matrix)
{
    kl_arena arena = {.job = job};
    const int64_t size = rows->columns, count = kl_rows(rows->array);
    kl_column_scale *scales = kl_arena_alloc(&arena, size, sizeof *scales);
    double *weights = kl_arena_alloc(&arena, size, sizeof *weights);
    for (int64_t j = 0; weights && j < size; j++) {
        const double unit = unit_of(rows->moments[j]);
        scales[j] = kl_centring_scale(rows->moments[j], unit);
        weights[j] = unit > 0 ? rows->unit / unit / sqrt(KL_GRAM_GAIN) : 0;
    }
    const kl_gram_pass pass = {kl_uploaded(&arena, scales, size * (int64_t)sizeof *scales),
                               kl_device_alloc(&arena, size * size, sizeof(int64_t))};
    kl_fill(job, (kl_mirror){NULL, pass.sums, 8 * size * size}, 0);

    const kl_row_reader reader = kl_row_reader_open(&arena, rows->array, size, KL_AS_DENSE);
    const kl_part own = kl_own_part(job, count), bands = {kl_round_up(own.first, KL_GRAM_BAND),
                                                          KL_MIN(kl_round_up(own.end, KL_GRAM_BAND), count)};
    kl_row_cursor at = kl_rows_of(&reader, bands, (double)size / 8);
    for (at.multiple = KL_GRAM_BAND; kl_next_rows(&at);)
        job->device->backend->gram(job->device, at.rows.block, &pass);
    allreduce_on_device(job, pass.sums, size * size);

    const kl_covariance_pass finish = {pass.sums, kl_uploaded(&arena, weights, 8 * size), size, matrix};
    if (job->status == KL_OK) job->device->backend->covariance(job->device, &finish);
    kl_arena_free(&arena);
}

typedef struct {
    kl_row_reader reader;
    kl_part own;
    kl_block means; /* of sparse rows, as one row on the device */
    kl_normal_pass pass;
} implicit_matrix;

static void apply_implicit(void *state, const double *vector, double *to)
{
    implicit_matrix *own = state;
    kl_job *job = own->reader.job;
    kl_device *device = job->device;
    const int64_t size = own->reader.columns;
    own->pass.vector = vector;
    if (own->means.data)
        device->backend->matrix_vector(device, own->means, vector, (double *)own->pass.centring.offsets);
    kl_fill(job, (kl_mirror){NULL, own->pass.sums, 8 * size}, 0);
    for (kl_row_cursor at = kl_rows_of(&own->reader, own->own, PRODUCT_WORK); kl_next_rows(&at);)
        device->backend->normal_product(device, at.rows, &own->pass);
    allreduce_on_device(job, own->pass.sums, size);
    if (job->status == KL_OK)
        device->backend->convert(device, (kl_block){own->pass.sums, KL_INT64, 1, size, 0}, to, KL_FLOAT64);
}

/* No entry of a product with a unit vector exceeds the root of the trace, which sets the gain. */
static implicit_matrix *open_implicit(kl_arena *arena, const kl_centred_rows *rows, double trace)
{
    const int64_t size = rows->columns;
    implicit_matrix *own = kl_arena_alloc(arena, 1, sizeof *own);
    double *means = kl_arena_alloc(arena, size, sizeof *means);
    if (!means) return NULL;
    for (int64_t j = 0; j < size; j++) means[j] = kl_scaled_mean(rows, j);
    *own = (implicit_matrix){
        kl_row_reader_open(arena, rows->array, size, KL_AS_STORED),
        kl_own_part(arena->job, kl_rows(rows->array)),
        {kl_sparse_of(rows->array) ? kl_uploaded(arena, means, 8 * size) : NULL, KL_FLOAT64, 1, size, 0},
        {{kl_uploaded(arena, rows->scales, size * (int64_t)sizeof *rows->scales), rows->unit,
          kl_device_alloc(arena, 1, 8)},
         .gain = ldexp(1, 59 - ilogb(sqrt(trace) + 1)),
         .sums = kl_device_alloc(arena, size, sizeof(int64_t))}};
    return own;
}

kl_symmetric_operator kl_scatter_operator(kl_arena *arena, const kl_centred_rows *rows, double *trace)
{
    kl_job *job = arena->job;
    if (job->status != KL_OK) return (kl_symmetric_operator){0};
    const int64_t size = rows->columns;
    double least = 1;
    *trace = 0;
    for (int64_t j = 0; j < size; j++) {
        *trace += scaled_squares(rows, j);
        if (rows->moments[j].squares > 0) least = fmin(least, scaled_squares(rows, j));
    }
    const bool is_formed = !kl_sparse_of(rows->array) && size <= MAX_FORMED_COLUMNS &&
                           size <= KL_MAX(ALWAYS_FORMED_COLUMNS, 2 * kl_rows(rows->array));
    if (is_formed) {
        formed_matrix *own = kl_arena_alloc(arena, 1, sizeof *own);
        double *matrix = kl_device_alloc(arena, size * size, sizeof *matrix);
        if (!matrix) return (kl_symmetric_operator){0};
        *own = (formed_matrix){job, {matrix, KL_FLOAT64, size, size, 0}};
        form_matrix(job, rows, matrix);
        /* An entry's error follows its own two columns, so the least of them sets what can be resolved. */
        return (kl_symmetric_operator){size, apply_formed, own, (double)(size * size),
                                       DBL_EPSILON * *trace * fmax(least, DBL_EPSILON)};
    }
    implicit_matrix *own = open_implicit(arena, rows, *trace);
    if (!own) return (kl_symmetric_operator){0};
    *trace *= own->pass.gain;
    return (kl_symmetric_operator){size, apply_implicit, own,
                                   PRODUCT_WORK * (double)kl_stored_entries(rows->array),
                                   DBL_EPSILON * *trace};
}
