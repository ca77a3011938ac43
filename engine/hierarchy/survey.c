#include "engine/hierarchy/survey.h"

#include "engine/hierarchy/hdbscan.h"

enum {
    SAMPLE_ROWS = 10000,
    SAMPLE_CELLS = 1 << 21,
    FEWEST_ROWS = 1000,
    EVERY_K_TO = 12,
    MAX_K = 128,
    ROWS_A_CLUSTER = 20
};

kl_fit_options kl_usual_fit(const int64_t *ks, int64_t count)
{
    return (kl_fit_options){ks,
                            count,
                            .replicates = 1,
                            .refine = true,
                            .iterations = 300,
                            .tolerance = 1e-4,
                            .scoring = {.singleton = 1, .cannot_skip = true}};
}

kl_value *kl_surveyed_fit(const kl_survey *survey, int64_t k)
{
    for (int i = survey->fits ? survey->fits->field_count : 0; i-- > 0;)
        if (kl_integer_at(kl_get(survey->fits->fields[i].value, "k"), 0) == k)
            return survey->fits->fields[i].value;
    return NULL;
}

typedef struct {
    kl_job *job;
    kl_dithered sample;
    double silhouettes[2 * MAX_K];
    kl_survey found;
} surveyor;

static kl_separation separation_at(const surveyor *own, int32_t k)
{
    if (k < 2 || own->job->status != KL_OK) return (kl_separation){1, 1};
    return kl_separate_groups(own->job, own->sample,
                              kl_get(kl_surveyed_fit(&own->found, k), "centroids")->data, k, own->found.rows);
}

static void sweep(surveyor *own, const int64_t *ks, int64_t count)
{
    kl_value *result = NULL;
    if (own->job->status != KL_OK ||
        kl_sweep(own->job, own->sample.rows, kl_usual_fit(ks, count), &result) != KL_OK)
        return;
    for (int i = 0; i < kl_get(result, "fits")->field_count; i++) {
        const int32_t k = (int32_t)kl_integer_at(kl_get(result, "k"), i);
        kl_add_field(own->job, own->found.fits, "", kl_retain(kl_get(result, "fits")->fields[i].value), 0);
        own->silhouettes[k] = k > 1 ? kl_real_at(kl_get(result, "silhouette"), i) : 0;
    }
    kl_release(result);
    for (int32_t k = 2; k < 2 * MAX_K; k++)
        if (own->silhouettes[k] > own->silhouettes[own->found.best_k]) own->found.best_k = k;
    own->found.best = separation_at(own, own->found.best_k);
}

/* Tries every small k, and larger ones by steps of a third. If one of those is best and is mostly separate
 * groups, it tries every k near that one. */
static void find_round_groups(surveyor *own)
{
    kl_survey *found = &own->found;
    const int64_t most = KL_MIN(
        MAX_K, KL_MAX(found->rows / ROWS_A_CLUSTER, KL_MIN(EVERY_K_TO, found->rows / KL_ROWS_TO_JUDGE)));
    int64_t ks[MAX_K] = {1}, count = 1;
    for (int64_t k = 2; k <= most; k += k < EVERY_K_TO ? 1 : k / 3) ks[count++] = k;
    sweep(own, ks, count);
    if (found->best_k >= EVERY_K_TO && 2 * found->best.groups >= found->best_k) {
        count = 0;
        for (int64_t k = found->best_k * 3 / 4; k <= found->best_k * 4 / 3; k++) ks[count++] = k;
        sweep(own, ks, count);
    }
    for (int32_t k = 2 * MAX_K - 1; k > 1 && !found->separate_k; k--)
        if (kl_surveyed_fit(found, k) && separation_at(own, k).groups == k) found->separate_k = k;
}

/* A cluster stands out if a quarter of its rows have three times min_samples rows within the distance at
 * which it parts from the rest. Chance seldom makes that of one cloud, unless it lies along a line. */
enum { STANDING_OUT = 3 * KL_USUAL_MIN_SAMPLES };

/* Returns the number of clusters if they all stand out, and else 0. */
static int32_t count_standing_out(kl_arena *arena, const kl_condensed_tree *tree, const kl_value *neighbours)
{
    int32_t *dense = kl_arena_alloc(arena, tree->count, sizeof *dense), count = 0;
    for (int64_t row = 0; dense && row < kl_rows(neighbours); row++) {
        const int32_t cluster = kl_cluster_of_row(tree, row);
        const double reach =
            sqrt(-((const kl_match *)neighbours->data)[(row + 1) * (STANDING_OUT - 1) - 1].score);
        if (cluster >= 0) dense[cluster] += reach * tree->branches[cluster].birth < 1;
    }
    for (int32_t i = 0; dense && i < tree->count; i++) {
        if (tree->branches[i].cluster != i) continue;
        if (4 * dense[i] < tree->branches[i].size) return 0;
        count++;
    }
    return count;
}

static double agreement_with(const surveyor *own, kl_index *index, const kl_condensed_tree *tree)
{
    kl_value *dense = kl_branch_labels(index, tree, true),
             *round = kl_read_field(
                 own->job, kl_find_field(kl_surveyed_fit(&own->found, own->found.separate_k), "labels")),
             *result = NULL;
    if (own->job->status == KL_OK) kl_agreement(own->job, dense, round, &result);
    const double agreement = result ? kl_real_at(kl_get(result, "adjusted_rand"), 0) : 0;
    kl_release(result);
    kl_release(round);
    kl_release(dense);
    return agreement;
}

static void find_dense_groups(surveyor *own)
{
    kl_survey *found = &own->found;
    kl_index index;
    kl_index_open(&index, own->job, own->sample.rows, NULL, KL_EUCLIDEAN);
    const kl_spanning_tree tree = kl_span_rows(&index, KL_USUAL_MIN_SAMPLES);
    const kl_merge *merges = kl_dendrogram_of(&index.arena, &tree);
    kl_value *neighbours = kl_find_nearest(&index, STANDING_OUT - 1);
    for (int64_t size = KL_USUAL_MIN_SIZE;
         2 * size <= found->rows && !found->dense_k && own->job->status == KL_OK;
         size = kl_larger_size(size)) {
        kl_arena arena = {.job = own->job};
        const kl_condensed_tree condensed = kl_condense(&arena, &tree, merges, size, false);
        found->dense_k = count_standing_out(&arena, &condensed, neighbours);
        found->min_size = size;
        if (found->dense_k && found->dense_k == found->separate_k)
            found->agreement = agreement_with(own, &index, &condensed);
        kl_arena_free(&arena);
    }
    kl_release(neighbours);
    kl_index_close(&index);
}

/* In one column every group is an interval, which k-means can find. */
kl_survey kl_survey_groups(const kl_points *points)
{
    kl_job *job = points->job;
    const int notes = job->note_count;
    const int64_t wanted = KL_MAX(FEWEST_ROWS, KL_MIN(SAMPLE_ROWS, SAMPLE_CELLS / points->columns));
    surveyor own = {job, kl_dithered_sample(points, wanted, 0),
                    .found = {.fits = kl_container(job, KL_LIST), .best_k = 1}};
    own.found.rows = own.sample.rows ? kl_rows(own.sample.rows) : 0;
    kl_begin_step(job, 1);
    kl_outer_step outer = kl_begin_inner_step(job);
    find_round_groups(&own);
    kl_end_inner_step(job, outer);
    kl_advance(job, 0.8);
    outer = kl_begin_inner_step(job);
    if (job->status == KL_OK && points->columns > 1 && own.found.rows >= 2 * KL_USUAL_MIN_SIZE)
        find_dense_groups(&own);
    kl_end_inner_step(job, outer);
    kl_advance(job, 1);
    kl_drop_notes(job, notes);
    kl_release(own.sample.rows);
    return own.found;
}
