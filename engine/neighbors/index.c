#include "engine/neighbors/index.h"

#include "engine/core/operand.h"
#include "engine/neighbors/tiled_search.h"
#include "engine/similarity/slices.h"

/* A tree beats the CPU's tiled pass in few columns, and in more of them the more rows there are. */
static bool suits_tree(int64_t rows, int64_t columns)
{
    return columns <= 8 || (columns <= KL_PARTIALS && rows >> (columns + 4));
}

/* Returns the points' array in memory, with the shape that they read it in. */
static kl_value *matrix_of(const kl_points *points)
{
    kl_value *array = points->job->status == KL_OK ? kl_in_memory(points->job, points->array) : NULL;
    if (array) points->array->copy.job = 0; /* so that it may be evicted from a GPU, to make room for tiles */
    if (!array || kl_rows(array) == points->rows) return array;
    kl_value *vector = kl_view(points->job, array, 0, points->rows);
    kl_release(array);
    return vector;
}

static void open_queried(kl_index *index, kl_value *queried, kl_scoring scoring)
{
    kl_points other;
    if (kl_points_open(index->job, queried, scoring, 0, &other) == KL_OK)
        index->scale = fmin(index->scale, other.scale);
    index->queried = matrix_of(&other);
    kl_points_close(&other);
}

void kl_prefer_tree(kl_job *job, const kl_value *array)
{
    enum { FEW_COLUMNS = 4 };
    if (job->choice.kind == KL_DEVICE_AUTO && kl_columns(array) <= FEW_COLUMNS)
        job->choice.kind = KL_DEVICE_CPU;
}

kl_status kl_index_open(kl_index *index, kl_job *job, kl_value *value, kl_value *queried, kl_metric metric)
{
    *index = (kl_index){job, .arena.job = job, .has_others = queried != NULL};
    value = kl_as_numbers(job, value);
    if (!value) return job->status;
    const kl_scoring scoring = {metric, .cannot_skip = true, .columns = queried ? kl_columns(queried) : 0};
    kl_prefer_tree(job, value);
    const kl_stage outer = kl_begin_stage(job, 0);
    kl_points_open(job, value, scoring, (double)kl_rows(queried ? queried : value) / 2, &index->points);
    index->array = matrix_of(&index->points);
    index->rows = index->points.rows;
    index->scale = index->points.scale;
    if (queried && job->status == KL_OK) open_queried(index, queried, scoring);
    else index->queried = kl_retain(index->array);
    kl_end_stage(job, outer);
    if (job->status == KL_OK) kl_check_comparison(job, kl_rows(index->queried), index->rows, 0, false);
    index->order = kl_arena_alloc(&index->arena, index->rows, sizeof *index->order);
    if (!index->order) return job->status;
    if (!job->device->is_gpu && suits_tree(index->rows, index->points.columns)) {
        index->tree = kl_kd_tree_of(&index->arena, index->array, index->scale, index->order);
    } else {
        index->scattered = kl_scattered_order(&index->arena, index->rows);
        kl_constrain(index, (kl_constraints){0});
    }
    return job->status;
}

void kl_index_close(kl_index *index)
{
    kl_arena_free(&index->arena);
    kl_release(index->array);
    kl_release(index->queried);
    kl_points_close(&index->points);
}

/* A counting sort, which leaves the components scattered, and each one's rows too. */
static void sort_by_component(kl_index *index, const int32_t *components)
{
    if (!index->spans) index->spans = kl_arena_alloc(&index->arena, index->rows, sizeof *index->spans);
    kl_column_span *spans = index->spans;
    if (!spans) return;
    memset(spans, 0, (size_t)index->rows * sizeof *spans);
    for (int64_t row = 0; row < index->rows; row++) spans[components[row]].end++;
    for (int32_t i = 0, start = 0; i < index->rows; i++) {
        kl_column_span *span = &spans[index->scattered[i]];
        const int32_t size = span->end;
        *span = (kl_column_span){start, start};
        start += size;
    }
    for (int64_t i = 0; i < index->rows; i++)
        index->order[spans[components[index->scattered[i]]].end++] = index->scattered[i];
}

void kl_constrain(kl_index *index, kl_constraints constraints)
{
    if (index->job->status != KL_OK) return;
    index->constraints = constraints;
    if (index->tree) kl_constrain_kd_tree(index->tree, constraints);
    else if (constraints.components) sort_by_component(index, constraints.components);
    else memcpy(index->order, index->scattered, (size_t)index->rows * sizeof *index->order);
}

static void search(kl_index *index, const kl_queries *queries)
{
    if (index->job->status != KL_OK || queries->count == 0) return;
    if (index->tree) kl_search_kd_tree(index->tree, queries);
    else kl_search_tiles(index, queries);
}

kl_value *kl_find_nearest(kl_index *index, int64_t top)
{
    kl_job *job = index->job;
    if (job->status != KL_OK) return NULL;
    const int64_t count = kl_rows(index->queried);
    kl_fits_in_memory(job, (double)count * (double)top * sizeof(kl_match), "listing each row's neighbours");
    kl_value *best = kl_new_matches(job, count, top);
    search(index, &(kl_queries){index->queried, NULL, count, top, !index->has_others, .best = best});
    return kl_delivered(job, best);
}

void kl_improve_matches(kl_index *index, const int32_t *picks, int64_t count, kl_value *best)
{
    search(index, &(kl_queries){index->array, picks, count, 1, .best = best, .has_bounds = true});
}
