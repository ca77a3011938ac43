#include "engine/cluster/assign.h"

#include "engine/cluster/clusterings.h"
#include "engine/cluster/recomputed.h"
#include "engine/core/computed.h"
#include "engine/core/operand.h"
#include "engine/core/wording.h"
#include "engine/data/distances.h"
#include "engine/data/replay.h"
#include "engine/data/steps.h"
#include "engine/neighbors/index.h"

typedef struct {
    kl_value *labels, *distances;
    bool is_narrowed;
} assignment;

static double work_an_element(const kl_value *centroids)
{
    return 32 + (double)kl_rows(centroids);
}

static void label_rows(kl_clusterings *all, kl_value *centroids, assignment *made)
{
    kl_job *job = all->job;
    kl_label_store *store = &all->labels;
    const kl_set set = *all->sets.all.host_list;
    kl_set_centroids(all, set, centroids->data, all->points->scale);
    if (!store->is_kept) {
        kl_upload(job, all->centroids);
        made->labels = kl_recomputed(all, set, KL_ROW_LABELS, 0);
        return;
    }
    kl_label_by_centroids(all);
    made->labels = kl_view(job, store->on_host, 0, all->points->rows);
    made->is_narrowed = !store->wide;
}

static assignment assign_rows(kl_job *job, kl_value *rows, kl_value *centroids, kl_metric metric)
{
    const int32_t k = (int32_t)kl_rows(centroids);
    assignment made = {0};
    kl_points points;
    kl_clusterings all = {.arena.job = job};
    if (kl_points_open(job, rows,
                       (kl_scoring){metric, .skip_missing = true, .columns = kl_columns(centroids)}, 0,
                       &points) == KL_OK &&
        kl_clusterings_open(&all, &points, &k, 1, (kl_given_labels){0}) == KL_OK) {
        kl_begin_step(job, 0.7);
        label_rows(&all, centroids, &made);
    }
    kl_clusterings_close(&all);
    kl_begin_step(job, 1);
    made.distances = kl_evaluated(job,
                                  kl_centre_distances(job, &(kl_centred_columns){points.array, centroids}, 1,
                                                      &(kl_groups){made.labels, .count = k}),
                                  NULL);
    kl_points_close(&points);
    return made;
}

static assignment assign_none(kl_job *job, int64_t rows)
{
    const assignment made = {kl_vector(job, KL_INT32, rows), .distances = kl_vector(job, KL_FLOAT64, rows)};
    for (int64_t row = 0; job->status == KL_OK && row < rows; row++) {
        ((int32_t *)made.labels->data)[row] = KL_NO_LABEL;
        ((double *)made.distances->data)[row] = KL_NAN;
    }
    return made;
}

/* Returns the rows of a matrix that have no missing cell. `kept` receives their numbers. */
static kl_value *complete_rows(kl_job *job, const kl_value *matrix, int64_t columns, int64_t *kept)
{
    int64_t count = 0;
    for (int64_t row = 0, rows = kl_elements(matrix) / columns; row < rows; row++) {
        int64_t present = 0;
        while (present < columns && !isnan(kl_real_at(matrix, row * columns + present))) present++;
        if (present == columns) kept[count++] = row;
    }
    return kl_fetch_rows(job, matrix, columns, kept, count);
}

static assignment assign_by_nearest_row(kl_job *job, kl_value *rows, const kl_value *fit, kl_metric metric)
{
    kl_value *fitted = kl_get(fit, "rows"), *matrix = kl_in_memory(job, rows);
    const int64_t columns = kl_elements(fitted) / kl_elements(kl_get(fit, "labels")),
                  count = kl_elements(rows) / columns;
    const assignment made = assign_none(job, count);
    int64_t *kept = kl_allocate(job, count, sizeof *kept);
    kl_value *complete = kept ? complete_rows(job, matrix, columns, kept) : NULL;
    if (complete && kl_rows(complete) > 0) {
        kl_index index;
        kl_index_open(&index, job, fitted, complete, metric);
        if (job->status == KL_INVALID && kl_rows(complete) < count)
            kl_explain(job, "among the rows with no missing value, ");
        kl_begin_step(job, 1);
        kl_value *nearest = kl_find_nearest(&index, 1);
        for (int64_t i = 0; nearest && i < kl_rows(complete); i++) {
            const kl_match match = ((const kl_match *)nearest->data)[i];
            ((int32_t *)made.labels->data)[kept[i]] =
                (int32_t)kl_integer_at(kl_get(fit, "labels"), match.index);
            ((double *)made.distances->data)[kept[i]] = fabs(match.score) / index.scale / index.scale;
        }
        kl_release(nearest);
        kl_index_close(&index);
    }
    kl_release(complete);
    kl_release(matrix);
    kl_free(kept);
    return made;
}

static kl_value *report(kl_job *job, assignment made, int64_t k, const kl_value *rows, bool has_noise)
{
    kl_value *counted = kl_count_quietly(job, made.labels, k), *result = kl_result(job, KL_ASSIGN_RESULT);
    if (result) {
        const int64_t count = kl_elements(made.labels),
                      skipped = count - kl_integer_at(kl_get(counted, "total"), 0);
        if (skipped > 0)
            kl_note(job, "rows with a missing value%s have label %s: %s of them",
                    has_noise ? ", or whose nearest row is noise," : "", kl_no_label_name(job),
                    kl_format_count(skipped).text);
        if (kl_rows(rows) == count) {
            made.labels->row_names = kl_texts_retain(rows->row_names);
            made.distances->row_names = kl_texts_retain(rows->row_names);
        }
        kl_add_field(job, result, "cluster", kl_retain(kl_get(counted, "value")), KL_COLUMN);
        kl_add_field(job, result, "size", kl_retain(kl_get(counted, "count")), KL_COLUMN);
    }
    kl_add_field(job, result, "labels", made.labels, KL_LONG | (made.is_narrowed ? KL_NARROWED : 0));
    kl_add_field(job, result, "distance", made.distances, KL_LONG);
    kl_release(counted);
    return result;
}

/* Returns what new rows are compared with: a fit's centroids, or if it has none, its own rows. */
static kl_value *reference_of(kl_job *job, const kl_value *fit)
{
    const bool is_fit = fit->kind == KL_RESULT && kl_get(fit, "labels");
    kl_value *reference = !is_fit                    ? NULL
                          : kl_get(fit, "centroids") ? kl_get(fit, "centroids")
                                                     : kl_get(fit, "rows");
    if (!reference)
        kl_fail(job, KL_INVALID,
                "model= takes the result of kmeans, sweep, pick, cluster, hdbscan or hierarchy, and this %s "
                "has no centroids or fitted rows",
                kl_kind_name(fit));
    else if (kl_is_partition(fit) && kl_elements(kl_get(fit, "size")) == 0)
        kl_fail(job, KL_INVALID, "the model has only noise, and no cluster to assign rows to");
    return job->status == KL_OK ? reference : NULL;
}

static kl_value *assign_to_centroids(kl_job *job, kl_value *matrix, kl_value *centroids, kl_metric metric,
                                     const kl_value *rows)
{
    kl_extent extent = kl_no_extent();
    const kl_sparse *sparse = kl_sparse_of(matrix);
    if (!sparse && kl_find_extent(job, matrix, &extent) != KL_OK) return NULL;
    const int64_t count = kl_elements(matrix) / kl_columns(centroids);
    const bool is_all_missing = !sparse && extent.low > extent.high && !(extent.flags & KL_HAS_INFINITY);
    return report(job,
                  count == 0 || is_all_missing ? assign_none(job, count)
                                               : assign_rows(job, matrix, centroids, metric),
                  kl_rows(centroids), rows, false);
}

kl_status kl_assign(kl_job *job, kl_value *rows, kl_value *fit, bool prepares, kl_value **out)
{
    kl_value *reference = job->status == KL_OK ? reference_of(job, fit) : NULL;
    if (!reference) return job->status;
    if (rows->kind != KL_TABLE && !kl_as_symbols(job, rows)) return job->status;
    if (!kl_get(fit, "centroids")) kl_prefer_tree(job, reference);
    kl_choose_device(job, work_an_element(reference) * (double)kl_rows(rows) * (double)kl_columns(reference));
    const kl_stage outer = kl_begin_stage(job, prepares && fit->steps ? 0.5 : 0);
    kl_value *matrix = kl_prepare_like(job, rows, prepares ? fit : NULL, reference), *result = NULL;
    kl_end_stage(job, outer);
    if (job->status == KL_OK) {
        const kl_metric metric = kl_last_step(fit, KL_COSINE_STEP) ? KL_COSINE : KL_SQEUCLIDEAN;
        result = kl_get(fit, "centroids")
                     ? assign_to_centroids(job, matrix, reference, metric, rows)
                     : report(job, assign_by_nearest_row(job, matrix, fit, metric),
                              kl_elements(kl_get(fit, "size")), rows, kl_get(fit, "noise"));
    }
    kl_release(matrix);
    return kl_deliver(job, result, out);
}
