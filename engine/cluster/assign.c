#include "engine/cluster/assign.h"

#include "engine/cluster/clusterings.h"
#include "engine/cluster/recomputed.h"
#include "engine/core/computed.h"
#include "engine/core/operand.h"
#include "engine/core/wording.h"
#include "engine/data/distances.h"
#include "engine/data/replay.h"
#include "engine/data/select.h"
#include "engine/data/steps.h"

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
    kl_upload(job, all->centroids);
    if (!store->is_kept) {
        made->labels = kl_recomputed(all, set, KL_ROW_LABELS, 0);
        return;
    }
    const kl_sets sets = kl_select_all_sets(&all->sets);
    for (kl_cursor at = kl_blocks(&store->source, kl_assign_cost(store, sets)); kl_next_block(&at);)
        kl_compute_labels(store, sets, at.block);
    kl_prefault_host_labels(store);
    kl_gather_labels(store, sets);
    made->labels = kl_view(job, store->on_host, 0, all->points->rows);
    made->is_narrowed = !store->wide;
}

static assignment assign_rows(kl_job *job, kl_value *rows, kl_value *centroids, kl_metric metric)
{
    const int32_t k = (int32_t)kl_rows(centroids);
    assignment made = {0};
    kl_points points;
    kl_clusterings all = {.arena.job = job};
    if (kl_points_open(job, rows, (kl_scoring){metric, .skip_missing = true}, 0, &points) == KL_OK &&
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

/* Clustering reads a 1 x d array as d rows, so a lone row is assigned as two. */
static assignment assign_lone_row(kl_job *job, kl_value *row, kl_value *centroids, kl_metric metric)
{
    kl_value *twice = NULL;
    kl_select(job, row, (kl_select_options){.rows = (const int64_t[]){0, 0}, .row_count = 2}, &twice);
    assignment made = assign_rows(job, twice, centroids, metric);
    kl_value **vectors[] = {&made.labels, &made.distances};
    for (int i = 0; i < KL_LENGTH(vectors); i++) {
        kl_value *both = kl_in_memory(job, *vectors[i]);
        kl_release(*vectors[i]);
        *vectors[i] = kl_view(job, both, 0, 1);
        kl_release(both);
    }
    kl_release(twice);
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

static kl_value *report(kl_job *job, assignment made, int64_t k, const kl_value *rows)
{
    kl_value *counted = kl_count_quietly(job, made.labels, k), *result = kl_result(job, KL_ASSIGN_RESULT);
    if (result) {
        const int64_t count = kl_elements(made.labels),
                      skipped = count - kl_integer_at(kl_get(counted, "total"), 0);
        if (skipped > 0)
            kl_note(job, "rows with a missing value have label %s: %s of them", kl_no_label_name(job),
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

static kl_value *centroids_of(kl_job *job, const kl_value *fit)
{
    kl_value *centroids = fit->kind == KL_RESULT ? kl_get(fit, "centroids") : NULL;
    if (!centroids)
        kl_fail(job, KL_INVALID,
                "model= takes the result of kmeans, sweep or pick, and this %s has no centroids",
                kl_kind_name(fit));
    return centroids;
}

kl_status kl_assign(kl_job *job, kl_value *rows, kl_value *fit, bool prepares, kl_value **out)
{
    kl_value *centroids = job->status == KL_OK ? centroids_of(job, fit) : NULL;
    if (!centroids) return job->status;
    if (rows->kind != KL_TABLE && !kl_as_symbols(job, rows)) return job->status;
    kl_choose_device(job, work_an_element(centroids) * (double)kl_rows(rows) * (double)kl_columns(centroids));
    const kl_stage outer = kl_begin_stage(job, prepares && fit->steps ? 0.5 : 0);
    kl_value *matrix = kl_prepare_like(job, rows, prepares ? fit : NULL, centroids), *result = NULL;
    kl_end_stage(job, outer);
    kl_extent extent = kl_no_extent();
    const kl_sparse *sparse = matrix ? kl_sparse_of(matrix) : NULL;
    if (matrix && !sparse) kl_find_extent(job, matrix, &extent);
    if (job->status == KL_OK) {
        const kl_metric metric = kl_last_step(fit, KL_COSINE_STEP) ? KL_COSINE : KL_SQEUCLIDEAN;
        const int64_t count = kl_elements(matrix) / kl_columns(centroids);
        const bool is_all_missing = !sparse && extent.low > extent.high && !(extent.flags & KL_HAS_INFINITY);
        result = report(job,
                        count == 0 || is_all_missing
                            ? assign_none(job, count)
                            : (count == 1 ? assign_lone_row : assign_rows)(job, matrix, centroids, metric),
                        kl_rows(centroids), rows);
    }
    kl_release(matrix);
    return kl_deliver(job, result, out);
}
