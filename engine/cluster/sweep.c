#include "engine/cluster/sweep.h"

#include <stdlib.h>

#include "engine/cluster/scores.h"

static int rising(const void *a, const void *b)
{
    return (*(const int32_t *)a > *(const int32_t *)b) - (*(const int32_t *)a < *(const int32_t *)b);
}

static void refuse_k(sweep *run, int64_t k, int64_t distinct)
{
    int64_t rows = run->points.rows;
    if (k > rows && distinct == rows)
        kl_fail(run->job, KL_INVALID,
                "k=%ld needs as many distinct rows, and there are only %ld rows. Lower k", k, rows);
    kl_fail(run->job, KL_INVALID,
            "k=%ld needs as many distinct rows, and only %ld of the %ld rows are distinct%s. Lower k", k,
            distinct, rows, run->points.has_missing ? " and complete" : "");
}

/* Opens a fit for each replicate of each k that the rows allow, in rising order. */
static kl_status open_fits(sweep *run)
{
    kl_job *job = run->job;
    const kl_fit_options *options = &run->options;
    int64_t least = INT64_MAX, most = 0, count = 0;
    for (int64_t i = 0; i < options->k_count; i++) {
        least = KL_MIN(least, options->ks[i]);
        most = KL_MAX(most, options->ks[i]);
    }
    int64_t distinct = kl_distinct_rows(&run->points, KL_MIN(most, INT32_MAX));
    if (least > distinct) refuse_k(run, least, distinct);
    else if (most > distinct)
        kl_note(job, "k above %ld is left out: there are only %ld distinct rows", distinct, distinct);
    if (options->k_count * options->replicates > 1 << 24)
        kl_fail(job, KL_NO_MEMORY, "over 2^24 fits would be in memory at once. Try fewer k or replicates");

    int32_t *ks = kl_allocate(job, options->k_count * options->replicates, sizeof *ks);
    if (!ks) return job->status;
    for (int64_t i = 0; i < options->k_count; i++)
        if (options->ks[i] <= distinct) ks[count++] = (int32_t)options->ks[i];
    qsort(ks, (size_t)count, sizeof *ks, rising);
    for (int64_t i = 0; i < count; i++)
        if (i == 0 || ks[i] != ks[i - 1]) ks[run->k_count++] = ks[i];
    for (int i = run->k_count * options->replicates; i-- > 0;) ks[i] = ks[i / options->replicates];
    kl_fits_open(&run->fits, &run->points, ks, run->k_count * options->replicates);
    kl_free(ks);
    return job->status;
}

/* Measures and scores whatever has finished, taking the progress to `until`. */
static kl_status harvest(sweep *run, bool is_last, double until)
{
    kl_job *job = run->job;
    kl_begin_step(job, job->progress + (until - job->progress) / 4);
    if (kl_measure(&run->fits) != KL_OK || !run->scored) return job->status;
#pragma omp parallel for num_threads(job->threads)                                                           \
    schedule(dynamic) if (run->fits.centroid_count * run->points.columns > 1 << 15)
    for (int i = run->k_count - 1; i >= 0; i--) {
        kl_fit *fit = best_replicate(run, i);
        if (!fit || fit->state != KL_MEASURED || kl_cancelled(job)) continue;
        kl_score_by_means(&run->fits, fit);
        if (is_last || !kl_is_pairwise(run->options.scoring.metric))
            fit->state = KL_CHOSEN; /* one pass over the pairs serves all */
    }
    kl_begin_step(job, until);
    return kl_score(&run->fits, run->options.scoring, NULL);
}

static kl_status start(sweep *run, kl_value *value, kl_stop_rule *rule)
{
    kl_job *job = run->job;
    kl_fit_options *options = &run->options;
    if (options->replicates > 1 && options->seeding != KL_INIT_KMEANS_PLUS_PLUS) {
        kl_note(job, "replicates= is ignored: with this init= every replicate would be the same");
        options->replicates = 1;
    }
    double work = 0;
    for (int64_t i = 0; i < options->k_count; i++)
        work +=
            ((double)options->ks[i] + 8) * options->replicates * (double)KL_MIN(options->iterations + 2, 20);
    if (options->refine) work *= 2;
    if (run->scored)
        work = work * (options->criterion == KL_BY_GAP ? options->references : 1) +
               kl_pair_work(value, options->scoring);
    if (kl_points_open(job, value, options->scoring, work, &run->points) == KL_OK &&
        kl_stop_rule_for(&run->points, options->iterations, options->tolerance, rule) == KL_OK &&
        open_fits(run) == KL_OK)
        kl_seed(&run->fits, options);
    return job->status;
}

static void show_so_far(sweep *run)
{
    if (run->scored && kl_wants_partial(run->job) && harvest(run, false, run->job->progress) == KL_OK)
        kl_publish(run->job, kl_sweep_curves(run));
}

static kl_status fit_all(sweep *run, kl_value *value)
{
    kl_job *job = run->job;
    const kl_fit_options *options = &run->options;
    bool has_gaps = run->scored && options->criterion == KL_BY_GAP,
         refines = options->refine && options->iterations > 0;
    double scored_at = has_gaps ? 0.1 : 1,
           fitted_at = scored_at * (run->scored && kl_is_pairwise(options->scoring.metric) ? 0.15 : 0.9);
    kl_stop_rule rule = {0};
    if (start(run, value, &rule) != KL_OK) return job->status;
    while (kl_iterate(&run->fits, rule, refines ? 0.6 * fitted_at : fitted_at)) show_so_far(run);
    kl_begin_step(job, 0);
    run->best = kl_arena_alloc(&run->fits.arena, run->k_count, sizeof(kl_fit *));
    if (kl_measure(&run->fits) != KL_OK) return job->status;

    for (int i = 0; i < run->k_count; i++) run->best[i] = best_replicate(run, i);
    if (refines) kl_refine(&run->fits, run->best, run->k_count, rule, options->seed, fitted_at);
    if (job->status == KL_OK) harvest(run, true, scored_at);
    if (job->status == KL_OK && has_gaps) kl_find_gaps(&run->points, run->best, run->k_count, *options);
    return kl_check(job);
}

static kl_status run_fits(sweep run, kl_value *value, kl_value **out)
{
    kl_value *result = NULL;
    if (fit_all(&run, value) == KL_OK) result = kl_sweep_report(&run);
    kl_fits_close(&run.fits);
    kl_points_close(&run.points);
    return kl_deliver(run.job, result, out);
}

kl_status kl_inertias(kl_job *job, kl_value *value, kl_fit_options options, kl_value **out)
{
    sweep run = {.job = job, .options = options};
    kl_value *list = fit_all(&run, value) == KL_OK ? kl_sweep_inertias(&run) : NULL;
    kl_fits_close(&run.fits);
    kl_points_close(&run.points);
    return kl_deliver(job, list, out);
}

kl_status kl_sweep(kl_job *job, kl_value *value, kl_fit_options options, kl_value **out)
{
    /* The gap's references are as large as the data, and in memory. */
    value = options.criterion == KL_BY_GAP ? kl_in_memory(job, value) : kl_retain(value);
    run_fits((sweep){.job = job, .options = options, .scored = true}, value, out);
    kl_release(value);
    return job->status;
}

kl_status kl_kmeans(kl_job *job, kl_value *value, kl_fit_options options, kl_value **out)
{
    return run_fits((sweep){.job = job, .options = options}, value, out);
}
