#include "engine/neighbors/neighbors.h"

#include "engine/core/operand.h"
#include "engine/core/wording.h"
#include "engine/neighbors/index.h"

static void find_by_distance(kl_score_matrix *found, kl_value *rows, kl_value *among, kl_metric metric)
{
    kl_job *job = found->arena.job;
    kl_index index;
    kl_index_open(&index, job, among ? among : rows, among ? rows : NULL, KL_SQEUCLIDEAN);
    kl_begin_step(job, 1);
    kl_release(found->best);
    found->best = kl_find_nearest(&index, found->top_k.top);
    if (kl_score_matrix_finish(found) == KL_OK) {
        double *scores = found->score->data;
        const int64_t count = kl_elements(found->score);
#pragma omp parallel for num_threads(job->threads) if (count > 1 << 16)
        for (int64_t i = 0; i < count; i++)
            scores[i] = (metric == KL_EUCLIDEAN ? sqrt(fabs(scores[i])) : fabs(scores[i]) / index.scale) /
                        index.scale;
    }
    kl_index_close(&index);
}

static void refuse_zero_rows(kl_job *job, const kl_value *array, const char *name)
{
    const int64_t columns = kl_columns(array);
    for (int64_t row = 0; job->status == KL_OK && row < kl_rows(array); row++) {
        int64_t zeros = 0;
        while (zeros < columns && kl_real_at(array, row * columns + zeros) == 0) zeros++;
        if (zeros == columns)
            kl_fail(
                job, KL_INVALID,
                "row %ld of %s is all zero, so it has no direction and no cosine. Leave it out with select",
                kl_caller_index(job, row), name);
    }
}

static void find_by_cosine(kl_score_matrix *found, kl_value *rows, kl_value *among)
{
    kl_job *job = found->arena.job;
    refuse_zero_rows(job, rows, "X");
    if (among) refuse_zero_rows(job, among, "Y");
    if (job->status == KL_OK) kl_score_rows(found, rows, NULL, among ? among : rows);
    if (kl_score_matrix_finish(found) != KL_OK) return;
    double *scores = found->score->data;
    const int64_t count = kl_elements(found->score);
#pragma omp parallel for num_threads(job->threads) if (count > 1 << 16)
    for (int64_t i = 0; i < count; i++) scores[i] = kl_rounded_score(1 - scores[i]);
}

static kl_value *report(kl_score_matrix *found, const kl_value *rows, const kl_value *among, kl_metric metric)
{
    kl_job *job = found->arena.job;
    kl_value *result = kl_result(job, KL_NEIGHBORS_RESULT);
    if (!result) return NULL;
    found->index->row_names = kl_texts_retain(rows->row_names);
    found->score->row_names = kl_texts_retain(rows->row_names);
    kl_add_field(job, result, "shape", kl_vector_from(job, KL_INT64, 2, found->index->shape), 0);
    kl_add_field(job, result, "metric", kl_string(job, kl_metric_names[metric]), 0);
    kl_add_field(job, result, "index", kl_retain(found->index), KL_LONG);
    kl_add_field(job, result, "distance", kl_retain(found->score), KL_LONG);
    kl_add_field(job, result, "b_rows", kl_carrier_of_names(job, among->row_names), KL_HIDDEN);
    return result;
}

kl_status kl_neighbors(kl_job *job, kl_value *rows, kl_value *among, int64_t top, kl_metric metric,
                       kl_value **out)
{
    kl_value *a = kl_retain(kl_as_numbers(job, rows)), *b = kl_retain(among ? kl_as_numbers(job, among) : a),
             *result = NULL;
    kl_match_widths(job, &a, &b, "XY");
    if (job->status == KL_OK) {
        kl_score_matrix found = kl_score_matrix_open(job, kl_rows(a), kl_rows(b), top, among ? -1 : 0);
        kl_forecast_stage(job, "finding the neighbours", "Fewer columns are quicker: see pca");
        if (job->status == KL_OK && metric == KL_COSINE) find_by_cosine(&found, a, among ? b : NULL);
        else if (job->status == KL_OK) find_by_distance(&found, a, among ? b : NULL, metric);
        result = report(&found, a, b, metric);
        kl_score_matrix_free(&found);
    }
    kl_release(a);
    kl_release(b);
    return kl_deliver(job, result, out);
}
