/* Escapes local minima by letting each k borrow from its neighbours: k is seeded from k - 1 by splitting a
 * cluster, and from k + 1 by merging two. What is better is kept, and lends to its own neighbours in turn.
 * Large data is searched on a sample, and only the clear gains are polished on all the rows. */
#include "engine/cluster/fits.h"
#include "engine/data/select.h"

enum { MIN_SAMPLE = 8192, SAMPLE_A_CLUSTER = 200, MAX_ROUNDS = 500 };

/* A gain smaller than these, as a share of the inertia, is not passed on, or is put down to the sample. */
static const double WORTH_LENDING = 3e-4, WORTH_POLISHING = 3e-3;

/* The best fit of one k so far, on the points that are searched. Centroids are unscaled. */
typedef struct {
    int32_t k;
    double inertia, first_inertia;
    double *centroids;
    double *seeds[2]; /* from below and from above */
    bool has_seed[2];
    const kl_fit *lender; /* the fit of this round that is to seed the neighbours, or NULL */
} rung;

typedef struct {
    kl_job *job;
    kl_arena arena;
    kl_points *points;
    kl_stop_rule rule;
    rung *rungs; /* rising */
    int count;
} ladder;

static void copy_scaled(double *to, const double *from, int64_t count, double factor)
{
    for (int64_t i = 0; i < count; i++) to[i] = from[i] * factor;
}

/* In four strands, so that the additions overlap. */
static double dot(const double *a, const double *b, int64_t length)
{
    double sums[4] = {0};
    int64_t j = 0;
    for (; j + 4 <= length; j += 4)
        for (int i = 0; i < 4; i++) sums[i] += a[j + i] * b[j + i];
    for (; j < length; j++) sums[0] += a[j] * b[j];
    return (sums[0] + sums[1]) + (sums[2] + sums[3]);
}

/* One step of the power method on a cluster's rows. Gives their mean distance from the centroid along `axis`.
 */
static double turn_axis(const kl_fits *fits, const kl_fit *fit, kl_labels labels, int32_t label, double *axis,
                        double *row, double *next)
{
    const kl_points *points = fits->points;
    const double *centroid = kl_centroid(fits, fit, label);
    double reach = 0;
    memset(next, 0, (size_t)points->columns * sizeof *next);
    for (int64_t i = 0; i < points->rows; i++) {
        if (kl_label(labels, fit->set.slot, i) != label) continue;
        kl_read_row(points, i, row);
        for (int64_t j = 0; j < points->columns; j++) row[j] -= centroid[j];
        double along = dot(row, axis, points->columns);
        for (int64_t j = 0; j < points->columns; j++) next[j] += along * row[j];
        reach += fabs(along);
    }
    return reach / (double)KL_MAX(1, fits->sizes[fit->set.first + label]);
}

static const kl_cluster *widest_cluster(const kl_fits *fits, const kl_fit *fit, int32_t *label)
{
    const kl_cluster *clusters = (const kl_cluster *)fits->clusters.host + fit->set.first;
    *label = 0;
    for (int32_t c = 0; c < fit->set.k; c++)
        if (clusters[c].size > 0 &&
            !(clusters[c].size * clusters[c].scatter <= clusters[*label].size * clusters[*label].scatter))
            *label = c;
    return &clusters[*label];
}

/* Gives k + 1 centroids, scaled. The cluster with most inertia gets one to each side along its longest axis,
 * as far out as its rows lie on average, which can only lower the inertia. work: [3][column], zeroed. */
static void split(const kl_fits *fits, const kl_fit *fit, kl_labels labels, double *seeds, double *work)
{
    int64_t columns = fits->points->columns;
    int32_t widest;
    widest_cluster(fits, fit, &widest);
    double *axis = work, *next = work + columns, reach = 0;
    for (int64_t j = 0; j < columns; j++)
        next[j] = kl_uniform(kl_random((uint64_t)fit->set.k, (uint64_t)j)) - 0.5;
    for (int step = 0; step < 6 && kl_make_unit(next, columns); step++) {
        memcpy(axis, next, (size_t)columns * sizeof *axis);
        reach = turn_axis(fits, fit, labels, widest, axis, next + columns, next);
    }
    copy_scaled(seeds, kl_centroid(fits, fit, 0), fit->set.k * columns, 1);
    for (int64_t j = 0; j < columns; j++) {
        seeds[fit->set.k * columns + j] = seeds[widest * columns + j] + reach * axis[j];
        seeds[widest * columns + j] -= reach * axis[j];
    }
}

/* Gives k - 1 centroids, scaled, by merging the two clusters whose rows lose least by it (Ward's cost). */
static void merge(const kl_fits *fits, const kl_fit *fit, double *seeds)
{
    int64_t columns = fits->points->columns;
    const int64_t *sizes = fits->sizes + fit->set.first;
    const double *centroids = kl_centroid(fits, fit, 0);
    double least = (double)INFINITY;
    int32_t kept = 0, dropped = 1;
    for (int32_t a = 0; a < fit->set.k; a++) {
        for (int32_t b = a + 1; b < fit->set.k; b++) {
            double weight = (double)sizes[a] * (double)sizes[b] / (double)KL_MAX(1, sizes[a] + sizes[b]),
                   apart = 0;
            for (int64_t j = 0; j < columns && weight * apart < least; j++)
                apart += (centroids[a * columns + j] - centroids[b * columns + j]) *
                         (centroids[a * columns + j] - centroids[b * columns + j]);
            if (!(weight * apart < least)) continue;
            least = weight * apart;
            kept = a;
            dropped = b;
        }
    }
    double share = (double)sizes[dropped] / (double)KL_MAX(1, sizes[kept] + sizes[dropped]);
    copy_scaled(seeds, centroids, dropped * columns, 1);
    copy_scaled(seeds + dropped * columns, centroids + (dropped + 1) * columns,
                (fit->set.k - dropped - 1) * columns, 1);
    for (int64_t j = 0; j < columns; j++)
        seeds[kept * columns + j] += share * (centroids[dropped * columns + j] - seeds[kept * columns + j]);
}

static rung *rung_for(const ladder *on, int32_t k)
{
    for (int i = 0; i < on->count; i++)
        if (on->rungs[i].k == k) return &on->rungs[i];
    return NULL;
}

static void keep_if_better(ladder *on, const kl_fits *fits, const kl_fit *fit)
{
    rung *own = rung_for(on, fit->set.k);
    int64_t columns = on->points->columns;
    if (!(fit->inertia < own->inertia)) return;
    if (own->lender || fit->inertia < own->inertia * (1 - WORTH_LENDING)) own->lender = fit;
    if (isinf(own->inertia)) own->first_inertia = fit->inertia;
    own->inertia = fit->inertia;
    copy_scaled(own->centroids, kl_centroid(fits, fit, 0), own->k * columns, 1 / on->points->scale);
}

static void lend(ladder *on, const kl_fits *fits, const kl_value *labels)
{
    int64_t columns = on->points->columns;
    double *work = kl_allocate(on->job, 3 * columns * on->count, sizeof *work);
    if (!work) return;
#pragma omp parallel for num_threads(on->job->threads) schedule(dynamic)
    for (int i = 0; i < 2 * on->count; i++) {
        const rung *own = &on->rungs[i / 2];
        int side = i % 2;
        rung *neighbour = own->lender ? rung_for(on, own->k + (side ? -1 : 1)) : NULL;
        if (!neighbour || kl_cancelled(on->job)) continue;
        if (side) merge(fits, own->lender, neighbour->seeds[side]);
        else
            split(fits, own->lender, (kl_labels){labels->data, on->points->rows, fits->wide},
                  neighbour->seeds[side], work + 3 * columns * (i / 2));
        copy_scaled(neighbour->seeds[side], neighbour->seeds[side], neighbour->k * columns,
                    1 / on->points->scale);
        neighbour->has_seed[side] = true;
    }
    for (int i = 0; i < on->count; i++) on->rungs[i].lender = NULL;
    kl_free(work);
}

/* Fits from every waiting seed at once. False if there was none. */
static bool run_round(ladder *on, int32_t *ks, double until)
{
    int count = 0;
    for (int i = 0; i < 2 * on->count; i++)
        if (on->rungs[i / 2].has_seed[i % 2]) ks[count++] = on->rungs[i / 2].k;
    if (count == 0) return false;
    kl_fits fits;
    kl_value *labels = NULL;
    if (kl_fits_open(&fits, on->points, ks, count) == KL_OK) {
        for (int i = 0, at = 0; i < 2 * on->count; i++) {
            rung *own = &on->rungs[i / 2];
            if (own->has_seed[i % 2])
                kl_start_fit(&fits, &fits.each[at++], own->seeds[i % 2], on->points->scale);
            own->has_seed[i % 2] = false;
        }
        kl_converge(&fits, on->rule, until);
        labels = kl_labels_of_all_ranks(&fits);
    }
    for (int i = 0; i < count && kl_check(on->job) == KL_OK; i++) keep_if_better(on, &fits, &fits.each[i]);
    lend(on, &fits, labels);
    kl_release(labels);
    kl_fits_close(&fits);
    return on->job->status == KL_OK;
}

/* Has a rung for each k and its two neighbours, and starts from the fits as they are. */
static void climb(ladder *on, const kl_fits *fits, kl_fit *const *best, int count, double until)
{
    int64_t columns = on->points->columns,
            distinct = kl_distinct_rows(on->points, best[count - 1]->set.k + 1);
    int32_t *ks = kl_arena_alloc(&on->arena, 6 * (int64_t)count, sizeof *ks);
    on->rungs = kl_arena_alloc(&on->arena, 3 * (int64_t)count, sizeof *on->rungs);
    for (int i = 0; i < 3 * count && on->job->status == KL_OK; i++) {
        int32_t k = best[i / 3]->set.k + i % 3 - 1;
        if (k < 1 || k > distinct) continue;
        if (!rung_for(on, k)) {
            double *memory = kl_arena_alloc(&on->arena, 3 * (k * columns), sizeof *memory);
            if (!memory) return;
            on->rungs[on->count++] = (rung){k,
                                            (double)INFINITY,
                                            (double)INFINITY,
                                            memory,
                                            {memory + k * columns, memory + 2 * (k * columns)},
                                            {false, false},
                                            NULL};
        }
        if (i % 3 != 1) continue;
        copy_scaled(rung_for(on, k)->seeds[0], kl_centroid(fits, best[i / 3], 0), k * columns,
                    1 / fits->points->scale);
        rung_for(on, k)->has_seed[0] = true;
    }
    for (int round = 0; round < MAX_ROUNDS && on->job->status == KL_OK; round++)
        if (!run_round(on, ks, on->job->progress + (until - on->job->progress) / 4)) break;
}

/* Starts fits again from other centroids, where those are set, and puts back any that ends up no better. */
static void try_starts(kl_fits *fits, kl_fit *const *best, int count, const double *const *starts,
                       double factor, kl_stop_rule rule, double until)
{
    kl_arena arena = {.job = fits->job};
    int64_t columns = fits->points->columns;
    kl_fit *before = kl_arena_alloc(&arena, count, sizeof *before);
    double *centroids = kl_arena_alloc(&arena, fits->centroid_count * columns, sizeof *centroids);
    if (centroids) {
        memcpy(centroids, fits->centroids.host, (size_t)fits->centroids.bytes);
        for (int i = 0; i < count; i++) {
            before[i] = *best[i];
            if (starts[i]) kl_start_fit(fits, best[i], starts[i], factor);
        }
        kl_converge(fits, rule, until);
        for (int i = 0; i < count; i++) {
            if (!starts[i] || best[i]->inertia < before[i].inertia) continue;
            copy_scaled(kl_centroid(fits, best[i], 0), centroids + before[i].set.first * columns,
                        before[i].set.k * columns, 1);
            *best[i] = before[i];
            best[i]->state = KL_STOPPING;
        }
        kl_converge(fits, rule, until);
    }
    kl_arena_free(&arena);
}

/* Where more clusters have more inertia, starts them from the fit below, which can only do better: with one
 * more centroid within its widest cluster, and copies of one to fill any gap in k. Those start again from the
 * farthest rows. */
static void make_inertia_fall(kl_fits *fits, kl_fit *const *best, int count, const double **starts,
                              kl_stop_rule rule)
{
    int64_t columns = fits->points->columns;
    for (int i = 1; i < count && fits->job->status == KL_OK; i++) {
        if (best[i]->inertia <= best[i - 1]->inertia) continue;
        double *seeds = kl_allocate(fits->job, best[i]->set.k * columns, sizeof *seeds);
        if (seeds) {
            int32_t widest, k = best[i - 1]->set.k;
            double reach = sqrt(widest_cluster(fits, best[i - 1], &widest)->scatter / (double)columns);
            copy_scaled(seeds, kl_centroid(fits, best[i - 1], 0), k * columns, 1);
            for (int64_t j = 0; j < columns; j++)
                seeds[k * columns + j] = seeds[widest * columns + j] +
                                         reach * (kl_uniform(kl_random((uint64_t)k, (uint64_t)j)) - 0.5);
            for (int32_t c = best[i - 1]->set.k + 1; c < best[i]->set.k; c++)
                copy_scaled(seeds + c * columns, seeds, columns, 1);
            for (int other = 0; other < count; other++) starts[other] = other == i ? seeds : NULL;
            try_starts(fits, best, count, starts, 1, rule, fits->job->progress);
        }
        kl_free(seeds);
    }
}

kl_status kl_refine(kl_fits *fits, kl_fit *const *best, int count, kl_stop_rule rule, uint64_t seed,
                    double until)
{
    kl_job *job = fits->job;
    kl_points *all = fits->points, sample = {0};
    ladder on = {.job = job, .arena.job = job, .points = all, .rule = rule};
    int64_t wanted = KL_MAX(MIN_SAMPLE, SAMPLE_A_CLUSTER * (int64_t)best[count - 1]->set.k);
    bool is_large = all->rows > 2 * wanted;
    if ((is_large || all->array->lazy) &&
        kl_points_sample(all, is_large ? wanted : all->rows, seed, &sample) == KL_OK) {
        on.points = &sample;
        on.rule.shift *= sample.scale / all->scale * (sample.scale / all->scale);
    }
    const double **starts = kl_arena_alloc(&on.arena, count, sizeof *starts);
    if (starts) climb(&on, fits, best, count, (job->progress + until) / 2);
    for (int i = 0; job->status == KL_OK && i < count; i++) {
        const rung *own = rung_for(&on, best[i]->set.k);
        if (own && own->inertia < (!is_large ? best[i]->inertia : own->first_inertia * (1 - WORTH_POLISHING)))
            starts[i] = own->centroids;
    }
    try_starts(fits, best, count, starts, all->scale, rule, until);
    make_inertia_fall(fits, best, count, starts, rule);
    kl_arena_free(&on.arena);
    kl_points_close(&sample);
    return job->status;
}
