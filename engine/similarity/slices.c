#include "engine/similarity/slices.h"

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

/* About how long the slices from one column on take, in filtered pairs. */
static double cost_from(int64_t column, int64_t end, int64_t columns, int64_t top)
{
    enum { RECHECK_COST = 100 };
    double cost = 0;
    for (; column < columns; column = end, end *= 4) {
        const double width = (double)(KL_MIN(end, columns) - column);
        cost += width + RECHECK_COST * (column ? (double)top * width / (double)column : width);
    }
    return cost;
}

void kl_top_k_by_slices(kl_tile *tile, kl_pair_search search, const kl_lift_pass *caps)
{
    kl_job *job = tile->arena.job;
    kl_pair_range *range = &search.filter.range;
    const int64_t top = tile->top_k.top, columns = range->columns;
    if (job->status != KL_OK) return;
    if (search.column_ids) tile->top_k.column_offset = 0;
    search.filter.thresholds = caps ? caps->thresholds : &tile->top_k.best[top - 1].score;
    search.filter.threshold_stride = caps ? 1 : 2 * top;
    search.take = update_top_k;
    search.state = tile;

    /* All of the first slice is rechecked. For few rows, that costs a GPU less than more slices would. */
    const int64_t granule =
        job->device->is_gpu && range->rows < 1 << 15 ? 16 * KL_WORD_COLUMNS : KL_WORD_COLUMNS;
    for (int64_t end = kl_round_up(2 * top, granule); job->status == KL_OK && range->first_column < columns;
         range->first_column = end, end *= 4) {
        range->columns = KL_MIN(end, columns) - range->first_column;
        kl_begin_step(job, 1 - cost_from(end, 4 * end, columns, top) /
                                   cost_from(range->first_column, end, columns, top));
        if (caps) {
            job->device->backend->lift_rows(job->device, caps);
            job->device->backend->pack_unit_rows(job->device, &range->a);
        }
        kl_find_pairs(job, search);
    }
}

static int64_t common_divisor(int64_t a, int64_t b)
{
    return b ? common_divisor(b, a % b) : a;
}

/* The order steps round by the golden ratio. */
int32_t *kl_scattered_order(kl_arena *arena, int64_t count)
{
    int32_t *order = kl_arena_alloc(arena, count, sizeof *order);
    int64_t step = (int64_t)(0.6180339887 * (double)count);
    while (count > 1 && common_divisor(count, step) > 1) step++;
    for (int64_t i = 0, at = 0; order && i < count; i++, at += step - (at + step >= count ? count : 0))
        order[i] = (int32_t)at;
    return order;
}
