#include "engine/cluster/kmeans.h"

#include <stdlib.h>

#include "engine/cluster/refine.h"
#include "engine/cluster/seeding.h"
#include "engine/core/operand.h"
#include "engine/core/wording.h"

static int rising(const void *a, const void *b)
{
    return (*(const int32_t *)a > *(const int32_t *)b) - (*(const int32_t *)a < *(const int32_t *)b);
}

static void refuse_k(kl_kmeans_run *run, int64_t k, int64_t distinct)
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
static kl_status open_fits(kl_kmeans_run *run)
{
    kl_job *job = run->job;
    const kl_fit_options *options = &run->options;
    int64_t min_k = INT64_MAX, max_k = 0, count = 0;
    for (int64_t i = 0; i < options->k_count; i++) {
        min_k = KL_MIN(min_k, options->ks[i]);
        max_k = KL_MAX(max_k, options->ks[i]);
    }
    const bool only_assigns = options->seeding == KL_INIT_GIVEN && options->iterations == 0;
    int64_t distinct = only_assigns ? INT32_MAX : kl_distinct_rows(&run->points, KL_MIN(max_k, INT32_MAX));
    if (min_k > distinct) refuse_k(run, min_k, distinct);
    else if (max_k > distinct)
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
    kl_lloyd_open(&run->lloyd, &run->points, ks, run->k_count * options->replicates);
    kl_free(ks);
    return job->status;
}

/* Only k-means++ gives each replicate different seeds. */
static int useful_replicates(const kl_fit_options *options)
{
    return options->seeding == KL_INIT_KMEANS_PLUS_PLUS ? options->replicates : 1;
}

double kl_kmeans_work(const kl_fit_options *options)
{
    double work = 0;
    for (int64_t i = 0; i < options->k_count; i++) work += (double)options->ks[i] + 8;
    return work * useful_replicates(options) * (double)(KL_MIN(options->iterations, 18) + 2) *
           (options->refine ? 2 : 1);
}

kl_status kl_kmeans_open(kl_kmeans_run *run, kl_job *job, kl_value *value, kl_fit_options options,
                         double work)
{
    *run = (kl_kmeans_run){.job = job, .options = options};
    run->options.replicates = useful_replicates(&options);
    if (run->options.replicates < options.replicates)
        kl_note(job, "%s is ignored: with this %s every replicate would be the same",
                kl_format_option(job, "replicates", "").text, kl_format_option(job, "init", "").text);
    const kl_value *given = options.seeding == KL_INIT_GIVEN ? kl_as_numbers(job, options.given) : NULL;
    if (given && !kl_is_vector(given)) options.scoring.columns = kl_columns(given);
    if (kl_points_open(job, value, options.scoring, work, &run->points) == KL_OK &&
        kl_stop_rule_for(&run->points, options.iterations, options.tolerance, &run->rule) == KL_OK)
        open_fits(run);
    return job->status;
}

static kl_status seed(kl_kmeans_run *run)
{
    kl_stage outer = kl_begin_stage(run->job, 0.05);
    kl_seed(&run->lloyd.all, &run->options);
    kl_end_stage(run->job, outer);
    return run->job->status;
}

static void refine(kl_kmeans_run *run)
{
    kl_fit **best = kl_allocate(run->job, run->k_count, sizeof(kl_fit *));
    for (int i = 0; best && i < run->k_count; i++) best[i] = kl_best_fit(run, i);
    if (best) kl_refine(&run->lloyd, best, run->k_count, run->rule, run->options.seed);
    kl_free(best);
}

kl_status kl_kmeans_fit(kl_kmeans_run *run, kl_iteration_hook after_each)
{
    kl_job *job = run->job;
    const kl_fit_options *options = &run->options;
    const bool refines = options->refine && options->iterations > 0;
    if (seed(run) != KL_OK) return job->status;
    kl_stage outer = kl_begin_stage(job, refines ? 0.6 : 1);
    kl_converge(&run->lloyd, run->rule, run->k_count > 1 ? options->replicates : 0, after_each);
    kl_end_stage(job, outer);
    if (refines) refine(run);
    return kl_check(job);
}

void kl_kmeans_close(kl_kmeans_run *run)
{
    kl_lloyd_close(&run->lloyd);
    kl_points_close(&run->points);
}

kl_fit *kl_best_fit(const kl_kmeans_run *run, int index)
{
    kl_fit *first = &run->lloyd.fits[(int64_t)index * run->options.replicates], *best = first;
    for (kl_fit *fit = first; fit < first + run->options.replicates; fit++) {
        if (fit->state != KL_MEASURED) return NULL;
        if (fit->inertia < best->inertia) best = fit;
    }
    return best;
}
