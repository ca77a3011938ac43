/* The silhouette of a labelling that the user brings. */
#include <stdlib.h>

#include "engine/cluster/replay.h"
#include "engine/cluster/scores.h"
#include "engine/core/operand.h"
#include "engine/core/small_string.h"
#include "engine/count/count.h"

typedef struct {
    kl_job *job;
    kl_points points;
    kl_fits fits;
    kl_value *names; /* [code]: the labels that occur */
    kl_value *given; /* each row's code */
    struct {
        kl_fixed_sum sum;
        int64_t scored;
    } * sums;                             /* [code] */
    kl_value *values, *neighbors, *codes; /* by row; the last two as codes */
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

static kl_status take_labels(scoring_run *run, kl_value *labels, kl_silhouette_options options)
{
    kl_job *job = run->job;
    if (kl_encode_labels(job, labels, run->points.rows, &run->names, &run->given) != KL_OK ||
        kl_fits_open(&run->fits, &run->points, (int32_t[]){(int32_t)KL_MAX(1, kl_elements(run->names))}, 1) !=
            KL_OK)
        return job->status;
    int32_t ignored = options.ignore ? code_of(run->names, options.ignore) : KL_NO_LABEL;
    if (options.ignore && ignored == KL_NO_LABEL)
        kl_note(job, "no row has the label %s, so none is ignored", options.ignore);
    kl_begin_step(job, kl_is_pairwise(options.scoring.metric) ? 0.02 : 0.2);
    int64_t skipped =
        kl_fits_take_labels(&run->fits, (kl_given_labels){run->given, ignored, options.scoring.skip_missing});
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
        kl_set_label((kl_labels){run->codes->data, 0, run->fits.wide}, 0, row, code);
    }
}

/* What took every pair of rows is not worked out again. */
static kl_status score_rows(scoring_run *run, kl_scoring scoring)
{
    kl_job *job = run->job;
    kl_fits *fits = &run->fits;
    int64_t rows = run->points.rows;
    bool holds_rows = kl_is_pairwise(scoring.metric) || kl_results_hold_rows(fits, 20);
    run->sums = kl_arena_alloc(&fits->arena, fits->centroid_count, sizeof *run->sums);
    if (holds_rows) {
        run->values = kl_vector(job, KL_FLOAT64, rows);
        run->neighbors = kl_vector(job, KL_INT32, rows);
        run->codes = kl_vector(job, fits->wide ? KL_INT32 : KL_UINT8, rows);
    }
    kl_begin_step(job, kl_is_pairwise(scoring.metric) ? 0.03 : 0.4);
    if (kl_measure(fits) != KL_OK) return job->status;
    int32_t noise = code_of(run->names, "-1");
    if (noise != KL_NO_LABEL && fits->sizes[noise] > 0)
        kl_note(job, "label -1 is scored as a cluster. If it marks noise, add ignore=-1");

    fits->each->state = KL_CHOSEN;
    kl_begin_step(job, 1);
    kl_score(fits, scoring, &(kl_row_scores){take_scores, run});
    kl_allreduce_sum(job, run->sums, 3 * (int64_t)fits->centroid_count);
    kl_value *by_row[] = {run->values, run->neighbors, run->codes, NULL};
    for (kl_value **array = by_row; *array; array++) kl_allreduce_or(job, (*array)->data, kl_bytes(*array));
    if (!holds_rows) {
        run->values = kl_replay(fits, fits->each, KL_REPLAY_VALUES, scoring.singleton);
        run->neighbors = kl_replay(fits, fits->each, KL_REPLAY_NEIGHBORS, scoring.singleton);
        run->codes = kl_replay(fits, fits->each, KL_REPLAY_LABELS, 0);
    }
    if (isnan(fits->each->scores[KL_BY_SILHOUETTE]))
        kl_note(job, "the silhouette needs two clusters or more");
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
    for (int64_t code = 0; code < codes; code++) count += run->fits.sizes[code] > 0;
    kl_value *cluster = kl_vector(job, label_dtype(run->names), count),
             *size = kl_vector(job, KL_INT64, count), *mean = kl_vector(job, KL_FLOAT64, count);
    if (cluster) cluster->symbols = kl_texts_retain(run->names->symbols);
    for (int64_t code = 0, at = 0; mean && code < codes; code++) {
        if (run->fits.sizes[code] == 0) continue;
        kl_write_integer(cluster->data, cluster->dtype, at, kl_integer_at(run->names, code));
        ((int64_t *)size->data)[at] = run->fits.sizes[code];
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
    job->shares_rows = false; /* or each rank would work its part out now, to hold it */
    kl_value *result = kl_result(job, KL_SILHOUETTE_RESULT),
             *neighbor = kl_mapped(job, run->neighbors, label_dtype(run->names), 1, name_codes, run->names);
    job->shares_rows = shared;
    if (neighbor) neighbor->symbols = kl_texts_retain(run->names->symbols);
    if (neighbor && kl_rows(run->points.array) == run->points.rows) {
        neighbor->row_names = kl_texts_retain(run->points.array->row_names);
        run->values->row_names = kl_texts_retain(run->points.array->row_names);
    }
    kl_add_field(job, result, "silhouette", kl_real(job, run->fits.each->scores[KL_BY_SILHOUETTE]), 0);
    if (scoring.sample)
        kl_add_field(job, result, "standard_error", kl_real(job, run->fits.each->silhouette_error), 0);
    kl_add_field(job, result, "metric", kl_string(job, kl_metric_names[scoring.metric]), 0);
    add_clusters(run, result);
    kl_add_field(job, result, "values", kl_retain(run->values), KL_LONG);
    kl_add_field(job, result, "neighbor", neighbor, KL_LONG);
    kl_add_field(job, result, "codes", kl_retain(run->codes), KL_HIDDEN); /* which rise with `cluster` */
    return result;
}

kl_status kl_silhouette(kl_job *job, kl_value *value, kl_value *labels, kl_silhouette_options options,
                        kl_value **out)
{
    scoring_run run = {.job = job};
    kl_value *result = NULL;
    if (kl_points_open(job, value, options.scoring, 100 + kl_pair_work(value, options.scoring),
                       &run.points) == KL_OK &&
        take_labels(&run, labels, options) == KL_OK && score_rows(&run, options.scoring) == KL_OK)
        result = result_of(&run, options.scoring);
    kl_release(run.names);
    kl_release(run.given);
    kl_release(run.values);
    kl_release(run.neighbors);
    kl_release(run.codes);
    kl_fits_close(&run.fits);
    kl_points_close(&run.points);
    return kl_deliver(job, result, out);
}
