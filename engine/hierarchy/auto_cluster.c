/* Chooses a method from a survey of a sample, by the rule that `help groups` gives, and runs it on all the
 * rows. */
#include "engine/hierarchy/auto_cluster.h"

#include <stdio.h>

#include "engine/cluster/kmeans_report.h"
#include "engine/core/operand.h"
#include "engine/hierarchy/genie.h"
#include "engine/hierarchy/hdbscan.h"
#include "engine/hierarchy/partition.h"
#include "engine/hierarchy/survey.h"

typedef struct {
    enum { KMEANS, HDBSCAN, HIERARCHY } method;
    int64_t k, min_size;
    const char *reason;
} plan;

static const char *const method_names[] = {"kmeans", "hdbscan", "hierarchy"};

static plan plan_for(kl_survey found)
{
    const int32_t groups = KL_MAX(found.best.groups, found.separate_k);
    const bool agrees = found.agreement >= 0.95,
               is_round = found.separate_k > found.best_k ||
                          (found.best.groups > 1 && 5 * found.best.groups >= 4 * found.best.judged),
               is_dense = is_round ? found.dense_k >= groups && !agrees
                                   : found.dense_k && (found.min_size == KL_USUAL_MIN_SIZE ||
                                                       3 * found.dense_k >= 2 * found.best.groups);
    if (is_dense)
        return (plan){HDBSCAN, found.dense_k, found.min_size,
                      is_round ? "the dense regions part the rows better than round clusters do"
                               : "the groups are dense regions that are not round"};
    if (is_round || found.separate_k == groups)
        return (plan){KMEANS, is_round && !agrees ? KL_MAX(found.separate_k, found.best_k) : groups,
                      .reason = "the groups are round, with gaps in density between them"};
    if (found.best.groups > 1)
        return (plan){HIERARCHY, found.best.groups,
                      .reason = "the groups are not round, and the gaps between them are faint"};
    return (plan){KMEANS, 1,
                  .reason = found.best.judged < 2 && found.rows < 2 * KL_USUAL_MIN_SIZE
                                ? "the rows are too few to show groups"
                                : "no gap in density shows, so the rows are one cloud"};
}

static int32_t clusters_in(const kl_condensed_tree *tree)
{
    int32_t count = 0;
    for (int32_t i = 0; i < tree->count; i++) count += tree->branches[i].cluster == i;
    return count;
}

/* Raises min_size until all the rows give no more clusters than their sample did. Returns NULL if they then
 * give none. */
static kl_value *dense_labels(kl_job *job, kl_value *rows, plan *chosen)
{
    kl_index index;
    kl_value *labels = NULL;
    kl_index_open(&index, job, rows, NULL, KL_EUCLIDEAN);
    const kl_stage outer = kl_begin_stage(job, 0.9);
    const kl_spanning_tree tree = kl_span_rows(&index, KL_USUAL_MIN_SAMPLES);
    kl_end_stage(job, outer);
    const kl_merge *merges = kl_dendrogram_of(&index.arena, &tree);
    for (int32_t count = INT32_MAX; count > chosen->k && kl_check(job) == KL_OK;) {
        kl_arena arena = {.job = job};
        const kl_condensed_tree condensed = kl_condense(&arena, &tree, merges, chosen->min_size, false);
        count = clusters_in(&condensed);
        if (count > chosen->k) chosen->min_size = kl_larger_size(chosen->min_size);
        else if (count > 0) labels = kl_branch_labels(&index, &condensed, true);
        if (labels) kl_number_by_first_rows(&arena, labels, condensed.count);
        kl_arena_free(&arena);
    }
    if (labels) kl_note_column_scales(&index.points);
    kl_index_close(&index);
    return labels;
}

static kl_value *carry_out(kl_job *job, kl_value *rows, plan *chosen)
{
    kl_value *labels = chosen->method == HDBSCAN ? dense_labels(job, rows, chosen) : NULL, *fit = NULL;
    if (!labels && job->status == KL_OK) {
        if (chosen->method == KMEANS) kl_kmeans(job, rows, kl_usual_fit(&chosen->k, 1), &fit);
        else chosen->method = HIERARCHY, kl_hierarchy(job, rows, chosen->k, 0.3, &fit);
        kl_value *read = fit ? kl_read_field(job, kl_find_field(fit, "labels")) : NULL;
        labels = kl_in_memory(job, read);
        kl_release(read);
    }
    kl_value *result = kl_result(job, KL_CLUSTER_RESULT);
    kl_add_field(job, result, "method", kl_string(job, method_names[chosen->method]), 0);
    kl_add_partition(job, result, labels, rows);
    if (fit) kl_add_field(job, result, "centroids", kl_retain(kl_get(fit, "centroids")), KL_LONG);
    kl_release(labels);
    kl_release(fit);
    return result;
}

kl_status kl_auto_cluster(kl_job *job, kl_value *value, const char *name, kl_value **out)
{
    enum { WORK_AN_ELEMENT = 2000 };
    kl_value *rows = kl_as_numbers(job, value), *result = NULL;
    if (!rows) return job->status;
    kl_prefer_tree(job, rows);
    kl_points points;
    kl_survey found = {0};
    const kl_stage outer = kl_begin_stage(job, fmin(0.9, 3e4 / (3e4 + (double)kl_rows(rows))));
    if (kl_points_open(job, rows, (kl_scoring){.cannot_skip = true}, WORK_AN_ELEMENT, &points) == KL_OK)
        found = kl_survey_groups(&points);
    kl_end_stage(job, outer);
    plan chosen = plan_for(found);
    if (job->status == KL_OK) {
        chosen.min_size = chosen.min_size * points.rows / found.rows;
        kl_forecast_stage(job, "clustering all the rows", "Fewer columns are quicker: see pca");
        result = carry_out(job, rows, &chosen);
    }
    kl_points_close(&points);
    char options[80];
    snprintf(options, sizeof options, chosen.method == HDBSCAN ? "min_size=%ld noise=nearest" : "k=%ld",
             chosen.method == HDBSCAN ? chosen.min_size : chosen.k);
    kl_note(job, "%s. This gives the same: %s %s %s", chosen.reason, method_names[chosen.method], name,
            options);
    return kl_deliver(job, result, out);
}
