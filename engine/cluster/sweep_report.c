/* A sweep's best k, its result, and its notes. */
#include <stdio.h>

#include "engine/cluster/sweep.h"
#include "engine/core/small_string.h"
#include "engine/data/columns.h"

/* The smallest k whose gap is within one standard error of the next one's. */
static int best_by_gap(const sweep *run)
{
    if (!run->best || isnan(run->best[0]->scores[KL_BY_GAP])) return -1;
    int best = 0;
    while (best + 1 < run->k_count &&
           run->best[best]->scores[KL_BY_GAP] <
               run->best[best + 1]->scores[KL_BY_GAP] - run->best[best + 1]->gap_error)
        best++;
    return best;
}

/* The index of the best k so far by a criterion, or -1 if none has a score. */
static int best_by(const sweep *run, kl_criterion criterion)
{
    if (criterion == KL_BY_GAP) return best_by_gap(run);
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

/* One number of each k's fit, found at `offset` within it. NaN where that k has not finished. */
static kl_value *list_of(const sweep *run, size_t offset, double unit)
{
    kl_value *list = kl_vector(run->job, KL_FLOAT64, run->k_count);
    for (int i = 0; list && i < run->k_count; i++) {
        const kl_fit *fit = best_replicate(run, i);
        ((double *)list->data)[i] =
            fit ? *(const double *)((const char *)fit + offset) / unit / unit : (double)NAN;
    }
    return list;
}

kl_value *kl_sweep_inertias(const sweep *run)
{
    return list_of(run, offsetof(kl_fit, inertia), run->points.scale);
}

kl_value *kl_sweep_curves(const sweep *run)
{
    kl_job *job = run->job;
    const kl_fit_options *options = &run->options;
    kl_value *ks = kl_vector(job, KL_INT64, run->k_count),
             *iterations = kl_vector(job, KL_INT64, run->k_count);
    for (int i = 0; job->status == KL_OK && i < run->k_count; i++) {
        ((int64_t *)ks->data)[i] = k_at(run, i);
        ((int64_t *)iterations->data)[i] = best_replicate(run, i) ? best_replicate(run, i)->iterations : 0;
    }
    int best = best_by(run, options->criterion);
    kl_value *result = kl_result(job, KL_SWEEP_RESULT);
    kl_add_field(job, result, "k", ks, KL_COLUMN);
    for (size_t c = 0; c < KL_CRITERIA && (c != KL_BY_GAP || options->criterion == KL_BY_GAP); c++) {
        kl_add_field(job, result, kl_criterion_names[c],
                     list_of(run, offsetof(kl_fit, scores) + c * sizeof(double), 1), KL_COLUMN);
        if (c == KL_BY_SILHOUETTE && options->scoring.sample)
            kl_add_field(job, result, "standard_error", list_of(run, offsetof(kl_fit, silhouette_error), 1),
                         KL_COLUMN);
        if (c == KL_BY_SILHOUETTE) kl_add_field(job, result, "inertia", kl_sweep_inertias(run), KL_COLUMN);
        if (c == KL_BY_GAP)
            kl_add_field(job, result, "gap_error", list_of(run, offsetof(kl_fit, gap_error), 1), KL_COLUMN);
    }
    kl_add_field(job, result, "iterations", iterations, KL_COLUMN);
    kl_add_field(job, result, "best_k", kl_integer(job, k_at(run, KL_MAX(best, 0))), 0);
    kl_add_field(job, result, "criterion", kl_string(job, kl_criterion_names[options->criterion]), 0);
    kl_add_field(job, result, "metric", kl_string(job, kl_metric_names[options->scoring.metric]), 0);
    return result;
}

static void note_disagreement(const sweep *run)
{
    char choices[300] = "";
    bool differ = false;
    for (kl_criterion criterion = 0; criterion < KL_CRITERIA; criterion++) {
        char choice[60];
        int best = best_by(run, criterion);
        if (best < 0) continue;
        snprintf(choice, sizeof choice, "%s picks k=%d", kl_criterion_names[criterion], k_at(run, best));
        kl_append_to_list(choices, sizeof choices, choice);
        differ |= best != best_by(run, run->options.criterion);
    }
    if (differ) kl_note(run->job, "the criteria disagree: %s", choices);
}

/* Judged on rows from all along the array. */
static void note_scales(const kl_points *points)
{
    kl_job *job = points->job;
    int64_t wanted = KL_MIN(points->rows, KL_MAX(128, 16384 / points->columns)),
            *rows = kl_allocate(job, wanted, sizeof *rows);
    for (int64_t i = 0; rows && i < wanted; i++) rows[i] = i * points->rows / wanted;
    kl_value *sample = kl_fetch_rows(job, points->array, points->columns, rows, wanted);
    kl_free(rows);
    kl_moments *moments = sample ? kl_moments_of(job, sample, NULL, 1) : NULL;
    int64_t widest = -1, narrowest = -1;
    for (int64_t j = 0; moments && j < points->columns; j++) {
        if (!(kl_deviation(moments[j]) > 0)) continue;
        if (widest < 0 || kl_deviation(moments[j]) > kl_deviation(moments[widest])) widest = j;
        if (narrowest < 0 || kl_deviation(moments[j]) < kl_deviation(moments[narrowest])) narrowest = j;
    }
    const kl_texts *names = points->array->column_names;
    if (widest >= 0 && kl_deviation(moments[widest]) >= 100 * kl_deviation(moments[narrowest]))
        kl_note(job,
                "column scales differ: column %s spreads %.0f times as far as column %s, and so counts for "
                "far more. To "
                "weigh them alike, use scale first",
                names ? kl_text(names, widest) : kl_format_count(widest).text,
                kl_deviation(moments[widest]) / kl_deviation(moments[narrowest]),
                names ? kl_text(names, narrowest) : kl_format_count(narrowest).text);
    kl_free(moments);
    kl_release(sample);
}

static void note_what_stands_out(const sweep *run)
{
    kl_job *job = run->job;
    const kl_fit *fit = best_replicate(run, 0);
    int64_t labelled = 0;
    for (int32_t label = 0; label < fit->set.k; label++) labelled += run->fits.sizes[fit->set.first + label];
    if (labelled < run->points.rows)
        kl_note(job, "rows with a missing value have label -1: %s of them",
                kl_format_count(run->points.rows - labelled).text);
    int best = run->scored ? best_by(run, run->options.criterion) : -1;
    if (best > 0 && best == run->k_count - 1)
        kl_note(job, "the best k, %d, is the largest tried: a larger one may be better", k_at(run, best));
}

static kl_value *result_at(sweep *run, int index)
{
    return kl_fit_result(&run->fits, best_replicate(run, index), run->holds_labels,
                         run->options.replicates > 1);
}

static kl_value *sweep_result(sweep *run)
{
    kl_job *job = run->job;
    kl_value *result = kl_sweep_curves(run), *fits = kl_container(job, KL_LIST);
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

kl_value *kl_sweep_report(sweep *run)
{
    run->holds_labels =
        kl_results_hold_rows(&run->fits, run->fits.labels ? 0 : run->fits.count * (run->fits.wide ? 4 : 1));
    if (run->holds_labels && kl_gather_labels(&run->fits) != KL_OK) return NULL;
    note_what_stands_out(run);
    if (run->scored) note_disagreement(run);
    if (!run->points.spherical) note_scales(&run->points);
    return run->scored ? sweep_result(run) : result_at(run, 0);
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
