#include <stdlib.h>

#include "engine/cluster/fits.h"
#include "engine/core/words.h"

typedef struct {
    kl_job *job;
    kl_fit_options options;
    bool scored; /* a lone k-means is not */
    kl_points points;
    kl_fits fits; /* each k's replicates lie together */
    int k_count;
} sweep;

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

/* The replicate with least inertia, or NULL while one of them is still running. */
static kl_fit *best_replicate(const sweep *run, int index)
{
    kl_fit *first = &run->fits.each[(int64_t)index * run->options.replicates], *best = first;
    for (kl_fit *fit = first; fit < first + run->options.replicates; fit++) {
        if (fit->state < KL_MEASURED) return NULL;
        if (fit->inertia < best->inertia) best = fit;
    }
    return best;
}

/* Measures and scores whatever has finished, taking the progress to `until`. */
static kl_status harvest(sweep *run, double until)
{
    kl_job *job = run->job;
    kl_stage(job, job->progress + (until - job->progress) / 4);
    if (kl_measure(&run->fits) != KL_OK || !run->scored) return job->status;
#pragma omp parallel for num_threads(job->threads) schedule(dynamic) if (run->fits.centroid_count > 256)
    for (int i = run->k_count - 1; i >= 0; i--) {
        kl_fit *fit = best_replicate(run, i);
        if (!fit || fit->state != KL_MEASURED || kl_cancelled(job)) continue;
        kl_score_by_means(&run->fits, fit);
        fit->state = KL_CHOSEN;
    }
    kl_stage(job, until);
    return kl_score(&run->fits, run->options.scoring, NULL);
}

/* The index of the best k so far by a criterion, or -1 if none has a score. */
static int best_by(const sweep *run, kl_criterion criterion)
{
    int best = -1;
    double sign = criterion == KL_BY_DAVIES_BOULDIN ? -1 : 1, best_score = -(double)INFINITY;
    for (int i = 0; i < run->k_count; i++) {
        const kl_fit *fit = best_replicate(run, i);
        if (!fit || !(sign * fit->scores[criterion] > best_score)) continue;
        best_score = sign * fit->scores[criterion];
        best = i;
    }
    return best;
}

static int32_t k_at(const sweep *run, int index)
{
    return run->fits.each[(int64_t)index * run->options.replicates].set.k;
}

/* The sweep's lists, with NaN for each k that has not finished. */
static kl_value *curves(const sweep *run)
{
    kl_job *job = run->job;
    kl_value *ks = kl_vector(job, KL_INT64, run->k_count),
             *iterations = kl_vector(job, KL_INT64, run->k_count);
    kl_value *inertia = kl_vector(job, KL_FLOAT64, run->k_count), *scores[KL_CRITERIA];
    for (int c = 0; c < KL_CRITERIA; c++) scores[c] = kl_vector(job, KL_FLOAT64, run->k_count);
    for (int i = 0; job->status == KL_OK && i < run->k_count; i++) {
        const kl_fit *fit = best_replicate(run, i);
        ((int64_t *)ks->data)[i] = k_at(run, i);
        ((int64_t *)iterations->data)[i] = fit ? fit->iterations : 0;
        ((double *)inertia->data)[i] =
            fit ? fit->inertia / run->points.scale / run->points.scale : (double)NAN;
        for (int c = 0; c < KL_CRITERIA; c++)
            ((double *)scores[c]->data)[i] = fit ? fit->scores[c] : (double)NAN;
    }
    int best = best_by(run, run->options.criterion);
    kl_value *result = kl_result(job, KL_SWEEP_RESULT);
    kl_add_field(job, result, "k", ks, KL_COLUMN);
    for (int c = 0; c < KL_CRITERIA; c++) {
        kl_add_field(job, result, kl_criterion_names[c], scores[c], KL_COLUMN);
        if (c == KL_BY_SILHOUETTE) kl_add_field(job, result, "inertia", inertia, KL_COLUMN);
    }
    kl_add_field(job, result, "iterations", iterations, KL_COLUMN);
    kl_add_field(job, result, "best_k", kl_integer(job, k_at(run, KL_MAX(best, 0))), 0);
    kl_add_field(job, result, "criterion", kl_string(job, kl_criterion_names[run->options.criterion]), 0);
    kl_add_field(job, result, "metric", kl_string(job, "sqeuclidean"), 0);
    return result;
}

static void note_what_stands_out(const sweep *run)
{
    kl_job *job = run->job;
    const kl_fit *fit = best_replicate(run, 0);
    int64_t labelled = 0;
    for (int32_t label = 0; label < fit->set.k; label++) labelled += run->fits.sizes[fit->set.first + label];
    if (labelled < run->points.rows)
        kl_note(job, "rows with a missing value have label -1: %s of them",
                kl_count_words(run->points.rows - labelled).text);
    int best = run->scored ? best_by(run, run->options.criterion) : -1;
    if (best > 0 && best == run->k_count - 1)
        kl_note(job, "the best k, %d, is the largest tried: a larger one may be better", k_at(run, best));
}

static kl_status fit_all(sweep *run, kl_value *value)
{
    kl_job *job = run->job;
    kl_fit_options *options = &run->options;
    if (options->replicates > 1 && options->seeding != KL_INIT_KMEANS_PLUS_PLUS) {
        kl_note(job, "replicates= is ignored: with this init= every replicate would be the same");
        options->replicates = 1;
    }
    double clusters = 0;
    for (int64_t i = 0; i < options->k_count; i++)
        clusters += ((double)options->ks[i] + 8) * options->replicates;
    kl_stop_rule rule;
    if (kl_points_open(job, value, options->scoring.skip_missing,
                       clusters * (double)KL_MIN(options->iterations + 2, 20), &run->points) != KL_OK ||
        kl_stop_rule_for(&run->points, options->iterations, options->tolerance, &rule) != KL_OK ||
        open_fits(run) != KL_OK || kl_seed(&run->fits, options) != KL_OK)
        return job->status;

    while (kl_iterate(&run->fits, rule, 0.9))
        if (run->scored && kl_wants_partial(job) && harvest(run, job->progress) == KL_OK)
            kl_publish(job, curves(run));
    if (harvest(run, 1) == KL_OK) note_what_stands_out(run);
    return kl_pull(job, run->fits.label_memory);
}

static kl_value *result_at(sweep *run, int index)
{
    return kl_fit_result(&run->fits, best_replicate(run, index), run->options.replicates > 1);
}

static kl_value *sweep_result(sweep *run)
{
    kl_job *job = run->job;
    kl_value *result = curves(run), *fits = kl_container(job, KL_LIST);
    for (int i = 0; i < run->k_count; i++) kl_add_field(job, fits, "", result_at(run, i), 0);
    if (job->status == KL_OK) {
        int best = best_by(run, run->options.criterion);
        const kl_value *chosen = fits->fields[KL_MAX(best, 0)].value;
        const kl_field *labels = kl_find_field(chosen, "labels");
        kl_add_field(job, result, "labels", kl_retain(labels->value), labels->flags);
        kl_add_field(job, result, "centroids", kl_retain(kl_get(chosen, "centroids")), KL_LONG);
    }
    kl_add_field(job, result, "fits", fits, KL_HIDDEN);
    return result;
}

static kl_status run_fits(sweep run, kl_value *value, kl_value **out)
{
    kl_value *result = NULL;
    if (fit_all(&run, value) == KL_OK) result = run.scored ? sweep_result(&run) : result_at(&run, 0);
    kl_fits_close(&run.fits);
    kl_points_close(&run.points);
    return kl_deliver(run.job, result, out);
}

kl_status kl_sweep(kl_job *job, kl_value *value, kl_fit_options options, kl_value **out)
{
    return run_fits((sweep){.job = job, .options = options, .scored = true}, value, out);
}

kl_status kl_kmeans(kl_job *job, kl_value *value, kl_fit_options options, kl_value **out)
{
    return run_fits((sweep){.job = job, .options = options}, value, out);
}

kl_status kl_pick(kl_job *job, kl_value *result, int64_t k, kl_value **out)
{
    if (result->kind != KL_RESULT || result->type != KL_SWEEP_RESULT)
        return kl_fail(job, KL_INVALID, "pick takes the result of a sweep, as in: s = sweep x; pick s k=3");
    const kl_value *fits = kl_get(result, "fits");
    char tried[300] = "";
    for (int i = 0; i < fits->field_count; i++) {
        kl_value *fit = fits->fields[i].value;
        if (kl_integer_at(kl_get(fit, "k"), 0) == k) return kl_deliver(job, kl_retain(fit), out);
        kl_list_words(tried, sizeof tried, kl_real_words(kl_real_at(kl_get(fit, "k"), 0)).text);
    }
    return kl_fail(job, KL_INVALID, "the sweep did not try k=%ld. It has: %s", k, tried);
}
