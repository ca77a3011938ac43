/* Principal components, from the eigenvectors of the complete rows' covariance. */
#include <float.h>
#include <stdio.h>

#include "engine/core/memory.h"
#include "engine/core/operand.h"
#include "engine/core/parallel.h"
#include "engine/data/columns.h"

enum { MOST_COLUMNS = 4096, BAND = 256 };

typedef struct {
    kl_job *job;
    const kl_value *array;
    int64_t size, dimensions;
    int32_t *codes; /* [row]: -1 if it has a missing cell */
    double *means, unit;
    double *matrix;          /* [size][size]: the covariance, and then spoiled */
    double *vectors;         /* [size][size]: an eigenvector a row */
    double *values, *beside; /* the diagonal, and the one beside it */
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

/* Multiplies rows `from` on of a matrix, from the left, by the reflection in a unit normal. */
static void reflect(double *matrix, int64_t size, int64_t from, const double *normal, double *work)
{
    memset(work, 0, (size_t)size * sizeof *work);
    for (int64_t i = from; i < size; i++)
        for (int64_t j = 0; j < size; j++) work[j] += 2 * normal[i] * matrix[i * size + j];
    for (int64_t i = from; i < size; i++)
        for (int64_t j = 0; j < size; j++) matrix[i * size + j] -= normal[i] * work[j];
}

/* Householder's reduction to three diagonals. */
static void reduce(analysis *at, double *normal, double *work)
{
    int64_t size = at->size;
    double *matrix = at->matrix;
    for (int64_t i = 0; i < size; i++) at->vectors[i * size + i] = 1;
    for (int64_t next = 1; next + 1 < size && kl_check(at->job) == KL_OK; next++) {
        memcpy(normal, matrix + (next - 1) * size, (size_t)size * sizeof *normal);
        if (!kl_make_unit(normal + next, size - next)) continue;
        normal[next] += copysign(1, normal[next]);
        kl_make_unit(normal + next, size - next);
        reflect(matrix, size, next, normal, work);
        reflect(at->vectors, size, next, normal, work);
        for (double *row = matrix + (next - 1) * size; row < matrix + size * size; row += size) {
            double along = 0;
            for (int64_t j = next; j < size; j++) along += 2 * row[j] * normal[j];
            for (int64_t j = next; j < size; j++) row[j] -= along * normal[j];
        }
    }
    for (int64_t i = 0; i < size; i++) {
        at->values[i] = matrix[i * size + i];
        at->beside[i] = i + 1 < size ? matrix[i * size + i + 1] : 0;
    }
}

/* One implicit QR step on rows low..high, with Wilkinson's shift: each rotation chases the last one's bulge
 * down. */
static void qr_step(analysis *at, int64_t low, int64_t high)
{
    double *d = at->values, *e = at->beside, half = (d[high - 1] - d[high]) / 2;
    double x = d[low] - d[high] +
               e[high - 1] * e[high - 1] / (half + copysign(hypot(half, e[high - 1]), half)),
           bulge = e[low];
    for (int64_t i = low; i < high; i++) {
        double length = hypot(x, bulge), c = length > 0 ? x / length : 1, s = length > 0 ? bulge / length : 0;
        double upper = d[i], lower = d[i + 1], between = e[i];
        if (i > low) e[i - 1] = length;
        d[i] = c * c * upper + 2 * c * s * between + s * s * lower;
        d[i + 1] = s * s * upper - 2 * c * s * between + c * c * lower;
        x = e[i] = c * s * (lower - upper) + (c * c - s * s) * between;
        bulge = s * e[i + 1];
        e[i + 1] *= c;
        for (double *a = at->vectors + i * at->size, *b = a + at->size, *end = b; a < end; a++, b++) {
            double first = *a;
            *a = c * first + s * *b;
            *b = c * *b - s * first;
        }
    }
}

static void diagonalise(analysis *at, double trace)
{
    for (int64_t high = at->size - 1; high > 0 && kl_check(at->job) == KL_OK;) {
        int64_t low = high;
        while (low > 0 && fabs(at->beside[low - 1]) > DBL_EPSILON * trace) low--;
        if (low == high) at->beside[--high] = 0;
        else qr_step(at, low, high);
    }
}

/* Moves the leading eigenvectors into `matrix`, each with its largest entry positive, as scikit-learn has
 * them. */
static void take_leading(analysis *at, double trace, double *shares)
{
    for (int64_t c = 0; c < at->dimensions; c++) {
        int64_t best = 0, largest = 0;
        for (int64_t i = 0; i < at->size; i++) best = at->values[i] > at->values[best] ? i : best;
        const double *vector = at->vectors + best * at->size;
        for (int64_t j = 0; j < at->size; j++)
            largest = fabs(vector[j]) > fabs(vector[largest]) ? j : largest;
        for (int64_t j = 0; j < at->size; j++)
            at->matrix[c * at->size + j] = vector[largest] < 0 ? -vector[j] : vector[j];
        shares[c] = trace > 0 ? fmax(at->values[best], 0) / trace : 0;
        at->values[best] = -(double)INFINITY;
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
    const kl_value codes = {.dtype = KL_INT32, .rank = 1, .shape = {kl_rows(at->array)}, .data = at->codes};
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

kl_status kl_pca(kl_job *job, kl_value *value, int64_t dimensions, kl_value **out, kl_value **explained)
{
    const kl_value *array = kl_as_numbers(job, value);
    if (!array || kl_refuse_infinity(job, array, kl_columns(array)) != KL_OK) return job->status;
    int64_t size = kl_columns(array), rows = kl_rows(array);
    if (dimensions > size)
        return kl_fail(job, KL_INVALID, "dims=%ld is more than the %ld columns", dimensions, size);
    if (size > MOST_COLUMNS)
        return kl_fail(job, KL_INVALID,
                       "pca takes up to %d columns, and this has %ld. Choose some with select", MOST_COLUMNS,
                       size);

    kl_arena arena = {.job = job};
    analysis at = {job,
                   array,
                   size,
                   dimensions,
                   kl_take(&arena, rows, sizeof(int32_t)),
                   kl_take(&arena, size, 8),
                   1,
                   kl_take(&arena, size * size, 8),
                   kl_take(&arena, size * size, 8),
                   kl_take(&arena, size, 8),
                   kl_take(&arena, size, 8),
                   kl_matrix(job, KL_FLOAT64, rows, dimensions)};
    double *work = kl_take(&arena, BAND * size, sizeof *work), trace = 0;
    kl_value *shares = kl_vector(job, KL_FLOAT64, dimensions);
    kl_stage(job, 0.8);
    if (job->status == KL_OK) centre(&at);
    if (job->status == KL_OK) {
        find_covariance(&at, work);
        for (int64_t j = 0; j < size; j++) trace += at.matrix[j * size + j];
        reduce(&at, work, work + size);
        diagonalise(&at, trace);
        take_leading(&at, trace, shares->data);
        kl_stage(job, 1);
        kl_in_parallel(job, rows, 4 * size * dimensions, project, &at);
        at.projected->row_names = kl_texts_retain(array->row_names);
        at.projected->column_names = kl_texts_new(job);
    }
    for (int64_t c = 0; job->status == KL_OK && c < dimensions; c++) {
        char name[24];
        kl_texts_add(job, at.projected->column_names, name, snprintf(name, sizeof name, "pc%ld", c + 1));
    }
    kl_arena_free(&arena);
    kl_deliver(job, shares, explained);
    return kl_deliver(job, at.projected, out);
}
