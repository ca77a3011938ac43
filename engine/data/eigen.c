#include "engine/data/eigen.h"

#include <float.h>

#include "kernels/similarity/cosine.h"

typedef struct {
    kl_job *job;
    int64_t size;
    double *matrix, *vectors;
    double *values, *beside; /* the diagonal, and the one beside it */
} solver;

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
static void reduce(solver *at, double *normal, double *work)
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
static void qr_step(solver *at, int64_t low, int64_t high)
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

static void diagonalise(solver *at, double trace)
{
    for (int64_t high = at->size - 1; high > 0 && kl_check(at->job) == KL_OK;) {
        int64_t low = high;
        while (low > 0 && fabs(at->beside[low - 1]) > DBL_EPSILON * trace) low--;
        if (low == high) at->beside[--high] = 0;
        else qr_step(at, low, high);
    }
}

kl_eigensystem kl_solve_symmetric(kl_arena *arena, double *matrix, int64_t size)
{
    solver at = {.job = arena->job,
                 .size = size,
                 .matrix = matrix,
                 .vectors = kl_arena_alloc(arena, size * size, sizeof(double)),
                 .values = kl_arena_alloc(arena, size, sizeof(double)),
                 .beside = kl_arena_alloc(arena, size, sizeof(double))};
    double *work = kl_arena_alloc(arena, 2 * size, sizeof *work), trace = 0;
    if (at.job->status != KL_OK) return (kl_eigensystem){0};
    for (int64_t j = 0; j < size; j++) trace += matrix[j * size + j];
    reduce(&at, work, work + size);
    diagonalise(&at, trace);
    return (kl_eigensystem){at.values, at.vectors, trace};
}
