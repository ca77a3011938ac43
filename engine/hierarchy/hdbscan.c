#include "engine/hierarchy/hdbscan.h"

#include "engine/cluster/kmeans_report.h"
#include "engine/core/operand.h"
#include "engine/core/wording.h"
#include "engine/hierarchy/partition.h"

/* Noise and the labelled rows are searched as two components. */
static void label_noise(kl_index *index, int32_t *labels)
{
    kl_arena arena = {.job = index->job};
    int32_t *components = kl_arena_alloc(&arena, index->rows, sizeof *components),
            *noise = kl_arena_alloc(&arena, index->rows, sizeof *noise);
    int64_t count = 0;
    for (int64_t row = 0; noise && row < index->rows; row++) components[row] = labels[row] >= 0;
    kl_constrain(index, (kl_constraints){.components = components});
    for (int64_t i = 0; index->job->status == KL_OK && i < index->rows; i++)
        if (labels[index->order[i]] < 0) noise[count++] = index->order[i];
    kl_value *best = kl_new_matches(index->job, count, 1);
    if (best) memset(best->data, 0xff, (size_t)kl_bytes(best));
    kl_improve_matches(index, noise, count, best);
    for (int64_t i = 0; index->job->status == KL_OK && i < count; i++)
        labels[noise[i]] = labels[((const kl_match *)best->data)[i].index];
    kl_constrain(index, (kl_constraints){0});
    kl_release(best);
    kl_arena_free(&arena);
}

kl_value *kl_branch_labels(kl_index *index, const kl_condensed_tree *tree, bool labels_noise)
{
    kl_value *labels = kl_vector(index->job, KL_INT32, index->rows);
    for (int64_t row = 0; labels && row < index->rows; row++)
        ((int32_t *)labels->data)[row] = kl_cluster_of_row(tree, row);
    if (labels && labels_noise && tree->count > 1) label_noise(index, labels->data);
    return kl_delivered(index->job, labels);
}

kl_value *kl_tree_matrix(const kl_index *index, const kl_condensed_tree *tree, const int32_t *numbers)
{
    kl_value *matrix = kl_matrix(index->job, KL_FLOAT64, tree->count, KL_BRANCH_COLUMNS);
    for (int64_t i = 0; matrix && i < tree->count; i++) {
        const kl_branch *branch = &tree->branches[i];
        double *row = (double *)matrix->data + i * KL_BRANCH_COLUMNS;
        row[KL_BRANCH_PARENT] = branch->parent;
        row[KL_BRANCH_SIZE] = branch->size;
        row[KL_BRANCH_BIRTH] = 1 / branch->birth / index->scale;
        row[KL_BRANCH_DEATH] = 1 / branch->death / index->scale;
        row[KL_BRANCH_LABEL] = branch->cluster < 0 ? -1 : numbers[branch->cluster];
    }
    return matrix;
}

static kl_value *report(kl_index *index, const kl_condensed_tree *tree, kl_value *rows,
                        kl_hdbscan_options options)
{
    kl_job *job = index->job;
    kl_value *labels = kl_branch_labels(index, tree, options.labels_noise),
             *result = kl_result(job, KL_HDBSCAN_RESULT),
             *probabilities = kl_vector(job, KL_FLOAT64, index->rows);
    const int32_t *numbers = kl_number_by_first_rows(&index->arena, labels, tree->count);
    int64_t noise = 0;
    for (int64_t row = 0; numbers && row < index->rows; row++) {
        ((double *)probabilities->data)[row] = kl_membership(tree, row);
        noise += kl_cluster_of_row(tree, row) < 0;
    }
    kl_add_partition(job, result, labels, rows);
    if (job->status == KL_OK) probabilities->row_names = kl_texts_retain(labels->row_names);
    const bool is_relabelled = options.labels_noise && tree->count > 1;
    kl_add_field(job, result, "noise", kl_integer(job, is_relabelled ? 0 : noise), 0);
    kl_add_field(job, result, "probability", probabilities, KL_LONG);
    kl_add_field(job, result, "tree", kl_tree_matrix(index, tree, numbers), KL_HIDDEN);
    if (is_relabelled && noise > 0)
        kl_note(job, "noise takes its nearest labelled row's label, and keeps probability 0: %s of the rows",
                kl_format_count(noise).text);
    if (tree->count == 1)
        kl_note(job,
                "the rows never part into two groups of %s or more, so all are noise. They may be one cloud, "
                "or else lower %s",
                kl_format_count(options.min_size).text, kl_format_option(job, "min_size", "").text);
    kl_release(labels);
    return result;
}

kl_status kl_hdbscan(kl_job *job, kl_value *value, kl_hdbscan_options options, kl_value **out)
{
    kl_value *rows = kl_as_numbers(job, value), *result = NULL;
    kl_index index;
    if (kl_index_open(&index, job, rows, NULL, options.metric) == KL_OK && options.min_samples > index.rows)
        kl_fail(job, KL_INVALID, "%s is %ld, and there are only %ld rows. Lower it",
                kl_format_option(job, "min_samples", "").text, options.min_samples, index.rows);
    kl_forecast_stage(job, "the spanning tree", "Fewer columns are quicker: see pca");
    const kl_stage outer = kl_begin_stage(job, options.labels_noise ? 0.9 : 1);
    const kl_spanning_tree tree = kl_span_rows(&index, options.min_samples);
    kl_end_stage(job, outer);
    const kl_condensed_tree condensed =
        kl_condense(&index.arena, &tree, kl_dendrogram_of(&index.arena, &tree), options.min_size,
                    options.metric == KL_COSINE);
    if (job->status == KL_OK) result = report(&index, &condensed, rows, options);
    if (job->status == KL_OK) kl_note_column_scales(&index.points);
    kl_index_close(&index);
    return kl_deliver(job, result, out);
}
