#include "engine/neighbors/tiled_search.h"

#include "engine/core/operand.h"
#include "engine/similarity/slices.h"
#include "kernels/cluster/error_bound.h"

typedef struct {
    const kl_index *index;
    const kl_queries *queries;
    kl_dtype dtype;
} tiled_search;

/* Room on the device for the packed form of rows that are lifted to `lifted`. */
static kl_pair_operand lifted_operand(kl_arena *arena, kl_pair_operand rows, const float *lifted)
{
    const int64_t columns = rows.columns + 1;
    return (kl_pair_operand){lifted,
                             KL_FLOAT32,
                             rows.count,
                             columns,
                             .lengths = kl_device_alloc(arena, rows.count, sizeof(kl_length)),
                             .packed = kl_device_alloc(arena, kl_packed_bytes(rows.count, columns), 1)};
}

static const double *cores_on_device(kl_arena *arena, const double *cores, const int32_t *picks,
                                     int64_t count)
{
    double *picked = cores ? kl_arena_alloc(arena, count, sizeof *picked) : NULL;
    for (int64_t i = 0; picked && i < count; i++) picked[i] = cores[picks[i]];
    return picked ? kl_uploaded(arena, picked, count * (int64_t)sizeof *picked) : NULL;
}

/* For each of a tile's rows, the columns of its own component. */
static const kl_column_span *own_components(kl_tile *tile, const kl_index *index, const int32_t *picks,
                                            int64_t count)
{
    const int32_t *components = index->constraints.components, offset = (int32_t)tile->columns.first;
    kl_column_span *spans = components ? kl_arena_alloc(&tile->arena, count, sizeof *spans) : NULL;
    for (int64_t i = 0; spans && i < count; i++) {
        const kl_column_span whole = index->spans[components[picks[i]]];
        spans[i] = (kl_column_span){whole.first - offset, whole.end - offset};
    }
    return spans ? kl_uploaded(&tile->arena, spans, count * (int64_t)sizeof *spans) : NULL;
}

static void search_tile(void *state, kl_tile *tile)
{
    const tiled_search *own = state;
    const kl_index *index = own->index;
    kl_arena *arena = &tile->arena;
    kl_device *device = arena->job->device;
    const int64_t height = tile->rows.end - tile->rows.first, width = tile->columns.end - tile->columns.first;
    const int32_t *rows = kl_picks_in(arena, own->queries->array, own->queries->picks, tile->rows),
                  *columns = index->order + tile->columns.first;
    const kl_pair_operand a = kl_rows_on_device(arena, own->queries->array, own->dtype, rows, height),
                          b = kl_rows_on_device(arena, index->array, own->dtype, columns, width);

    /* The columns are packed before the rows are lifted, so they can share the room. */
    kl_lift_pass lift = {b,
                         index->scale,
                         index->points.origin.device,
                         index->points.gain / KL_FILTER_TYPICAL_NORM,
                         .thresholds = kl_device_alloc(arena, height, sizeof(double)),
                         .lifted = kl_device_alloc(arena, KL_MAX(height, width), (b.columns + 1) * 4)};
    const kl_pair_search search = {
        .filter.range = {lifted_operand(arena, a, lift.lifted), lifted_operand(arena, b, lift.lifted),
                         .rows = height, .columns = width,
                         .excluded = own_components(tile, index, rows, height)},
        .originals = {a, b, index->scale, cores_on_device(arena, index->constraints.cores, rows, height),
                      cores_on_device(arena, index->constraints.cores, columns, width)},
        .column_ids = kl_uploaded(arena, columns, width * (int64_t)sizeof *columns)};
    if (arena->job->status != KL_OK) return;
    device->backend->lift_rows(device, &lift);
    device->backend->pack_unit_rows(device, &search.filter.range.b);
    lift.rows = a;
    lift.bounds = tile->top_k.best + tile->top_k.top - 1;
    lift.stride = tile->top_k.top;
    kl_top_k_by_slices(tile, search, &lift);
}

void kl_search_tiles(const kl_index *index, const kl_queries *queries)
{
    const kl_dtype dtype = kl_promote(kl_promote(index->array->dtype, KL_FLOAT32), queries->array->dtype);
    kl_score_matrix scores = {.arena.job = index->job,
                              .rows = queries->count,
                              .columns = index->rows,
                              .top_k = {.top = queries->top, .skips_self = queries->skips_self},
                              .best = queries->best,
                              .has_bounds = queries->has_bounds};

    /* A row's device memory: the original, its converted, lifted and packed copies, and a few numbers. */
    const kl_operand_cost cost = {.row_bytes = (index->points.columns + 32) * (2 * kl_dtype_size(dtype) + 6)};
    kl_score_tiles(&scores, cost, cost, search_tile, &(tiled_search){index, queries, dtype});
}
