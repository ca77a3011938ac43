/* A sweep's best k, its result, and its notes. */
#include <stdio.h>

#include "engine/cluster/kmeans_report.h"
#include "engine/cluster/sweep.h"
#include "engine/cluster/verdict.h"
#include "engine/core/small_string.h"

const char *const kl_criterion_names[KL_CRITERIA + 1] = {"silhouette", "calinski_harabasz", "davies_bouldin",
                                                         "gap"};

/* The index of the smallest k whose gap is within one standard error of the next one's, or -1 without gaps.
 */
static int best_by_gap(const kl_sweep_state *sweep)
{
    const kl_scores *scores = sweep->scores;
    if (isnan(scores[0].by[KL_BY_GAP])) return -1;
    int best = 0;
    while (best + 1 < sweep->run.k_count &&
           scores[best].by[KL_BY_GAP] < scores[best + 1].by[KL_BY_GAP] - scores[best + 1].gap_error)
        best++;
    return best;
}

/* The index of the k with the best score, other than the one at `except`; or -1 if none has one. */
static int top_scorer(const kl_sweep_state *sweep, kl_criterion criterion, int except)
{
    int best = -1;
    double sign = criterion == KL_BY_DAVIES_BOULDIN ? -1 : 1, best_score = -(double)INFINITY;
    for (int i = 0; i < sweep->run.k_count; i++) {
        if (i == except || !(sign * sweep->scores[i].by[criterion] > best_score)) continue;
        best_score = sign * sweep->scores[i].by[criterion];
        best = i;
    }
    return best;
}

/* The index of the best k so far by a criterion, or -1 if none has a score. */
static int best_by(const kl_sweep_state *sweep, kl_criterion criterion)
{
    return criterion == KL_BY_GAP ? best_by_gap(sweep) : top_scorer(sweep, criterion, -1);
}

/* Adds a list by k of the member of kl_scores that lies at `offset`. It has NaN where that k has not
 * finished. */
static void add_scores(const kl_sweep_state *sweep, kl_value *result, const char *name, size_t offset)
{
    kl_value *list = kl_vector(sweep->run.job, KL_FLOAT64, sweep->run.k_count);
    for (int i = 0; list && i < sweep->run.k_count; i++)
        ((double *)list->data)[i] = kl_best_fit(&sweep->run, i)
                                        ? *(const double *)((const char *)&sweep->scores[i] + offset)
                                        : (double)NAN;
    kl_add_field(sweep->run.job, result, name, list, KL_COLUMN);
}

static void add_criterion(const kl_sweep_state *sweep, kl_value *result, kl_criterion criterion)
{
    add_scores(sweep, result, kl_criterion_names[criterion],
               offsetof(kl_scores, by) + criterion * sizeof(double));
}

kl_value *kl_sweep_curves(const kl_sweep_state *sweep)
{
    const kl_kmeans_run *run = &sweep->run;
    const kl_fit_options *options = &run->options;
    kl_job *job = run->job;
    kl_value *ks = kl_vector(job, KL_INT64, run->k_count),
             *inertias = kl_vector(job, KL_FLOAT64, run->k_count),
             *iterations = kl_vector(job, KL_INT64, run->k_count);
    for (int i = 0; job->status == KL_OK && i < run->k_count; i++) {
        const kl_fit *fit = kl_best_fit(run, i);
        ((int64_t *)ks->data)[i] = kl_k_at(run, i);
        ((double *)inertias->data)[i] = fit ? kl_unscaled_inertia(run, fit) : (double)NAN;
        ((int64_t *)iterations->data)[i] = fit ? fit->iterations : 0;
    }
    int best = best_by(sweep, options->criterion);
    kl_value *result = kl_result(job, KL_SWEEP_RESULT);
    kl_add_field(job, result, "k", ks, KL_COLUMN);
    add_criterion(sweep, result, KL_BY_SILHOUETTE);
    if (options->scoring.sample)
        add_scores(sweep, result, "standard_error", offsetof(kl_scores, silhouette_error));
    kl_add_field(job, result, "inertia", inertias, KL_COLUMN);
    add_criterion(sweep, result, KL_BY_CALINSKI_HARABASZ);
    add_criterion(sweep, result, KL_BY_DAVIES_BOULDIN);
    if (options->criterion == KL_BY_GAP) {
        add_criterion(sweep, result, KL_BY_GAP);
        add_scores(sweep, result, "gap_error", offsetof(kl_scores, gap_error));
    }
    kl_add_field(job, result, "iterations", iterations, KL_COLUMN);
    kl_add_field(job, result, "best_k", kl_integer(job, kl_k_at(run, KL_MAX(best, 0))), 0);
    kl_add_field(job, result, "criterion", kl_string(job, kl_criterion_names[options->criterion]), 0);
    kl_add_field(job, result, "metric", kl_string(job, kl_metric_names[options->scoring.metric]), 0);
    return result;
}

/* Returns how many times better a criterion scores k number `own` than k number `chosen`. Each is a ratio of
 * the distances between clusters to those within: for the silhouette, that is 1 / (1 - score). */
static double preference(const kl_sweep_state *sweep, kl_criterion criterion, int own, int chosen)
{
    double best = sweep->scores[own].by[criterion], other = sweep->scores[chosen].by[criterion];
    return criterion == KL_BY_SILHOUETTE       ? (1 - other) / (1 - best)
           : criterion == KL_BY_DAVIES_BOULDIN ? other / best
                                               : best / other;
}

/* The criteria's curves are often so flat that their peaks differ and mean nothing. They disagree only if one
 * scores its own k a quarter better than the chosen one. */
static void note_disagreement(const kl_sweep_state *sweep)
{
    char choices[300] = "";
    bool differ = false;
    int chosen = best_by(sweep, sweep->run.options.criterion);
    for (kl_criterion criterion = 0; criterion < KL_CRITERIA; criterion++) {
        char choice[60];
        int best = best_by(sweep, criterion);
        if (best < 0) continue;
        snprintf(choice, sizeof choice, "%s picks k=%d", kl_criterion_names[criterion],
                 kl_k_at(&sweep->run, best));
        kl_append_to_list(choices, sizeof choices, choice);
        differ |= chosen >= 0 && best != chosen && preference(sweep, criterion, best, chosen) >= 1.25;
    }
    if (differ) kl_note(sweep->run.job, "the criteria disagree: %s", choices);
}

kl_value *kl_sweep_report(kl_sweep_state *sweep)
{
    kl_kmeans_run *run = &sweep->run;
    kl_job *job = run->job;
    int best = best_by(sweep, run->options.criterion);
    kl_value *fits = kl_fit_results(run), *result = kl_sweep_curves(sweep);
    if (job->status == KL_OK) {
        const kl_value *chosen = fits->fields[KL_MAX(best, 0)].value;
        const kl_field *labels = kl_find_field(chosen, "labels");
        kl_add_field(job, result, "labels", kl_retain(labels->value), labels->flags);
        kl_add_field(job, result, "centroids", kl_retain(kl_get(chosen, "centroids")), KL_LONG);
    }
    kl_add_field(job, result, "fits", fits, KL_HIDDEN);

    kl_note_skipped_rows(run);
    if (best > 0 && best == run->k_count - 1)
        kl_note(job, "the best k, %d, is the largest tried: a larger one may be better", kl_k_at(run, best));
    note_disagreement(sweep);
    kl_note_column_scales(&run->points);
    if (job->status == KL_OK && run->options.checks)
        kl_add_verdict(run, KL_MAX(best, 0), top_scorer(sweep, KL_BY_SILHOUETTE, best), result);
    return result;
}

kl_status kl_pick(kl_job *job, kl_value *result, int64_t k, kl_value **out)
{
    if (!kl_is_result(result, KL_SWEEP_RESULT))
        return kl_fail(job, KL_INVALID, "pick takes the result of a sweep, as in: s = sweep x; pick s k=3");
    const kl_value *fits = kl_get(result, "fits");
    char tried[300] = "";
    for (int i = 0; i < fits->field_count; i++) {
        kl_value *fit = fits->fields[i].value;
        if (kl_integer_at(kl_get(fit, "k"), 0) == k) return kl_deliver(job, kl_retain(fit), out);
        kl_append_to_list(tried, sizeof tried, kl_format_real(kl_real_at(kl_get(fit, "k"), 0)).text);
    }
    return kl_fail(job, KL_INVALID, "the sweep did not try k=%ld. It has: %s", k, tried);
}
