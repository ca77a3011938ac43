/* The silhouette of labels that the user provides. A label's *code* is its index among the distinct
 * labels. */
#include <stdlib.h>

#include "engine/cluster/recomputed.h"
#include "engine/cluster/scores.h"
#include "engine/core/operand.h"
#include "engine/core/small_string.h"
#include "engine/core/wording.h"
#include "engine/count/count.h"

typedef struct {
    kl_job *job;
    kl_points points;
    kl_clusterings clustering;
    kl_mean_silhouette mean;
    kl_value *names; /* [code]: the labels that occur */
    kl_value *given; /* each row's code */
    struct {
        kl_fixed_sum sum;
        int64_t scored;
    } * sums;                             /* [code] */
    kl_value *values, *neighbors, *codes; /* [row]; `neighbors` and `codes` hold codes */
} scoring_run;

/* The code of the label that `text` spells, or KL_NO_LABEL. */
static int32_t code_of(const kl_value *names, const char *text)
{
    char *end;
    long double number = strtold(text, &end); /* which holds any 64-bit integer */
    for (int32_t code = 0; code < kl_elements(names); code++) {
        if (names->symbols ? strcmp(kl_text_at(names, code), text) == 0
                           : end != text && !*end && number == kl_exactly_at(names, code))
            return code;
    }
    return KL_NO_LABEL;
}

/* Sums each cluster's rows. Returns how many rows, on all the ranks, are skipped as missing. */
static int64_t accumulate_given_labels(kl_clusterings *one)
{
    kl_label_store *labels = &one->labels;
    kl_sets sets = kl_select_all_sets(&one->sets);
    int64_t skipped = 0;
    kl_begin_accumulation(&one->sums, sets, true);
    for (kl_cursor at =
             kl_blocks(&labels->source, (kl_cost){.work = 32 * (double)(one->points->columns + 4)});
         kl_next_block(&at);) {
        skipped += kl_compute_labels(labels, sets, at.block);
        kl_accumulate(&one->sums, sets, at.block, kl_stored_labels(labels, at.block), (kl_labels){0});
    }
    kl_end_accumulation(&one->sums);
    kl_allreduce_sum(one->job, &skipped, 1);
    return skipped;
}

static kl_status take_labels(scoring_run *run, kl_value *labels, kl_silhouette_options options)
{
    kl_job *job = run->job;
    kl_stage outer = kl_begin_stage(job, 0);
    kl_encode_labels(job, labels, run->points.rows, &run->names, &run->given);
    kl_end_stage(job, outer);
    if (job->status != KL_OK) return job->status;
    int32_t k = (int32_t)KL_MAX(1, kl_elements(run->names)),
            ignored = options.ignore ? code_of(run->names, options.ignore) : KL_NO_LABEL;
    if (options.ignore && ignored == KL_NO_LABEL)
        kl_note(job, "no row has the label %s, so none is ignored", options.ignore);
    kl_given_labels given = {run->given, ignored, options.scoring.skip_missing};
    if (kl_clusterings_open(&run->clustering, &run->points, &k, 1, given) != KL_OK) return job->status;
    kl_begin_step(job, kl_is_pairwise(options.scoring.metric) ? 0.01 : 0.2);
    int64_t skipped = accumulate_given_labels(&run->clustering);
    if (skipped)
        kl_note(job, "rows with a missing value or label are left out: %s of them",
                kl_format_count(skipped).text);
    return job->status;
}

static void take_scores(void *state, const kl_scored_rows *scored)
{
    const scoring_run *run = state;
    for (int64_t i = 0, row = scored->first; i < scored->count; i++, row++) {
        int32_t code = kl_label(scored->labels, 0, i);
        double value = isnan(scored->values[i]) ? (double)NAN : scored->values[i];
        if (!isnan(value)) {
            kl_fixed_add(&run->sums[code].sum, value);
            run->sums[code].scored++;
        }
        if (!run->values) continue;
        ((double *)run->values->data)[row] = value;
        ((int32_t *)run->neighbors->data)[row] = kl_label(scored->neighbors, 0, i);
        kl_set_label((kl_labels){run->codes->data, 0, run->clustering.labels.wide}, 0, row, code);
    }
}

static kl_status score_rows(scoring_run *run, kl_scoring scoring)
{
    kl_job *job = run->job;
    kl_clusterings *one = &run->clustering;
    const kl_set set = *one->sets.all.host_list;
    int64_t rows = run->points.rows;

    /* Silhouettes that took every pair of rows are too dear to recompute. */
    bool holds_rows = kl_is_pairwise(scoring.metric) || kl_can_hold_rows(&one->labels, 20);
    run->sums = kl_arena_alloc(&one->arena, set.k, sizeof *run->sums);
    if (holds_rows) {
        run->values = kl_vector(job, KL_FLOAT64, rows);
        run->neighbors = kl_vector(job, KL_INT32, rows);
        run->codes = kl_vector(job, one->labels.wide ? KL_INT32 : KL_UINT8, rows);
    }
    kl_begin_step(job, kl_is_pairwise(scoring.metric) ? 0.01 : 0.25);
    if (kl_measure_clusters(one, kl_select_all_sets(&one->sets)) != KL_OK) return job->status;
    int32_t noise = code_of(run->names, "-1");
    if (noise != KL_NO_LABEL && one->sums.sizes[noise] > 0)
        kl_note(job, "label -1 is scored as a cluster. If it marks noise, add %s",
                kl_format_option(job, "ignore", "-1").text);

    kl_begin_step(job, 1);
    kl_score_silhouettes(one, one->sets.all, scoring, &(kl_row_sink){take_scores, run}, &run->mean);
    kl_allreduce_sum(job, run->sums, 3 * (int64_t)set.k);
    kl_value *by_row[] = {run->values, run->neighbors, run->codes, NULL};
    for (kl_value **array = by_row; *array; array++) kl_allreduce_or(job, (*array)->data, kl_bytes(*array));
    if (!holds_rows) {
        run->values = kl_recomputed(one, set, KL_ROW_SILHOUETTES, scoring.singleton);
        run->neighbors = kl_recomputed(one, set, KL_ROW_NEIGHBORS, scoring.singleton);
        run->codes = kl_recomputed(one, set, KL_ROW_LABELS, 0);
    }
    if (isnan(run->mean.mean)) kl_note(job, "the silhouette needs two clusters or more");
    return job->status;
}

/* The type for labels like the user's: int32 where that holds them all, and -1 too. */
static kl_dtype label_dtype(const kl_value *names)
{
    int64_t count = kl_elements(names);
    return count == 0 || (kl_real_at(names, 0) >= INT32_MIN && kl_real_at(names, count - 1) <= INT32_MAX)
               ? KL_INT32
               : names->dtype;
}

static void name_codes(kl_job *job, const kl_value *base, const kl_value *names, const void *from,
                       int64_t first, int64_t count, void *to)
{
    (void)job, (void)base, (void)first;
    const int32_t *codes = from;
    kl_dtype dtype = label_dtype(names);
    for (int64_t i = 0; i < count; i++)
        kl_write_integer(to, dtype, i, codes[i] == KL_NO_LABEL ? -1 : kl_integer_at(names, codes[i]));
}

static void add_clusters(const scoring_run *run, kl_value *result)
{
    kl_job *job = run->job;
    int64_t count = 0, codes = kl_elements(run->names);
    for (int64_t code = 0; code < codes; code++) count += run->clustering.sums.sizes[code] > 0;
    kl_value *cluster = kl_vector(job, label_dtype(run->names), count),
             *size = kl_vector(job, KL_INT64, count), *mean = kl_vector(job, KL_FLOAT64, count);
    if (cluster) cluster->symbols = kl_texts_retain(run->names->symbols);
    for (int64_t code = 0, at = 0; mean && code < codes; code++) {
        if (run->clustering.sums.sizes[code] == 0) continue;
        kl_write_integer(cluster->data, cluster->dtype, at, kl_integer_at(run->names, code));
        ((int64_t *)size->data)[at] = run->clustering.sums.sizes[code];
        ((double *)mean->data)[at++] = kl_fixed_value(run->sums[code].sum) / (double)run->sums[code].scored;
    }
    kl_add_field(job, result, "cluster", cluster, KL_COLUMN);
    kl_add_field(job, result, "size", size, KL_COLUMN);
    kl_add_field(job, result, "mean", mean, KL_COLUMN);
}

static kl_value *result_of(const scoring_run *run, kl_scoring scoring)
{
    kl_job *job = run->job;
    bool shared = job->shares_rows;
    job->shares_rows = false; /* or each rank would compute and store its part now */
    kl_value *result = kl_result(job, KL_SILHOUETTE_RESULT),
             *neighbor = kl_mapped(job, run->neighbors, label_dtype(run->names), 1, name_codes, run->names);
    job->shares_rows = shared;
    if (neighbor) neighbor->symbols = kl_texts_retain(run->names->symbols);
    if (neighbor && kl_rows(run->points.array) == run->points.rows) {
        neighbor->row_names = kl_texts_retain(run->points.array->row_names);
        run->values->row_names = kl_texts_retain(run->points.array->row_names);
    }
    kl_add_field(job, result, "silhouette", kl_real(job, run->mean.mean), 0);
    if (scoring.sample)
        kl_add_field(job, result, "standard_error", kl_real(job, run->mean.standard_error), 0);
    kl_add_field(job, result, "metric", kl_string(job, kl_metric_names[scoring.metric]), 0);
    add_clusters(run, result);
    kl_add_field(job, result, "values", kl_retain(run->values), KL_LONG);
    kl_add_field(job, result, "neighbor", neighbor, KL_LONG);
    kl_add_field(job, result, "codes", kl_retain(run->codes), KL_HIDDEN); /* in the same order as `cluster` */
    return result;
}

kl_status kl_silhouette(kl_job *job, kl_value *value, kl_value *labels, kl_silhouette_options options,
                        kl_value **out)
{
    scoring_run run = {.job = job};
    kl_value *result = NULL;
    if (kl_points_open(job, value, options.scoring, 100 + kl_pairwise_work(value, options.scoring),
                       &run.points) == KL_OK &&
        take_labels(&run, labels, options) == KL_OK && score_rows(&run, options.scoring) == KL_OK)
        result = result_of(&run, options.scoring);
    kl_release(run.names);
    kl_release(run.given);
    kl_release(run.values);
    kl_release(run.neighbors);
    kl_release(run.codes);
    kl_clusterings_close(&run.clustering);
    kl_points_close(&run.points);
    return kl_deliver(job, result, out);
}
