#include "engine/cluster/label_store.h"

#include "engine/core/wording.h"

static int64_t label_size(const kl_label_store *store)
{
    return store->wide ? 4 : 1;
}

static int64_t own_rows(const kl_label_store *store)
{
    return store->source.own.end - store->source.own.first;
}

static void allocate_on_host(kl_label_store *store)
{
    store->on_host = kl_unset_array(store->job, store->wide ? KL_INT32 : KL_UINT8, 2,
                                    (int64_t[]){store->slots, own_rows(store)});
}

static bool has_room_for(const kl_label_store *store, int64_t bytes)
{
    const kl_job *job = store->job;
    return store->points->may_keep_labels && kl_has_room(job, (double)bytes) &&
           (!job->device->is_gpu ||
            bytes <= KL_MAX(kl_gpu_room(job), job->context->settings.gpu_memory ? 0 : 1 << 30));
}

kl_status kl_label_store_open(kl_label_store *store, kl_arena *arena, const kl_points *points,
                              const kl_set_table *sets, kl_given_labels given, const double *centroids)
{
    enum { AMBIGUOUS_ROW_BYTES = 8 }; /* that a GPU's assignment needs for each row, for its lists */
    kl_job *job = arena->job;
    *store = (kl_label_store){job,
                              points,
                              points->source,
                              given,
                              centroids,
                              sets->all.count,
                              .wide = sets->largest_k > KL_MAX_NARROW_K};
    if (job->status != KL_OK) return job->status;
    int64_t bytes_a_row = store->slots * label_size(store), bytes = bytes_a_row * own_rows(store);
    kl_source_place(&store->source);
    store->is_kept = has_room_for(store, bytes);
    kl_source_allow(&store->source, bytes_a_row + (job->device->is_gpu ? AMBIGUOUS_ROW_BYTES : 0));
    store->previous = kl_device_alloc(arena, store->source.max_rows, bytes_a_row);
    if (store->is_kept) allocate_on_host(store);
    if (store->on_host) store->memory = kl_mirror_of(arena, store->on_host->data, bytes);
    else store->memory = kl_mirror_alloc(arena, store->source.max_rows, bytes_a_row);
    kl_clear_labels(store);
    return job->status;
}

void kl_label_store_close(kl_label_store *store)
{
    kl_release(store->on_host);
    store->on_host = NULL;
}

static void keep_rounded_rows(kl_label_store *store, kl_arena *arena, int64_t count)
{
    enum { MIN_ASSIGNMENTS = 4, MIN_COLUMNS = 65, MIN_ELEMENTS = 1 << 23 };
    kl_job *job = store->job;
    const int64_t columns = store->points->columns, bytes = kl_rounded_bytes(own_rows(store), columns);
    const bool repays =
        (count >= MIN_ASSIGNMENTS && columns >= MIN_COLUMNS && own_rows(store) * columns >= MIN_ELEMENTS) ||
        job->context->settings.treats_fits_as_large;
    if (store->rounded.data || !repays || columns < KL_MIN_ROUNDED_COLUMNS ||
        columns > KL_MAX_ROUNDED_COLUMNS || 2 * bytes > kl_gpu_room(job))
        return;
    store->rounded.data = kl_device_alloc(arena, bytes, 1);
    store->rounded.account = kl_mirror_alloc(arena, 1, sizeof(kl_filter_account)).device;
}

/* A block must hold about a group of rows for each cluster, or its groups would each span many. */
static int64_t margin_block_rows(int64_t k)
{
    return 2 * KL_MARGIN_ROWS * k;
}

static bool repays_margins(const kl_label_store *store, const kl_set_table *sets, int64_t count)
{
    enum { MIN_ASSIGNMENTS = 8, MIN_K = 256, MIN_CLUSTER_ROWS = 16, MIN_COLUMNS = 32 };
    const int64_t k = sets->largest_k, columns = store->points->columns;
    return sets->all.count == 1 && count >= MIN_ASSIGNMENTS && k >= MIN_K &&
           own_rows(store) >= MIN_CLUSTER_ROWS * k && columns >= MIN_COLUMNS && !store->points->array->lazy &&
           !store->job->context->settings.memory &&
           kl_has_room(store->job, 2 * (double)kl_margin_bytes(own_rows(store), columns, k));
}

struct kl_block_margins {
    struct kl_block_margins *next;
    int64_t first_row, rows;
    kl_margins margins; /* and the rest of kl_margin_bytes */
};

/* A single set costs the same in every pass, so its blocks are the same. */
static kl_margins *margins_of(kl_label_store *store, kl_block block, int64_t k)
{
    struct kl_block_margins *own = store->margins;
    while (own && (own->first_row != block.first_row || own->rows != block.rows)) own = own->next;
    if (!own && store->margin_arena &&
        (own = kl_arena_alloc(store->margin_arena, 1,
                              (int64_t)sizeof *own + kl_margin_bytes(block.rows, block.columns, k)))) {
        *own = (struct kl_block_margins){store->margins, block.first_row, .rows = block.rows};
        store->margins = own;
    }
    return own ? &own->margins : NULL;
}

void kl_expect_assignments(kl_label_store *store, kl_arena *arena, const kl_set_table *sets, int64_t count)
{
    const kl_job *job = store->job;
    if (job->status != KL_OK) return;
    if (job->device->is_gpu) {
        keep_rounded_rows(store, arena, count);
        if (store->is_kept) kl_expect_margins(&store->row_margins, arena, store->points, sets->all, count);
    } else if (store->is_kept && count > 1 && !store->last_centroids) {
        store->last_centroids =
            kl_arena_alloc(arena, sets->all.centroids * store->points->columns, sizeof(double));
        for (int s = 0; s < sets->all.count; s++) kl_mark_relabelled(store, sets->all.host_list[s]);
        if (repays_margins(store, sets, count)) store->margin_arena = arena;
    }
}

void kl_begin_assignment(kl_label_store *store, kl_sets sets)
{
    kl_begin_margins(&store->row_margins, sets, store->centroids);
}

void kl_mark_assigned(kl_label_store *store, kl_sets sets)
{
    kl_end_margins(&store->row_margins);
    const int64_t columns = store->points->columns;
    for (const kl_set *set = sets.host_list; store->last_centroids && set < sets.host_list + sets.count;
         set++)
        memcpy(store->last_centroids + set->first * columns, store->centroids + set->first * columns,
               (size_t)(set->k * columns) * 8);
}

void kl_mark_relabelled(kl_label_store *store, kl_set set)
{
    const int64_t columns = store->points->columns;
    kl_forget_margins(&store->row_margins, set);
    if (store->last_centroids)
        memset(store->last_centroids + set.first * columns, 0xff, (size_t)(set.k * columns) * 8);
}

/* A block's part of the rounded rows. It has none unless it is whole groups of them, with no gap before it.
 */
static kl_rounded_rows rounded_rows_of(kl_label_store *store, kl_block block)
{
    const int64_t first = block.first_row - store->source.own.first, end = first + block.rows;
    if (store->is_rounded_for_margins != store->row_margins.is_assigning) store->rounded_count = 0;
    store->is_rounded_for_margins = store->row_margins.is_assigning;
    if (!store->rounded.data || first > store->rounded_count || first % KL_ROUNDED_ROWS != 0 ||
        (end % KL_ROUNDED_ROWS != 0 && end < own_rows(store)))
        return (kl_rounded_rows){0};
    const bool is_filled = end <= store->rounded_count;
    store->rounded_count = KL_MAX(store->rounded_count, end);
    return (kl_rounded_rows){(char *)store->rounded.data + kl_rounded_bytes(first, block.columns), is_filled,
                             store->rounded.account};
}

void kl_clear_labels(kl_label_store *store)
{
    kl_fill(store->job, store->memory, 0xff);
}

kl_labels kl_stored_labels(const kl_label_store *store, kl_block block)
{
    if (!store->is_kept) return (kl_labels){store->memory.device, store->source.max_rows, store->wide};
    return (kl_labels){(char *)store->memory.device +
                           (block.first_row - store->source.own.first) * label_size(store),
                       own_rows(store), store->wide};
}

kl_labels kl_previous_labels(const kl_label_store *store)
{
    return (kl_labels){store->is_kept ? store->previous : NULL, store->source.max_rows, store->wide};
}

kl_mirror kl_label_mirror(const kl_label_store *store, int32_t slot, kl_block block)
{
    kl_labels labels = kl_stored_labels(store, block);
    int64_t offset =
        (char *)labels.data - (char *)store->memory.device + slot * labels.stride * label_size(store);
    return kl_mirror_part(store->memory, offset, block.rows * label_size(store));
}

static void assign_block(kl_label_store *store, kl_sets sets, kl_block block)
{
    const kl_points *points = store->points;
    kl_assign_pass pass = {sets,
                           points->scale,
                           store->centroids,
                           points->origin.device,
                           points->gain,
                           kl_stored_labels(store, block),
                           {store->previous, store->source.max_rows, store->wide},
                           rounded_rows_of(store, block),
                           kl_margins_of_block(&store->row_margins, block),
                           store->last_centroids,
                           margins_of(store, block, sets.host_list->k)};
    store->job->device->backend->assign(store->job->device, block, &pass);
}

/* Takes the label from each of a block's rows that has a NaN. Returns how many of those rows had a code. */
static int64_t unlabel_incomplete(const kl_label_store *store, kl_block block, const int32_t *codes,
                                  kl_labels labels)
{
    const kl_value *array = store->points->array;
    const int64_t first = block.first_row * block.columns;
    int64_t count = 0;
    for (kl_walk at = kl_walk_over(store->job, array, (kl_part){first, first + block.rows * block.columns});
         kl_walk_on(&at);) {
        for (int64_t i = 0; i < at.count; i++) {
            if (!isnan(kl_read_real(at.data, array->dtype, i))) continue;
            int64_t row = (at.first + i - first) / block.columns;
            count += codes[row] != KL_NO_LABEL;
            kl_set_label(labels, 0, row, KL_NO_LABEL);
            i = first + (row + 1) * block.columns - 1 - at.first;
        }
    }
    return count;
}

/* Copies the user's labels for `block` to the device. Returns the number of rows skipped. */
static int64_t upload_given_labels(kl_label_store *store, kl_block block)
{
    kl_job *job = store->job;
    kl_mirror mirror = kl_label_mirror(store, 0, block);
    kl_labels labels = {mirror.host, 0, store->wide};
    kl_buffer buffer = {0};
    const int32_t *codes = kl_elements_at(job, store->given.codes, block.first_row, block.rows, &buffer);
    int64_t skipped = 0;
    for (int64_t i = 0; job->status == KL_OK && i < block.rows; i++) {
        if (codes[i] == KL_NO_LABEL && !store->given.may_be_missing)
            kl_fail(job, KL_INVALID, "the label of row %ld is missing. To leave such rows out, add %s",
                    kl_caller_index(job, block.first_row + i), kl_format_option(job, "missing", "skip").text);
        skipped += codes[i] == KL_NO_LABEL;
        kl_set_label(labels, 0, i, codes[i] == store->given.ignored ? KL_NO_LABEL : codes[i]);
    }
    if (store->points->has_missing) skipped += unlabel_incomplete(store, block, codes, labels);
    kl_free(buffer.data);
    kl_upload(job, mirror);
    return skipped;
}

int64_t kl_compute_labels(kl_label_store *store, kl_sets sets, kl_block block)
{
    if (store->given.codes) return upload_given_labels(store, block);
    assign_block(store, sets, block);
    return 0;
}

kl_labels kl_labels_of_block(kl_label_store *store, kl_sets sets, kl_block block)
{
    if (!store->is_kept) kl_compute_labels(store, sets, block);
    return kl_stored_labels(store, block);
}

void kl_relabel_row(kl_label_store *store, int32_t slot, int64_t row, int32_t label)
{
    if (!store->is_kept || !kl_is_own_row(store->points, row)) return;
    kl_mirror mirror = kl_label_mirror(store, slot, (kl_block){.rows = 1, .first_row = row});
    kl_set_label((kl_labels){mirror.host, 0, store->wide}, 0, 0, label);
    kl_upload(store->job, mirror);
}

kl_cost kl_assign_cost(const kl_label_store *store, kl_sets sets)
{
    /* A multiply-add costs less here than in any other pass, and long blocks suit it. */
    double discount = store->rounded.data ? 0.024 : store->job->device->is_gpu ? 0.2 : 0.33;
    return (kl_cost){.work = discount * (double)(store->points->columns + 8) *
                             (double)(kl_clusters_in(sets) + 8 * sets.count),
                     .granule = store->margin_arena ? margin_block_rows(kl_clusters_in(sets)) : 0};
}

kl_cost kl_cost_with_labels(const kl_label_store *store, kl_sets sets, double work)
{
    return (kl_cost){.work = work + (store->is_kept ? 0 : kl_assign_cost(store, sets).work)};
}

void kl_prefault_host_labels(kl_label_store *store)
{
    const kl_job *job = store->job;
    if (job->device->is_gpu && store->is_kept && kl_ranks(job) == 1)
        kl_touch_in_parallel(store->on_host->data, kl_bytes(store->on_host), job->threads);
}

kl_status kl_gather_labels(kl_label_store *store, kl_sets sets)
{
    kl_job *job = store->job;
    if (store->is_kept) return kl_download(job, store->memory);
    if (!store->on_host) allocate_on_host(store);
    kl_stage outer = kl_begin_stage(job, 0);
    for (kl_cursor at = kl_blocks(&store->source, kl_assign_cost(store, sets)); kl_next_block(&at);) {
        kl_compute_labels(store, sets, at.block);
        for (int32_t slot = 0; slot < store->slots; slot++) {
            kl_mirror part = kl_label_mirror(store, slot, at.block);
            int64_t first = slot * own_rows(store) + at.block.first_row - store->source.own.first;
            kl_download(job, part);
            memcpy((char *)store->on_host->data + first * label_size(store), part.host, (size_t)part.bytes);
        }
    }
    kl_end_stage(job, outer);
    return job->status;
}

kl_value *kl_allgather_labels(kl_label_store *store, kl_sets sets)
{
    kl_job *job = store->job;
    if (kl_gather_labels(store, sets) != KL_OK) return NULL;
    if (kl_ranks(job) == 1) return kl_retain(store->on_host);
    int64_t size = label_size(store), rows = store->points->rows;
    kl_value *all = kl_matrix(job, store->on_host->dtype, store->slots, rows);
    if (!all) return NULL;
    for (int64_t slot = 0; slot < store->slots; slot++)
        memcpy((char *)all->data + (slot * rows + store->source.own.first) * size,
               (const char *)store->on_host->data + slot * own_rows(store) * size,
               (size_t)(own_rows(store) * size));
    kl_allreduce_or(job, all->data, kl_bytes(all));
    return kl_delivered(job, all);
}

bool kl_can_hold_rows(const kl_label_store *store, int64_t bytes_a_row)
{
    return kl_ranks(store->job) == 1 && store->points->may_keep_labels &&
           kl_has_room(store->job, (double)bytes_a_row * (double)store->points->rows);
}
