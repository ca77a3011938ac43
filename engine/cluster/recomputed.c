#include "engine/cluster/recomputed.h"

#include "engine/cluster/silhouette_linear.h"

typedef struct {
    kl_lazy lazy;
    kl_row_result what;
    double singleton;
    int32_t k;
    kl_points points; /* closed, so only its array and its scales are valid */
    kl_given_labels given;
    kl_value *origin, *centroids;
    kl_value *means, *clusters; /* as bytes; NULL for KL_ROW_LABELS */
} recipe;

typedef struct {
    kl_row_result what;
    int64_t first;
    void *to;
} destination;

static void store_scores(void *state, const kl_scored_rows *scored)
{
    const destination *at = state;
    for (int64_t i = 0, place = scored->first - at->first; i < scored->count; i++, place++) {
        if (at->what == KL_ROW_SILHOUETTES) ((double *)at->to)[place] = scored->values[i];
        else ((int32_t *)at->to)[place] = kl_label(scored->neighbors, 0, i);
    }
}

static void read_scores(kl_arena *arena, const recipe *own, kl_set_table *sets, kl_label_store *labels,
                        void *to)
{
    kl_cluster_stats stats = {own->points.columns,
                              kl_mirror_of(arena, own->means->data, kl_bytes(own->means)),
                              .clusters = kl_mirror_of(arena, own->clusters->data, kl_bytes(own->clusters))};
    kl_upload(arena->job, stats.means);
    kl_row_sink sink = {store_scores, &(destination){own->what, labels->source.own.first, to}};
    kl_sum_silhouettes(labels, &stats, kl_select_scorable(sets, sets->all, &stats), own->singleton, &sink,
                       NULL);
}

static void read_labels(kl_set_table *sets, kl_label_store *labels, int32_t *to)
{
    if (kl_gather_labels(labels, kl_select_all_sets(sets)) != KL_OK) return;
    for (int64_t i = 0; i < kl_columns(labels->on_host); i++) to[i] = kl_label(kl_host_labels(labels), 0, i);
}

static kl_status read_rows(kl_job *job, kl_lazy *lazy, int64_t first, int64_t count, void *to)
{
    const recipe *own = (const recipe *)lazy;
    kl_arena arena = {.job = job};
    kl_points points;
    kl_set_table sets;
    kl_label_store labels = {0};
    if (kl_points_reopen(job, &own->points, own->origin->data, (kl_part){first, first + count}, 8 + own->k,
                         &points) == KL_OK &&
        kl_set_table_open(&sets, &arena, &own->k, 1) == KL_OK &&
        kl_label_store_open(&labels, &arena, &points, &sets, own->given,
                            kl_uploaded(&arena, own->centroids->data, kl_bytes(own->centroids))) == KL_OK) {
        if (own->what == KL_ROW_LABELS) read_labels(&sets, &labels, to);
        else read_scores(&arena, own, &sets, &labels, to);
    }
    kl_arena_free(&arena);
    kl_label_store_close(&labels);
    kl_points_close(&points);
    return job->status;
}

static void close_recipe(kl_lazy *lazy)
{
    recipe *own = (recipe *)lazy;
    kl_release(own->points.array);
    kl_release(own->given.codes);
    kl_release(own->origin);
    kl_release(own->centroids);
    kl_release(own->means);
    kl_release(own->clusters);
}

kl_value *kl_recomputed(const kl_clusterings *all, kl_set set, kl_row_result what, double singleton)
{
    kl_job *job = all->job;
    const kl_points *points = all->points;
    recipe *own = kl_allocate(job, 1, sizeof *own);
    if (!own) return NULL;
    const kl_lazy *base = points->array->lazy;
    *own = (recipe){
        {read_rows, close_recipe, 1, .granule = base ? KL_MAX(1, base->granule / points->columns) : 1},
        what,
        singleton,
        set.k,
        *points,
        .given = all->labels.given};
    kl_retain(own->points.array);
    kl_retain(own->given.codes);
    int64_t coordinates = set.k * points->columns;
    own->origin = kl_vector_from(job, KL_FLOAT64, points->columns, points->origin.host);
    own->centroids = kl_vector_from(job, KL_FLOAT64, coordinates, kl_centroid(all, set, 0));
    if (what != KL_ROW_LABELS) {
        own->means = kl_vector_from(job, KL_UINT8, coordinates * (int64_t)sizeof(kl_double_double),
                                    kl_mean_of(&all->stats, set.first));
        own->clusters = kl_vector_from(job, KL_UINT8, set.k * (int64_t)sizeof(kl_cluster),
                                       kl_cluster_of(&all->stats, set.first));
    }
    return kl_lazy_array(job, &own->lazy, what == KL_ROW_SILHOUETTES ? KL_FLOAT64 : KL_INT32, 1,
                         &points->rows);
}
