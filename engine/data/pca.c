/* Principal components, from the eigenvectors of the complete rows' covariance. */
#include <float.h>
#include <stdio.h>

#include "engine/core/memory.h"
#include "engine/core/operand.h"
#include "engine/core/parallel.h"
#include "engine/data/columns.h"
#include "engine/data/eigen.h"

enum { MAX_COLUMNS = 4096, BAND = 256 };

typedef struct {
    kl_job *job;
    const kl_value *array;
    int64_t size, dimensions;
    int32_t *codes; /* [row]: -1 if it has a missing cell */
    double *means, unit;
    double *matrix; /* [size][size]: the covariance, and later the components, one a row */
    kl_value *projected;
} analysis;

static double centred(const analysis *at, int64_t row, int64_t column)
{
    return (kl_real_at(at->array, row * at->size + column) - at->means[column]) * at->unit;
}

/* Each entry is summed in the rows' order, whichever thread has it. */
static void find_covariance(analysis *at, double *band)
{
    int64_t size = at->size, rows = kl_rows(at->array);
    for (int64_t first = 0; first < rows && kl_advance(at->job, (double)first / (double)rows) == KL_OK;
         first += BAND) {
        int64_t count = KL_MIN(BAND, rows - first);
        for (int64_t i = 0; i < count * size; i++)
            band[i] = at->codes[first + i / size] < 0 ? 0 : centred(at, first + i / size, i % size);
#pragma omp parallel for num_threads(at->job->threads) schedule(dynamic, 4) if (size > 24)
        for (int64_t a = 0; a < size; a++)
            for (int64_t i = 0; i < count; i++)
                for (int64_t b = 0; b <= a; b++)
                    at->matrix[a * size + b] += band[i * size + a] * band[i * size + b];
    }
    for (int64_t a = 0; a < size; a++)
        for (int64_t b = 0; b < a; b++) at->matrix[b * size + a] = at->matrix[a * size + b];
}

/* Moves the leading eigenvectors into `matrix`, each with its largest entry positive, as scikit-learn has
 * them. */
static void take_leading(analysis *at, kl_eigensystem eigen, double *shares)
{
    for (int64_t c = 0; c < at->dimensions; c++) {
        int64_t best = 0, largest = 0;
        for (int64_t i = 0; i < at->size; i++) best = eigen.values[i] > eigen.values[best] ? i : best;
        const double *vector = eigen.vectors + best * at->size;
        for (int64_t j = 0; j < at->size; j++)
            largest = fabs(vector[j]) > fabs(vector[largest]) ? j : largest;
        for (int64_t j = 0; j < at->size; j++)
            at->matrix[c * at->size + j] = vector[largest] < 0 ? -vector[j] : vector[j];
        shares[c] = eigen.trace > 0 ? fmax(eigen.values[best], 0) / eigen.trace : 0;
        eigen.values[best] = -(double)INFINITY;
    }
}

static void project(void *state, int64_t first, int64_t end)
{
    const analysis *at = state;
    for (int64_t i = first * at->dimensions; i < end * at->dimensions; i++) {
        double sum = 0;
        for (int64_t j = 0; j < at->size; j++)
            sum += centred(at, i / at->dimensions, j) * at->matrix[i % at->dimensions * at->size + j];
        ((double *)at->projected->data)[i] = sum / at->unit;
    }
}

static void centre(analysis *at)
{
    for (int64_t i = 0, count = kl_elements(at->array); i < count; i++)
        if (isnan(kl_real_at(at->array, i))) at->codes[i / at->size] = -1;
    const kl_value codes = {.dtype = KL_INT32, .ndim = 1, .shape = {kl_rows(at->array)}, .data = at->codes};
    kl_moments *moments = kl_moments_of(at->job, at->array, &codes, 1);
    double widest = DBL_MIN;
    for (int64_t j = 0; moments && j < at->size; j++) {
        at->means[j] = (double)moments[j].mean;
        widest = fmax(widest, moments[j].high / 2 - moments[j].low / 2);
    }
    at->unit = ldexp(1, -ilogb(widest));
    if (moments && moments->count < 2)
        kl_fail(at->job, KL_INVALID, "pca needs two rows with nothing missing, and there are %ld",
                moments->count);
    kl_free(moments);
}

static kl_texts *component_names(kl_job *job, int64_t count)
{
    kl_texts *names = kl_texts_new(job);
    for (int64_t c = 0; job->status == KL_OK && c < count; c++) {
        char name[24];
        kl_texts_add(job, names, name, snprintf(name, sizeof name, "pc%ld", c + 1));
    }
    return names;
}

kl_status kl_pca(kl_job *job, kl_value *value, int64_t dimensions, kl_value **out, kl_value **explained)
{
    const kl_value *array = kl_as_numbers(job, value);
    if (!array || kl_refuse_infinity(job, array, kl_columns(array)) != KL_OK) return job->status;
    int64_t size = kl_columns(array), rows = kl_rows(array);
    if (dimensions > size)
        return kl_fail(job, KL_INVALID, "dims=%ld is more than the %ld columns", dimensions, size);
    if (size > MAX_COLUMNS)
        return kl_fail(job, KL_INVALID,
                       "pca takes up to %d columns, and this has %ld. Choose some with select", MAX_COLUMNS,
                       size);

    kl_arena arena = {.job = job};
    analysis at = {.job = job,
                   .array = array,
                   .size = size,
                   .dimensions = dimensions,
                   .codes = kl_arena_alloc(&arena, rows, sizeof(int32_t)),
                   .means = kl_arena_alloc(&arena, size, sizeof(double)),
                   .matrix = kl_arena_alloc(&arena, size * size, sizeof(double)),
                   .projected = kl_matrix(job, KL_FLOAT64, rows, dimensions)};
    double *band = kl_arena_alloc(&arena, BAND * size, sizeof *band);
    kl_value *shares = kl_vector(job, KL_FLOAT64, dimensions);
    kl_begin_step(job, 0.8);
    if (job->status == KL_OK) centre(&at);
    if (job->status == KL_OK) find_covariance(&at, band);
    kl_eigensystem eigen = kl_solve_symmetric(&arena, at.matrix, size);
    if (job->status == KL_OK) {
        take_leading(&at, eigen, shares->data);
        kl_begin_step(job, 1);
        kl_in_parallel(job, rows, 4 * size * dimensions, project, &at);
        at.projected->row_names = kl_texts_retain(array->row_names);
        at.projected->column_names = component_names(job, dimensions);
    }
    kl_arena_free(&arena);
    kl_deliver(job, shares, explained);
    return kl_deliver(job, at.projected, out);
}
