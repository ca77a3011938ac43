/* Each k is seeded from k - 1 by splitting a cluster, and from k + 1 by merging two. A better fit is kept,
 * and seeds its own neighbours in turn. Large data is searched on a sample, and only the clear gains are then
 * fitted on all the rows. */
#include "engine/cluster/refine.h"

#include "engine/cluster/split_merge.h"

enum { MIN_SAMPLE = 8192, SAMPLE_A_CLUSTER = 200, MAX_ROUNDS = 500 };

/* The least relative drops in inertia for a fit to seed its neighbours, and for a gain on a sample to be
 * trusted. */
static const double MIN_GAIN_TO_SEED = 3e-4, MIN_GAIN_ON_SAMPLE = 3e-3;

/* The best fit of one k so far, on the points that are searched. Centroids are unscaled. */
typedef struct {
    int32_t k;
    double inertia, first_inertia;
    double *centroids;
    double *seeds[2]; /* from k - 1 and from k + 1 */
    bool has_seed[2];
    const kl_fit *improved; /* the fit of this round that is to seed the neighbours, or NULL */
    void *work;             /* for splitting that fit */
} incumbent;

typedef struct {
    kl_job *job;
    kl_arena arena;
    const kl_points *points;
    kl_stop_rule rule;
    kl_iteration_hook after_each;
    incumbent *incumbents; /* in ascending order of k */
    int count;
} search;

static void copy_scaled(double *to, const double *from, int64_t count, double factor)
{
    for (int64_t i = 0; i < count; i++) to[i] = from[i] * factor;
}

static incumbent *incumbent_of(const search *on, int32_t k)
{
    for (int i = 0; i < on->count; i++)
        if (on->incumbents[i].k == k) return &on->incumbents[i];
    return NULL;
}

static void keep_if_better(search *on, const kl_clusterings *all, const kl_fit *fit)
{
    incumbent *own = incumbent_of(on, fit->set.k);
    int64_t columns = on->points->columns;
    if (!(fit->inertia < own->inertia)) return;
    if (own->improved || fit->inertia < own->inertia * (1 - MIN_GAIN_TO_SEED)) own->improved = fit;
    if (isinf(own->inertia)) own->first_inertia = fit->inertia;
    own->inertia = fit->inertia;
    copy_scaled(own->centroids, kl_centroid(all, fit->set, 0), own->k * columns, 1 / on->points->scale);
}

/* Seeds the k above an improved fit (side 0) or the k below it. */
static void seed_neighbour(search *on, const kl_clusterings *all, const kl_value *labels, int index, int side,
                           int threads)
{
    const int64_t columns = on->points->columns;
    const incumbent *own = &on->incumbents[index];
    incumbent *neighbour = own->improved ? incumbent_of(on, own->k + (side ? -1 : 1)) : NULL;
    if (!neighbour) return;
    double *seeds = neighbour->seeds[side];
    if (side) kl_merge_clusters(all, own->improved->set, threads, seeds);
    else
        kl_split_cluster(all, own->improved->set,
                         (kl_labels){labels->data, on->points->rows, all->labels.wide}, seeds, own->work);
    copy_scaled(seeds, seeds, neighbour->k * columns, 1 / on->points->scale);
    neighbour->has_seed[side] = true;
}

/* Seeds are made on a thread each, unless a merge is large enough for them all. Lazy points are read on one
 * thread, by all the ranks together. */
static void seed_neighbours(search *on, const kl_clusterings *all, const kl_value *labels)
{
    enum { LARGE_K = 128 };
    kl_job *job = on->job;
    kl_arena arena = {.job = job};
    for (incumbent *own = on->incumbents; own < on->incumbents + on->count && job->status == KL_OK; own++)
        if (own->improved) own->work = kl_arena_alloc(&arena, kl_split_work(all, own->improved->set), 8);
    if (job->status != KL_OK || on->points->array->lazy ||
        on->count < on->incumbents[0].k / LARGE_K * job->threads) {
        for (int i = 0; i < 2 * on->count && kl_check(job) == KL_OK; i++)
            seed_neighbour(on, all, labels, i / 2, i % 2, job->threads);
    } else {
#pragma omp parallel for num_threads(job->threads) schedule(dynamic)
        for (int i = 0; i < 2 * on->count; i++)
            if (!kl_cancelled(job)) seed_neighbour(on, all, labels, i / 2, i % 2, 1);
    }
    for (int i = 0; i < on->count; i++) on->incumbents[i].improved = NULL;
    kl_arena_free(&arena);
}

/* Runs k-means from every pending seed at once. Returns false if there was none, or the job failed. */
static bool run_round(search *on, int32_t *ks)
{
    int count = 0;
    for (int i = 0; i < 2 * on->count; i++)
        if (on->incumbents[i / 2].has_seed[i % 2]) ks[count++] = on->incumbents[i / 2].k;
    if (count == 0) return false;
    kl_lloyd lloyd;
    kl_value *labels = NULL;
    kl_stage outer = kl_begin_stage(on->job, 0.25);
    if (kl_lloyd_open(&lloyd, on->points, ks, count) == KL_OK) {
        for (int i = 0, slot = 0; i < 2 * on->count; i++) {
            incumbent *own = &on->incumbents[i / 2];
            if (own->has_seed[i % 2])
                kl_restart_fit(&lloyd, &lloyd.fits[slot++], own->seeds[i % 2], on->points->scale);
            own->has_seed[i % 2] = false;
        }
        kl_converge(&lloyd, on->rule, 0, (kl_iteration_hook){0});
        labels = kl_allgather_labels(&lloyd.all.labels, kl_select_all_sets(&lloyd.all.sets));
    }
    kl_end_stage(on->job, outer);
    for (int i = 0; i < count && kl_check(on->job) == KL_OK; i++)
        keep_if_better(on, &lloyd.all, &lloyd.fits[i]);
    seed_neighbours(on, &lloyd.all, labels);
    kl_release(labels);
    kl_lloyd_close(&lloyd);
    return on->job->status == KL_OK;
}

/* Makes an incumbent for each k and its two neighbours, seeds each k with its current fit, and runs rounds
 * until no seed is left, or MAX_ROUNDS. */
static void search_all(search *on, const kl_clusterings *all, kl_fit *const *best, int count)
{
    int64_t columns = on->points->columns,
            distinct = kl_distinct_rows(on->points, best[count - 1]->set.k + 1);
    int32_t *ks = kl_arena_alloc(&on->arena, 6 * (int64_t)count, sizeof *ks);
    on->incumbents = kl_arena_alloc(&on->arena, 3 * (int64_t)count, sizeof *on->incumbents);
    for (int i = 0; i < 3 * count && on->job->status == KL_OK; i++) {
        int32_t k = best[i / 3]->set.k + i % 3 - 1;
        if (k < 1 || k > distinct) continue;
        if (!incumbent_of(on, k)) {
            double *memory = kl_arena_alloc(&on->arena, 3 * (k * columns), sizeof *memory);
            if (!memory) return;
            on->incumbents[on->count++] = (incumbent){k,
                                                      (double)INFINITY,
                                                      (double)INFINITY,
                                                      memory,
                                                      {memory + k * columns, memory + 2 * (k * columns)},
                                                      .improved = NULL};
        }
        if (i % 3 != 1) continue;
        copy_scaled(incumbent_of(on, k)->seeds[0], kl_centroid(all, best[i / 3]->set, 0), k * columns,
                    1 / all->points->scale);
        incumbent_of(on, k)->has_seed[0] = true;
    }
    for (int round = 0; round < MAX_ROUNDS && on->job->status == KL_OK; round++) {
        if (!run_round(on, ks)) break;
        if (on->after_each.call) on->after_each.call(on->after_each.state);
    }
}

/* Restarts each fit whose entry in `starts` is not NULL, and restores any that ends up no better. */
static void try_starts(kl_lloyd *lloyd, kl_fit *const *best, int count, const double *const *starts,
                       double factor, kl_stop_rule rule, kl_iteration_hook after_each)
{
    kl_clusterings *all = &lloyd->all;
    kl_arena arena = {.job = all->job};
    int64_t columns = all->points->columns;
    kl_fit *before = kl_arena_alloc(&arena, count, sizeof *before);
    double *centroids = kl_arena_alloc(&arena, all->sets.all.centroids * columns, sizeof *centroids);
    if (centroids) {
        memcpy(centroids, all->centroids.host, (size_t)all->centroids.bytes);
        for (int i = 0; i < count; i++) {
            before[i] = *best[i];
            if (starts[i]) kl_restart_fit(lloyd, best[i], starts[i], factor);
        }
        kl_converge(lloyd, rule, 0, after_each);
        for (int i = 0; i < count; i++) {
            if (!starts[i]) continue;
            best[i]->earlier_iterations = before[i].earlier_iterations + before[i].iterations;
            if (best[i]->inertia < before[i].inertia) continue;
            copy_scaled(kl_centroid(all, best[i]->set, 0), centroids + before[i].set.first * columns,
                        before[i].set.k * columns, 1);
            *best[i] = before[i];
            best[i]->state = KL_STOPPING;
        }
        kl_converge(lloyd, rule, 0, after_each);
    }
    kl_arena_free(&arena);
}

/* Makes inertia fall as k rises. A fit with more inertia than the previous k's restarts from that fit's
 * centroids plus one inside its widest cluster, which can only do better. Any gap in k is filled with
 * duplicate centroids, whose empty clusters then restart from the farthest rows. */
static void make_inertia_fall(kl_lloyd *lloyd, kl_fit *const *best, int count, const double **starts,
                              kl_stop_rule rule, kl_iteration_hook after_each)
{
    const kl_clusterings *all = &lloyd->all;
    int64_t columns = all->points->columns;
    for (int i = 1; i < count && all->job->status == KL_OK; i++) {
        if (best[i]->inertia <= best[i - 1]->inertia) continue;
        double *seeds = kl_allocate(all->job, best[i]->set.k * columns, sizeof *seeds);
        if (seeds) {
            const kl_set fewer = best[i - 1]->set;
            const int32_t widest = kl_widest_cluster(all, fewer), k = fewer.k;
            const double reach =
                sqrt(kl_cluster_of(&all->stats, fewer.first + widest)->scatter / (double)columns);
            copy_scaled(seeds, kl_centroid(all, best[i - 1]->set, 0), k * columns, 1);
            for (int64_t j = 0; j < columns; j++)
                seeds[k * columns + j] = seeds[widest * columns + j] +
                                         reach * (kl_uniform(kl_random((uint64_t)k, (uint64_t)j)) - 0.5);
            for (int32_t c = best[i - 1]->set.k + 1; c < best[i]->set.k; c++)
                copy_scaled(seeds + c * columns, seeds, columns, 1);
            for (int other = 0; other < count; other++) starts[other] = other == i ? seeds : NULL;
            try_starts(lloyd, best, count, starts, 1, rule, after_each);
        }
        kl_free(seeds);
    }
}

kl_status kl_refine(kl_lloyd *lloyd, kl_fit *const *best, int count, kl_stop_rule rule, uint64_t seed,
                    kl_iteration_hook after_each)
{
    kl_job *job = lloyd->all.job;
    const kl_points *points = lloyd->all.points;
    kl_points sample = {0};
    search on = {.job = job, .arena.job = job, .points = points, .rule = rule, .after_each = after_each};
    int64_t wanted = KL_MAX(MIN_SAMPLE, SAMPLE_A_CLUSTER * (int64_t)best[count - 1]->set.k);
    bool is_large = points->rows > 2 * wanted;
    kl_stage outer = kl_begin_stage(job, 0.5);
    if ((is_large || points->array->lazy) &&
        kl_points_sample(points, is_large ? wanted : points->rows, seed, &sample) == KL_OK) {
        on.points = &sample;
        on.rule.shift *= sample.scale / points->scale * (sample.scale / points->scale);
    }
    const double **starts = kl_arena_alloc(&on.arena, count, sizeof *starts);
    if (starts) search_all(&on, &lloyd->all, best, count);
    kl_end_stage(job, outer);
    for (int i = 0; job->status == KL_OK && i < count; i++) {
        const incumbent *own = incumbent_of(&on, best[i]->set.k);
        if (own &&
            own->inertia < (!is_large ? best[i]->inertia : own->first_inertia * (1 - MIN_GAIN_ON_SAMPLE)))
            starts[i] = own->centroids;
    }
    try_starts(lloyd, best, count, starts, points->scale, rule, after_each);
    make_inertia_fall(lloyd, best, count, starts, rule, after_each);
    for (int i = 0; i < count; i++) best[i]->iterations += best[i]->earlier_iterations;
    kl_arena_free(&on.arena);
    kl_points_close(&sample);
    return job->status;
}
