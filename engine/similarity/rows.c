/* Cosines of numeric rows. */
#include "engine/core/operand.h"
#include "engine/similarity/slices.h"

/* For fewer rows than this, scattering the columns costs more than it can save. */
enum { ROWS_TO_SCATTER = 256 };

typedef struct {
    kl_value *a, *b;
    const int32_t *picks, *order; /* of a's rows and of b's, or NULL */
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

static kl_pair_operand measure_part(kl_tile *tile, kl_value *array, kl_dtype dtype, const int32_t *list,
                                    kl_part part)
{
    return kl_measure_rows(&tile->arena, array, dtype, kl_picks_in(&tile->arena, array, list, part),
                           part.end - part.first, tile->top_k.top > 0 || tile->scores->above)
        .on_device;
}

static void take_pairs(void *state, const kl_pair_range *rows, const kl_coo_entry *entries, int32_t count)
{
    const kl_tile *tile = state;
    (void)rows;
    kl_keep_entries(tile->scores->above, entries, count, tile->rows.first, tile->columns.first);
}

/* A set against itself takes only the tiles and pairs below the diagonal. */
static void find_pairs_above(kl_tile *tile, kl_pair_range range)
{
    const kl_pair_list *above = tile->scores->above;
    range.below_diagonal = above->is_symmetric && tile->rows.first == tile->columns.first;
    if (above->is_symmetric && tile->rows.end <= tile->columns.first) return;
    const kl_cosine_filter_pass filter = {
        range, .thresholds = kl_uploaded(&tile->arena, &above->threshold, sizeof above->threshold)};
    kl_find_pairs(tile->arena.job, (kl_pair_search){filter, .take = take_pairs, .state = tile});
}

static void score_tile(void *state, kl_tile *tile)
{
    comparison *at = state;
    kl_pair_range range = {.rows = tile->rows.end - tile->rows.first,
                           .columns = tile->columns.end - tile->columns.first};
    range.a = range.b = measure_part(tile, at->b, at->dtype, at->order, tile->columns);
    if (at->a != at->b || at->picks || at->order || tile->rows.first != tile->columns.first ||
        range.rows != range.columns)
        range.a = measure_part(tile, at->a, at->dtype, at->picks, tile->rows);
    at->range = range;
    const int32_t *ids =
        at->order ? kl_uploaded(&tile->arena, at->order + tile->columns.first, range.columns * 4) : NULL;
    if (tile->top_k.top)
        kl_top_k_by_slices(tile, (kl_pair_search){.filter.range = range, .column_ids = ids}, NULL);
    else if (tile->scores->above) find_pairs_above(tile, range);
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
    const int32_t *order = scores->top_k.top && scores->rows >= ROWS_TO_SCATTER
                               ? kl_scattered_order(&scores->arena, scores->columns)
                               : NULL;
    kl_score_tiles(scores, cost, cost, score_tile,
                   &(comparison){a, b, picks, order, dtype, .device = job->device});
}
