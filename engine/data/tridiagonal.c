#include "engine/data/tridiagonal.h"

#include <float.h>
#include <stdlib.h>

/* Acts on rows `row` and `row` + 1. */
struct kl_rotation {
    double cosine, sine;
    int64_t row;
};

typedef struct {
    double *diagonal, *beside;
    double *last; /* the last column of the rotations' product */
    struct kl_rotation *rotations;
    int64_t rotation_count;
} solver;

/* One QR step on rows low..high, in which each rotation chases the last one's bulge down. The entries are at
 * most 1, so their squares cannot overflow. */
static void qr_step(solver *at, int64_t low, int64_t high)
{
    double *d = at->diagonal, *e = at->beside, *z = at->last;
    const double half = (d[high - 1] - d[high]) / 2, corner = e[high - 1] * e[high - 1];
    double x = d[low] - d[high] + corner / (half + copysign(sqrt(half * half + corner), half)),
           bulge = e[low];
    for (int64_t i = low; i < high; i++) {
        const double length = sqrt(x * x + bulge * bulge), c = length > 1e-150 ? x / length : 1,
                     s = length > 1e-150 ? bulge / length : 0;
        const double upper = d[i], lower = d[i + 1], between = e[i], above = z[i];
        if (i > low) e[i - 1] = length;
        d[i] = c * c * upper + 2 * c * s * between + s * s * lower;
        d[i + 1] = s * s * upper - 2 * c * s * between + c * c * lower;
        x = e[i] = c * s * (lower - upper) + (c * c - s * s) * between;
        bulge = s * e[i + 1];
        e[i + 1] *= c;
        z[i] = c * above + s * z[i + 1];
        z[i + 1] = c * z[i + 1] - s * above;
        at->rotations[at->rotation_count++] = (struct kl_rotation){c, s, i};
    }
}

static void diagonalise(kl_job *job, solver *at, kl_buffer *log, int64_t size)
{
    enum { MAX_STEPS_A_ROW = 30 }; /* two are usual */
    for (int64_t high = size - 1, steps = 0; high > 0 && kl_check(job) == KL_OK;) {
        int64_t low = high;
        while (low > 0 && fabs(at->beside[low - 1]) > DBL_EPSILON / 2) low--;
        if (low == high) {
            at->beside[--high] = 0;
        } else if (++steps > MAX_STEPS_A_ROW * size) {
            kl_fail(job, KL_INVALID, "the QR algorithm did not converge on %ld eigenvalues", size);
        } else if (kl_grow(job, &log->data, KL_MAX(size * size, at->rotation_count + size),
                           sizeof *at->rotations)) {
            at->rotations = (struct kl_rotation *)log->data;
            qr_step(at, low, high);
        }
    }
}

static int falling(const void *a, const void *b)
{
    const kl_eigenvalue *x = a, *y = b;
    return x->value != y->value ? (x->value < y->value ? 1 : -1)
                                : (x->place > y->place) - (x->place < y->place);
}

kl_spectrum kl_solve_tridiagonal(kl_arena *arena, const double (*entries)[2], int64_t size)
{
    solver at = {kl_arena_alloc(arena, size, sizeof(double)), kl_arena_alloc(arena, size, sizeof(double)),
                 .last = kl_arena_alloc(arena, size, sizeof(double))};
    kl_eigenvalue *values = kl_arena_alloc(arena, size, sizeof *values);
    kl_buffer *log = kl_arena_buffer(arena);
    if (arena->job->status != KL_OK) return (kl_spectrum){0};

    double largest = 0;
    int exponent;
    for (int64_t i = 0; i < 2 * size - 1; i++) largest = fmax(largest, fabs(entries[i / 2][i % 2]));
    frexp(largest, &exponent);
    for (int64_t i = 0; i < 2 * size - 1; i++)
        (i % 2 ? at.beside : at.diagonal)[i / 2] = ldexp(entries[i / 2][i % 2], -exponent);
    at.last[size - 1] = 1;
    diagonalise(arena->job, &at, log, size);
    for (int64_t i = 0; i < size; i++)
        values[i] = (kl_eigenvalue){ldexp(at.diagonal[i], exponent), at.last[i], i};
    qsort(values, (size_t)size, sizeof *values, falling);
    return (kl_spectrum){size, at.rotation_count, values, at.rotations};
}

/* Each vector starts as a row of the identity, and takes the rotations from the last to the first. A thread
 * keeps several side by side, so that the loop vectorises. */
double *kl_leading_vectors(kl_arena *arena, const kl_spectrum *spectrum, int64_t count)
{
    enum { WIDTH = 8 };
    const int64_t size = spectrum->size;
    double(*strips)[WIDTH] = kl_arena_alloc(arena, kl_divide_up(count, WIDTH) * size, sizeof *strips),
    *vectors = kl_arena_alloc(arena, count * size, sizeof *vectors);
    if (!vectors) return NULL;
#pragma omp parallel for num_threads(arena->job->threads) if (count > WIDTH)
    for (int64_t first = 0; first < count; first += WIDTH) {
        double(*rows)[WIDTH] = strips + first / WIDTH * size;
        const int64_t width = KL_MIN(WIDTH, count - first);
        for (int64_t j = 0; j < width; j++) rows[spectrum->values[first + j].place][j] = 1;
        for (int64_t r = kl_cancelled(arena->job) ? 0 : spectrum->rotation_count; r-- > 0;) {
            const struct kl_rotation turn = spectrum->rotations[r];
            for (int j = 0; j < WIDTH; j++) {
                const double upper = rows[turn.row][j], lower = rows[turn.row + 1][j];
                rows[turn.row][j] = turn.cosine * upper - turn.sine * lower;
                rows[turn.row + 1][j] = turn.sine * upper + turn.cosine * lower;
            }
        }
        for (int64_t j = 0; j < width; j++)
            for (int64_t i = 0; i < size; i++) vectors[(first + j) * size + i] = rows[i][j];
    }
    return vectors;
}
