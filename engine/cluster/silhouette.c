/* The silhouette of a labelling that the user brings. */
#include <stdlib.h>

#include "engine/cluster/fits.h"
#include "engine/core/operand.h"
#include "engine/core/words.h"
#include "engine/count/count.h"

typedef struct {
    kl_job *job;
    kl_points points;
    kl_fits fits;
    kl_value *names; /* [code]: the labels that occur */
    kl_value *values;
    void *neighbors;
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

/* Gives the fit its labels: the codes, less the rows that are left out. */
static kl_status take_codes(scoring_run *run, const int32_t *codes, kl_silhouette_options options)
{
    kl_job *job = run->job;
    int32_t ignored = options.ignore ? code_of(run->names, options.ignore) : KL_NO_LABEL;
    if (options.ignore && ignored == KL_NO_LABEL)
        kl_note(job, "no row has the label %s, so none is ignored", options.ignore);
    if (code_of(run->names, "-1") != KL_NO_LABEL && code_of(run->names, "-1") != ignored)
        kl_note(job, "label -1 is scored as a cluster. If it marks noise, add ignore=-1");

    kl_labels labels = kl_host_labels(&run->fits);
    int64_t skipped = 0;
    for (int64_t row = 0; row < run->points.rows; row++) {
        if (codes[row] == KL_NO_LABEL && !options.scoring.skip_missing)
            return kl_fail(job, KL_INVALID,
                           "the label of row %ld is missing. To leave such rows out, add missing=skip", row);
        bool skip =
            codes[row] == KL_NO_LABEL || (run->points.has_missing && !kl_is_complete(&run->points, row));
        skipped += skip;
        kl_set_label(labels, 0, row, skip || codes[row] == ignored ? KL_NO_LABEL : codes[row]);
    }
    if (skipped)
        kl_note(job, "rows with a missing value or label are left out: %s of them",
                kl_count_words(skipped).text);
    kl_stage(job, kl_is_pairwise(options.scoring.metric) ? 0.02 : 0.2);
    return kl_fits_take_labels(&run->fits);
}

static kl_status take_labels(scoring_run *run, kl_value *given, kl_silhouette_options options)
{
    kl_job *job = run->job;
    kl_value *codes = NULL;
    if (kl_encode_labels(job, given, run->points.rows, &run->names, &codes) == KL_OK &&
        kl_fits_open(&run->fits, &run->points, (int32_t[]){(int32_t)KL_MAX(1, kl_elements(run->names))}, 1) ==
            KL_OK)
        take_codes(run, codes->data, options);
    kl_release(codes);
    return job->status;
}

static kl_status score_rows(scoring_run *run, kl_scoring scoring)
{
    kl_job *job = run->job;
    int64_t rows = run->points.rows, label_size = kl_dtype_size(run->fits.labels->dtype);
    run->values = kl_vector(job, KL_FLOAT64, rows);
    run->neighbors = kl_take(&run->fits.arena, rows, label_size);
    kl_stage(job, kl_is_pairwise(scoring.metric) ? 0.03 : 0.4);
    if (kl_measure(&run->fits) != KL_OK) return job->status;

    for (int64_t row = 0; row < rows; row++) ((double *)run->values->data)[row] = (double)NAN;
    memset(run->neighbors, 0xff, (size_t)(rows * label_size));
    run->fits.each->state = KL_CHOSEN;
    kl_stage(job, 1);
    kl_score(&run->fits, scoring, &(kl_row_scores){run->values->data, run->neighbors});
    if (isnan(run->fits.each->scores[KL_BY_SILHOUETTE]))
        kl_note(job, "the silhouette needs two clusters or more");
    return job->status;
}

/* An empty vector for labels like the user's: int32 where that holds them all, and -1 too. */
static kl_value *label_vector(const scoring_run *run, int64_t length)
{
    const kl_value *names = run->names;
    int64_t count = kl_elements(names);
    bool small =
        count == 0 || (kl_real_at(names, 0) >= INT32_MIN && kl_real_at(names, count - 1) <= INT32_MAX);
    kl_value *vector = kl_vector(run->job, small ? KL_INT32 : names->dtype, length);
    if (vector) vector->symbols = kl_texts_retain(names->symbols);
    return vector;
}

static void add_clusters(const scoring_run *run, kl_value *result)
{
    kl_job *job = run->job;
    int64_t count = 0, codes = kl_elements(run->names);
    for (int64_t code = 0; code < codes; code++) count += run->fits.sizes[code] > 0;
    struct {
        kl_fixed_sum sum;
        int64_t scored;
    } *sums = kl_allocate(job, codes, sizeof *sums);
    kl_value *cluster = label_vector(run, count), *size = kl_vector(job, KL_INT64, count),
             *mean = kl_vector(job, KL_FLOAT64, count);
    if (job->status == KL_OK) {
        kl_labels labels = kl_host_labels(&run->fits);
        for (int64_t row = 0; row < run->points.rows; row++) {
            double value = ((const double *)run->values->data)[row];
            if (isnan(value)) continue;
            kl_fixed_add(&sums[kl_label(labels, 0, row)].sum, value);
            sums[kl_label(labels, 0, row)].scored++;
        }
        for (int64_t code = 0, at = 0; code < codes; code++) {
            if (run->fits.sizes[code] == 0) continue;
            kl_write_integer(cluster->data, cluster->dtype, at, kl_integer_at(run->names, code));
            ((int64_t *)size->data)[at] = run->fits.sizes[code];
            ((double *)mean->data)[at++] = kl_fixed_value(sums[code].sum) / (double)sums[code].scored;
        }
    }
    kl_free(sums);
    kl_add_field(job, result, "cluster", cluster, KL_COLUMN);
    kl_add_field(job, result, "size", size, KL_COLUMN);
    kl_add_field(job, result, "mean", mean, KL_COLUMN);
}

static kl_value *result_of(const scoring_run *run, kl_scoring scoring)
{
    kl_job *job = run->job;
    kl_value *result = kl_result(job, KL_SILHOUETTE_RESULT), *neighbor = label_vector(run, run->points.rows);
    kl_labels neighbors = {run->neighbors, 0, kl_host_labels(&run->fits).wide};
    for (int64_t row = 0; neighbor && row < run->points.rows; row++) {
        int32_t code = kl_label(neighbors, 0, row);
        kl_write_integer(neighbor->data, neighbor->dtype, row,
                         code == KL_NO_LABEL ? -1 : kl_integer_at(run->names, code));
    }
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
    kl_add_field(job, result, "codes", kl_retain(run->fits.labels),
                 KL_HIDDEN); /* which rise with `cluster` */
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
    kl_release(run.values);
    kl_fits_close(&run.fits);
    kl_points_close(&run.points);
    return kl_deliver(job, result, out);
}
