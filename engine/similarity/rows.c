/* Cosines of numeric rows. */
#include "engine/core/operand.h"
#include "engine/similarity/pair_search.h"
#include "engine/similarity/scores.h"

typedef struct {
    kl_value *a, *b;
    int32_t *picks;
    kl_dtype dtype;
    kl_device *device;
    kl_pair_range range;
} comparison;

static void score_band(void *state, int64_t first_row, int64_t rows, double *band)
{
    comparison *at = state;
    at->range.first_row = first_row;
    at->range.rows = rows;
    at->device->backend->cosines(at->device, &at->range, band);
}

static void update_top_k(void *state, const kl_pair_range *rows, const kl_coo_entry *entries, int32_t count)
{
    const kl_tile *tile = state;
    kl_device *device = tile->arena.job->device;
    kl_top_k_pass pass = tile->top_k;
    pass.first_row = rows->first_row;
    pass.rows = rows->rows;
    pass.entries = entries;
    pass.count = count;
    device->backend->top_k(device, &pass);
}

/* Finds the top-k a slice of columns at a time. A row's filter threshold is its k-th best score so far. Each
 * slice is three times as wide as all before it, so about 3k of its pairs pass, and only those leave the
 * chip. */
static void top_k_by_slices(kl_tile *tile, kl_pair_range range)
{
    kl_job *job = tile->arena.job;
    int64_t top = tile->top_k.top, columns = range.columns;
    for (int64_t end = kl_round_up(2 * top, KL_PACKED_ROWS);
         job->status == KL_OK && range.first_column < columns; range.first_column = end, end *= 4) {
        range.columns = KL_MIN(end, columns) - range.first_column;
        kl_begin_step(job, (double)range.columns / (double)(columns - range.first_column));
        kl_cosine_filter_pass filter = {range, &tile->top_k.best[top - 1].score, .threshold_stride = 2 * top};
        kl_find_pairs(job, (kl_pair_search){filter, .take = update_top_k, .state = tile});
    }
}

static kl_cosine_operand measure_part(kl_tile *tile, kl_value *array, kl_dtype dtype, int32_t *picks,
                                      kl_part part)
{
    int64_t count = part.end - part.first;
    int32_t *chosen = picks                    ? picks + part.first
                      : count < kl_rows(array) ? kl_arena_alloc(&tile->arena, count, sizeof *chosen)
                                               : NULL;
    for (int64_t i = 0; chosen && !picks && i < count; i++) chosen[i] = (int32_t)(part.first + i);
    return kl_measure_rows(&tile->arena, array, dtype, chosen, count, tile->top_k.top > 0).on_device;
}

static void score_tile(void *state, kl_tile *tile)
{
    comparison *at = state;
    kl_pair_range range = {.rows = tile->rows.end - tile->rows.first,
                           .columns = tile->columns.end - tile->columns.first};
    range.a = range.b = measure_part(tile, at->b, at->dtype, NULL, tile->columns);
    if (at->a != at->b || at->picks || tile->rows.first != tile->columns.first || range.rows != range.columns)
        range.a = measure_part(tile, at->a, at->dtype, at->picks, tile->rows);
    at->range = range;
    if (tile->top_k.top) top_k_by_slices(tile, range);
    else
        kl_score_bands(tile, (kl_band_cost){(double)(range.columns * range.b.columns), 0, 64}, score_band,
                       at);
}

void kl_score_rows(kl_score_matrix *scores, kl_value *a, int32_t *picks, kl_value *b)
{
    kl_job *job = scores->arena.job;
    if (kl_choose_device(job, (double)scores->columns * (double)kl_columns(b) * (double)scores->rows) !=
        KL_OK)
        return;
    kl_dtype dtype = kl_promote(kl_promote(a->dtype, KL_FLOAT32), b->dtype);

    /* A row's device memory: the original, its converted and packed copies, and its norm. */
    kl_operand_cost cost = {.row_bytes = (kl_columns(b) + 32) * (2 * kl_dtype_size(dtype) + 2)};
    kl_score_tiles(scores, cost, cost, score_tile, &(comparison){a, b, picks, dtype, .device = job->device});
}
