#include "engine/cluster/row_margins.h"

enum { MARGIN_BYTES = 2 };

static void forget_centroids(kl_margin_store *store, int64_t first, int64_t count)
{
    const int64_t columns = store->points->columns;
    kl_fill(store->points->job,
            (kl_mirror){NULL, store->last_centroids + first * columns, count * columns * 8}, 0xff);
}

/* Early centroids move too far for any margin to last. Rows of up to four columns have a filter of their own,
 * and few rows take less time than the launches. */
void kl_expect_margins(kl_margin_store *store, kl_arena *arena, const kl_points *points, kl_sets all,
                       int64_t count)
{
    enum { EARLY = 10, MIN_ASSIGNMENTS = 30, MIN_COLUMNS = 5, MIN_ELEMENTS = 1 << 23 };
    kl_job *job = points->job;
    const bool is_forced = job->context->settings.treats_fits_as_large;
    const int64_t rows = points->source.own.end - points->source.own.first,
                  bytes = all.count * rows * MARGIN_BYTES + all.centroids * points->columns * 8;
    const bool repays = is_forced || (count >= MIN_ASSIGNMENTS && rows * points->columns >= MIN_ELEMENTS);
    if (!store->data && repays && points->columns >= MIN_COLUMNS && 2 * bytes <= kl_gpu_room(job))
        *store =
            (kl_margin_store){points,
                              all,
                              rows,
                              .data = kl_device_alloc(arena, all.count * rows, MARGIN_BYTES),
                              .last_centroids = kl_device_alloc(arena, all.centroids * points->columns, 8),
                              .drifts = kl_device_alloc(arena, all.centroids + all.count, sizeof(float))};
    store->waits = is_forced ? 1 : EARLY;
    if (store->data) forget_centroids(store, 0, all.centroids);
}

void kl_begin_margins(kl_margin_store *store, kl_sets sets, const double *centroids)
{
    if (!store->data || store->waits-- > 0) return;
    kl_job *job = store->points->job;
    kl_fill(job, (kl_mirror){NULL, store->drifts + sets.centroids, store->all.count * (int64_t)sizeof(float)},
            0);
    const kl_drift_pass pass = {sets,      store->points->columns, store->points->gain,
                                centroids, store->last_centroids,  store->drifts};
    if (job->status == KL_OK) job->device->backend->measure_drifts(job->device, &pass);
    store->is_assigning = true;
}

void kl_end_margins(kl_margin_store *store)
{
    store->is_assigning = false;
}

kl_row_margins kl_margins_of_block(const kl_margin_store *store, kl_block block)
{
    if (!store->is_assigning) return (kl_row_margins){0};
    return (kl_row_margins){store->data + (block.first_row - store->points->source.own.first) * MARGIN_BYTES,
                            store->rows, store->drifts};
}

void kl_forget_margins(kl_margin_store *store, kl_set set)
{
    if (store->data) forget_centroids(store, set.first, set.k);
}
