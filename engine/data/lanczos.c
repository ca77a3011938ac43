/* The search goes in rounds. Each runs Lanczos from a random vector, orthogonally to the vectors that are
 * locked, and locks the wanted Ritz pairs once they converge. One round sees a repeated eigenvalue only once,
 * and cannot resolve values far below its greatest, so rounds go on until one finds nothing that is wanted.
 * The steps run on the device, and the host looks in only to test for convergence. */
#include "engine/data/lanczos.h"

#include "engine/core/source.h"
#include "engine/data/tridiagonal.h"
#include "kernels/random.h"

/* A pair has converged when its residual is under this share of its value. */
static const double TOLERANCE = 1e-12;

/* A round leaves values under this share of its greatest to the next. */
static const double RESOLUTION = 1e-6;

/* The Krylov space is invariant when a new vector is shorter than this share of the operator's norm. */
static const double BREAKDOWN = 1e-13;

/* A round shows that nothing is left when its best residual is under this share of the gap to the least value
 * that is wanted. A hidden vector would then have to be so much smaller than usual in the random start. */
static const double CERTAINTY = 1e-4;

enum { FIRST_STEPS = 16, MAX_STEPS = 2500, MAX_BASIS_BYTES = 1 << 30 };

typedef struct {
    kl_job *job;
    const kl_symmetric_operator *matrix;
    int64_t size, wanted;
    int64_t limit; /* on a round's steps */

    /* On the device: the locked vectors, and then the round's. */
    kl_arena basis_arena;
    double *basis, *scratch;
    int64_t room, locked, steps;

    kl_mirror coefficients; /* [limit][2]: the round's tridiagonal matrix */
    kl_buffer *values;      /* of the locked vectors */
    uint64_t draws;
    int64_t all_steps;
    double error;
} search;

static double *vector_at(const search *at, int64_t index)
{
    return at->basis + index * at->size;
}

static void copy_vectors(const search *at, double *to, const double *from, int64_t count)
{
    kl_device *device = at->job->device;
    if (at->job->status == KL_OK && count > 0)
        device->backend->convert(device, (kl_block){from, KL_FLOAT64, count, at->size, 0}, to, KL_FLOAT64);
}

static void make_room(search *at, int64_t vectors)
{
    if (vectors <= at->room || at->job->status != KL_OK) return;
    const int64_t usual = kl_band_length(at->job, (kl_band_cost){0, 8 * at->size, 1}),
                  room = KL_MIN(KL_MAX(vectors + vectors / 2, usual),
                                KL_MIN(at->locked + at->limit, at->size) + 1);
    kl_arena arena = {.job = at->job};
    double *basis = kl_device_alloc(&arena, room * at->size, sizeof *basis);
    copy_vectors(at, basis, at->basis, KL_MIN(at->room, at->locked + at->steps + 1));
    kl_arena_free(&at->basis_arena);
    at->scratch = kl_device_alloc(&arena, room + 1, sizeof *at->scratch);
    at->basis_arena = arena;
    at->basis = basis;
    at->room = room;
}

/* Orthonormalises the round's newest vector. In exact arithmetic it has components along only the last two.
 * But the locked vectors may have far greater values than this round's, and rounding then leaves large ones
 * along them. */
static void orthonormalise(const search *at, int64_t step)
{
    const int64_t count = at->locked + at->steps;
    const kl_orthonormalise_pass pass = {at->basis,   at->size,
                                         count,       at->locked ? 0 : KL_MAX(0, count - 2),
                                         at->scratch, (double *)at->coefficients.device + 2 * step};
    if (at->job->status == KL_OK) at->job->device->backend->orthonormalise(at->job->device, &pass);
}

static void start_round(search *at)
{
    kl_arena arena = {.job = at->job};
    double *start = kl_arena_alloc(&arena, at->size, sizeof *start);
    for (int64_t j = 0; start && j < at->size; j++) start[j] = kl_uniform(kl_random(0, at->draws++)) - 0.5;
    at->steps = 0;
    make_room(at, at->locked + 2);
    if (at->job->status == KL_OK)
        copy_vectors(at, vector_at(at, at->locked), kl_uploaded(&arena, start, 8 * at->size), 1);
    orthonormalise(at, 0);
    kl_arena_free(&arena);
}

/* Takes steps up to `end`. Returns whether the space became invariant, and then forgets any later steps. */
static bool extend(search *at, int64_t end)
{
    make_room(at, at->locked + end + 1);
    while (at->steps < end && at->job->status == KL_OK) {
        double *newest = vector_at(at, at->locked + at->steps++);
        const kl_outer_step outer = kl_begin_inner_step(at->job);
        at->matrix->apply(at->matrix->state, newest, newest + at->size);
        kl_end_inner_step(at->job, outer);
        orthonormalise(at, at->steps - 1);
        at->all_steps++;
        kl_advance(at->job, (double)at->all_steps / (double)(at->all_steps + 2 * at->wanted + FIRST_STEPS));
    }
    if (kl_download(at->job, kl_mirror_part(at->coefficients, 0, 16 * at->steps)) != KL_OK) return true;
    const double(*entries)[2] = at->coefficients.host;
    double norm = 0;
    for (int64_t i = 0; i < at->steps; i++) {
        norm = fmax(norm, fmax(fabs(entries[i][0]), entries[i][1]));
        if (entries[i][1] > BREAKDOWN * norm) continue;
        at->steps = i + 1;
        return true;
    }
    return at->locked + at->steps == at->size;
}

/* How many locked values are as great as this one, but for rounding. */
static int64_t locked_above(const search *at, double value)
{
    const double *values = (const double *)at->values->data,
                 least = value - TOLERANCE * fabs(value) - at->matrix->noise;
    int64_t count = 0;
    for (int64_t i = 0; i < at->locked; i++) count += values[i] >= least;
    return count;
}

/* What a round's Ritz pairs show. */
typedef struct {
    int64_t wanted;    /* the first so many belong among the leading pairs, and are resolved */
    int64_t converged; /* the first so many of those have converged */
    double error;      /* the largest relative residual of the rest */
    bool is_done;
} verdict;

static verdict examine(const search *at, const kl_spectrum *ritz, bool is_invariant)
{
    const double coupling = is_invariant ? 0 : ((const double *)at->coefficients.host)[2 * at->steps - 1],
                 top = ritz->values->value, noise = at->matrix->noise;
    verdict found = {0};
    for (const kl_eigenvalue *next = ritz->values; found.wanted < ritz->size; next++, found.wanted++) {
        if (found.wanted + locked_above(at, next->value) >= at->wanted) break;
        if (top > noise && next->value < RESOLUTION * top) break;
        const double residual = fabs(coupling * next->last);
        if (residual > TOLERANCE * fabs(next->value) + noise && top > noise)
            found.error = fmax(found.error, residual / next->value);
        found.converged += found.error == 0;
    }
    const double residual = fabs(coupling * ritz->values->last);
    found.is_done = found.wanted > 0 ? found.converged == found.wanted
                                     : residual <= TOLERANCE * fabs(top) + noise ||
                                           locked_above(at, top + residual / CERTAINTY) >= at->wanted;
    return found;
}

/* Replaces the round's vectors by its first `count` Ritz vectors. */
static void lock(search *at, kl_arena *arena, const kl_spectrum *ritz, int64_t count)
{
    const double *weights = kl_leading_vectors(arena, ritz, count);
    const kl_entries rows = {
        {kl_uploaded(arena, weights, 8 * count * at->steps), KL_FLOAT64, count, at->steps, 0},
        .count = count * at->steps};
    const kl_multiply_pass pass = {{.unit = 1},
                                   vector_at(at, at->locked),
                                   at->size,
                                   kl_device_alloc(arena, count * at->size, sizeof(double))};
    if (!kl_grow(at->job, &at->values->data, at->locked + count, sizeof(double))) return;
    at->job->device->backend->multiply(at->job->device, rows, &pass);
    copy_vectors(at, vector_at(at, at->locked), pass.to, count);
    for (int64_t i = 0; i < count; i++) ((double *)at->values->data)[at->locked++] = ritz->values[i].value;
}

/* Returns whether another round is needed. A test takes about steps^2 rotations, so tests are rarer where a
 * step is cheap. */
static bool run_round(search *at)
{
    const int64_t limit = KL_MIN(at->limit, at->size - at->locked), spacing = at->matrix->work > 1e7 ? 12 : 4;
    start_round(at);
    for (int64_t end = FIRST_STEPS; at->job->status == KL_OK; end += KL_MAX(FIRST_STEPS, end / spacing)) {
        const bool is_invariant = extend(at, KL_MIN(end, limit)),
                   is_last = is_invariant || at->steps == limit;
        if (!is_last && at->locked + at->steps < at->wanted) continue;
        kl_arena arena = {.job = at->job};
        const kl_spectrum ritz = kl_solve_tridiagonal(&arena, at->coefficients.host, at->steps);
        const verdict found = at->job->status == KL_OK ? examine(at, &ritz, is_invariant) : (verdict){0};
        const bool ends = found.is_done || is_last, gives_up = is_last && found.converged == 0;
        if (gives_up) at->error = fmax(at->error, found.error);
        if (ends && found.wanted > 0) lock(at, &arena, &ritz, gives_up ? found.wanted : found.converged);
        kl_arena_free(&arena);
        if (ends) return at->locked < (gives_up ? at->wanted : at->size) && found.wanted > 0;
    }
    return false;
}

/* Downloads the best of the locked pairs, in order. */
static kl_eigenpairs best_pairs(search *at, kl_arena *arena)
{
    const kl_eigenpairs best = {kl_arena_alloc(arena, at->wanted, sizeof(double)),
                                kl_arena_alloc(arena, at->wanted * at->size, sizeof(double)), at->error};
    int64_t *order = kl_arena_alloc(arena, at->wanted, sizeof *order);
    const kl_mirror vectors = kl_mirror_of(arena, best.vectors, 8 * at->wanted * at->size);
    if (at->job->status != KL_OK) return best;
    double *values = (double *)at->values->data;
    for (int64_t i = 0; i < at->wanted; i++) {
        for (int64_t j = 0; j < at->locked; j++) order[i] = values[j] > values[order[i]] ? j : order[i];
        best.values[i] = values[order[i]];
        values[order[i]] = -KL_INFINITY;
    }
    const kl_gather_pass pass = {kl_uploaded(arena, order, 8 * at->wanted), NULL, at->wanted, at->size,
                                 vectors.device};
    if (at->job->status == KL_OK)
        at->job->device->backend->gather(at->job->device,
                                         (kl_block){at->basis, KL_FLOAT64, at->locked, at->size, 0}, &pass);
    kl_download(at->job, vectors);
    return best;
}

kl_eigenpairs kl_leading_eigenpairs(kl_arena *arena, const kl_symmetric_operator *matrix, int64_t count)
{
    kl_job *job = arena->job;
    if (job->status != KL_OK) return (kl_eigenpairs){0};
    const int64_t spare = KL_MAX(100, KL_MIN(MAX_STEPS, MAX_BASIS_BYTES / 8 / matrix->size)),
                  limit = KL_MIN(matrix->size, 3 * count + spare);
    search at = {job,
                 matrix,
                 matrix->size,
                 count,
                 limit,
                 .basis_arena.job = job,
                 .coefficients = kl_mirror_alloc(arena, limit, 2 * sizeof(double)),
                 .values = kl_arena_buffer(arena)};
    while (run_round(&at)) continue;
    const kl_eigenpairs best = best_pairs(&at, arena);
    kl_arena_free(&at.basis_arena);
    return best;
}
