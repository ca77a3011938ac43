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
    int replicates;
} plan;

static const char FAINT_GAPS[] = "the groups are not round, and the gaps between them are faint";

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
                      .reason = "dense regions part the rows better than k-means does"};
    if (is_round || found.separate_k == groups)
        return (plan){KMEANS, is_round && !agrees ? KL_MAX(found.separate_k, found.best_k) : groups,
                      .reason = "the groups are round, with gaps in density between them"};
    if (found.best.groups > 1) return (plan){HIERARCHY, found.best.groups, .reason = FAINT_GAPS};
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

/* Raises min_size until all the rows give no more clusters than their sample did. Returns a fit with labels
 * and a tree, or NULL if they then give none. */
static kl_value *fit_by_density(kl_job *job, kl_value *rows, plan *chosen)
{
    kl_index index;
    kl_value *fit = NULL;
    kl_index_open(&index, job, rows, NULL, KL_EUCLIDEAN);
    const kl_stage outer = kl_begin_stage(job, 0.9);
    const kl_spanning_tree tree = kl_span_rows(&index, KL_USUAL_MIN_SAMPLES);
    kl_end_stage(job, outer);
    const kl_merge *merges = kl_dendrogram_of(&index.arena, &tree);
    for (int32_t count = INT32_MAX; count > chosen->k && kl_check(job) == KL_OK;) {
        kl_arena arena = {.job = job};
        const kl_condensed_tree condensed = kl_condense(&arena, &tree, merges, chosen->min_size, false);
        count = clusters_in(&condensed);
        if (count > chosen->k) {
            chosen->min_size = kl_larger_size(chosen->min_size);
        } else if (count > 0) {
            kl_value *labels = kl_branch_labels(&index, &condensed, true);
            fit = kl_result(job, KL_PLAIN_RESULT);
            kl_add_field(
                job, fit, "tree",
                kl_tree_matrix(&index, &condensed, kl_number_by_first_rows(&arena, labels, condensed.count)),
                0);
            kl_add_field(job, fit, "labels", labels, 0);
        }
        kl_arena_free(&arena);
    }
    if (fit) kl_note_column_scales(&index.points);
    kl_index_close(&index);
    return kl_delivered(job, fit);
}

static double inertia_of(const kl_value *fit)
{
    return fit ? kl_real_at(kl_get(fit, "inertia"), 0) : 0;
}

/* Returns the inertia of all the rows about the centroids that the sample gave. */
static double inertia_to_reach(const kl_points *points, const kl_value *surveyed)
{
    kl_job *job = points->job;
    const int64_t k = kl_integer_at(kl_get(surveyed, "k"), 0);
    kl_fit_options options = kl_usual_fit(&k, 1);
    options.seeding = KL_INIT_GIVEN;
    options.iterations = 0;
    options.given = kl_matrix(job, KL_FLOAT64, k, points->columns);
    for (int64_t i = 0; options.given && i < k * points->columns; i++)
        ((double *)options.given->data)[i] = kl_real_at(kl_get(surveyed, "centroids"), i) / points->scale;
    kl_value *fit = NULL;
    const int notes = job->note_count;
    const kl_outer_step outer = kl_begin_inner_step(job);
    if (options.given) kl_kmeans(job, points->array, options, &fit);
    kl_end_inner_step(job, outer);
    kl_drop_notes(job, notes);
    const double inertia = inertia_of(fit);
    kl_release(fit);
    kl_release(options.given);
    return inertia;
}

/* One fit can miss a small group that the sample's sweep found. So it takes more replicates until it is as
 * good. */
static kl_value *fit_round(const kl_points *points, const kl_survey *found, plan *chosen)
{
    enum { GROWTH = 6, MOST_REPLICATES = 36 };
    kl_job *job = points->job;
    const kl_value *surveyed = chosen->k > 1 ? kl_surveyed_fit(found, chosen->k) : NULL;
    const double goal = surveyed ? 1.002 * inertia_to_reach(points, surveyed) : KL_INFINITY;
    kl_fit_options options = kl_usual_fit(&chosen->k, 1);
    kl_value *fit = NULL;
    for (; job->status == KL_OK && options.replicates <= MOST_REPLICATES && (!fit || inertia_of(fit) > goal);
         options.replicates *= GROWTH) {
        kl_release(fit);
        fit = NULL;
        chosen->replicates = options.replicates;
        kl_kmeans(job, points->array, options, &fit);
    }
    return fit;
}

static kl_value *carry_out(const kl_points *points, const kl_survey *found, plan *chosen)
{
    kl_job *job = points->job;
    kl_value *fit = chosen->method == KMEANS    ? fit_round(points, found, chosen)
                    : chosen->method == HDBSCAN ? fit_by_density(job, points->array, chosen)
                                                : NULL;
    if (!fit && job->status == KL_OK) {
        *chosen = (plan){HIERARCHY, chosen->k, .reason = FAINT_GAPS};
        kl_hierarchy(job, points->array, chosen->k, 0.3, &fit);
    }
    if (!fit) return NULL;
    kl_value *read = kl_read_field(job, kl_find_field(fit, "labels")), *labels = kl_in_memory(job, read),
             *result = kl_result(job, KL_CLUSTER_RESULT);
    kl_add_field(job, result, "method", kl_string(job, method_names[chosen->method]), 0);
    kl_add_partition(job, result, labels, points->array);
    kl_add_field(job, result, "centroids", kl_retain(kl_get(fit, "centroids")), KL_LONG);
    kl_add_field(job, result, "tree", kl_retain(kl_get(fit, "tree")), KL_HIDDEN);
    kl_release(labels);
    kl_release(read);
    kl_release(fit);
    return result;
}

static void note_plan(kl_job *job, plan chosen, const char *name)
{
    char options[80];
    if (chosen.method == HDBSCAN)
        snprintf(options, sizeof options, "min_size=%ld noise=nearest", chosen.min_size);
    else if (chosen.replicates > 1)
        snprintf(options, sizeof options, "k=%ld replicates=%d", chosen.k, chosen.replicates);
    else snprintf(options, sizeof options, "k=%ld", chosen.k);
    kl_note(job, "%s. This gives the same: %s %s %s", chosen.reason, method_names[chosen.method], name,
            options);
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
    if (job->status == KL_OK && found.rows > 0) {
        chosen.min_size = chosen.min_size * points.rows / found.rows;
        kl_forecast_stage(job, "clustering all the rows", "Fewer columns are quicker: see pca");
        result = carry_out(&points, &found, &chosen);
        note_plan(job, chosen, name);
    }
    kl_points_close(&points);
    kl_release(found.fits);
    return kl_deliver(job, result, out);
}
