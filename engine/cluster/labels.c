/* Where a pass gets its rows' labels. They are kept on the device if there is room. If not, each pass makes
 * them again for each block: by assigning it, or from the codes that were given. */
#include "engine/cluster/fits.h"

static int64_t label_size(const kl_fits *fits)
{
    return fits->wide ? 4 : 1;
}

static int64_t own_rows(const kl_fits *fits)
{
    return fits->source.own.end - fits->source.own.first;
}

static void take_host_labels(kl_fits *fits)
{
    fits->labels = kl_matrix(fits->job, fits->wide ? KL_INT32 : KL_UINT8, fits->count, own_rows(fits));
}

kl_status kl_labels_open(kl_fits *fits)
{
    kl_job *job = fits->job;
    kl_arena *arena = &fits->arena;
    int64_t bytes_a_row = fits->count * label_size(fits), bytes = bytes_a_row * own_rows(fits);
    kl_source_place(&fits->source);
    fits->keeps_labels = fits->points->keeps_labels && kl_has_room(job, (double)bytes) &&
                         (!job->device->is_gpu ||
                          bytes <= KL_MAX(kl_gpu_room(job), job->context->settings.gpu_memory ? 0 : 1 << 30));
    kl_source_allow(&fits->source, bytes_a_row + (job->device->is_gpu ? 8 : 0)); /* for its screen's doubts */
    fits->labels_before = kl_device_alloc(arena, fits->source.max_rows, bytes_a_row);
    if (fits->keeps_labels) take_host_labels(fits);
    if (fits->labels) fits->label_memory = kl_mirror_of(arena, fits->labels->data, bytes);
    else fits->label_memory = kl_mirror_alloc(arena, fits->source.max_rows, bytes_a_row);
    kl_fill(job, fits->label_memory, 0xff);
    return job->status;
}

kl_labels kl_place_for_labels(const kl_fits *fits, kl_block block)
{
    if (!fits->keeps_labels) return (kl_labels){fits->label_memory.device, fits->source.max_rows, fits->wide};
    return (kl_labels){(char *)fits->label_memory.device +
                           (block.first_row - fits->source.own.first) * label_size(fits),
                       own_rows(fits), fits->wide};
}

kl_mirror kl_mirror_of_labels(const kl_fits *fits, int32_t slot, kl_block block)
{
    kl_labels labels = kl_place_for_labels(fits, block);
    int64_t offset =
        (char *)labels.data - (char *)fits->label_memory.device + slot * labels.stride * label_size(fits);
    return kl_mirror_part(fits->label_memory, offset, block.rows * label_size(fits));
}

void kl_assign_block(kl_fits *fits, kl_sets sets, kl_block block)
{
    const kl_points *points = fits->points;
    kl_assign_pass pass = {sets,
                           points->scale,
                           fits->centroids.device,
                           points->origin.device,
                           points->gain,
                           kl_place_for_labels(fits, block),
                           {fits->labels_before, fits->source.max_rows, fits->wide}};
    fits->job->device->backend->assign(fits->job->device, block, &pass);
}

/* Takes the label from each of a block's rows that has a NaN. Gives how many of those had a code. */
static int64_t unlabel_incomplete(const kl_fits *fits, kl_block block, const int32_t *codes, kl_labels labels)
{
    const kl_value *array = fits->points->array;
    const int64_t first = block.first_row * block.columns;
    int64_t count = 0;
    for (kl_walk at = kl_walk_over(fits->job, array, (kl_part){first, first + block.rows * block.columns});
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

int64_t kl_take_given_labels(kl_fits *fits, kl_block block)
{
    kl_job *job = fits->job;
    kl_mirror place = kl_mirror_of_labels(fits, 0, block);
    kl_labels labels = {place.host, 0, fits->wide};
    kl_buffer buffer = {0};
    const int32_t *codes = kl_elements_at(job, fits->given.codes, block.first_row, block.rows, &buffer);
    int64_t skipped = 0;
    for (int64_t i = 0; job->status == KL_OK && i < block.rows; i++) {
        if (codes[i] == KL_NO_LABEL && !fits->given.may_be_missing)
            kl_fail(job, KL_INVALID,
                    "the label of row %ld is missing. To leave such rows out, add missing=skip",
                    block.first_row + i);
        skipped += codes[i] == KL_NO_LABEL;
        kl_set_label(labels, 0, i, codes[i] == fits->given.ignored ? KL_NO_LABEL : codes[i]);
    }
    if (fits->points->has_missing) skipped += unlabel_incomplete(fits, block, codes, labels);
    kl_free(buffer.data);
    kl_upload(job, place);
    return skipped;
}

kl_labels kl_labels_of_block(kl_fits *fits, kl_sets sets, kl_block block)
{
    if (!fits->keeps_labels && fits->given.codes) kl_take_given_labels(fits, block);
    else if (!fits->keeps_labels) kl_assign_block(fits, sets, block);
    return kl_place_for_labels(fits, block);
}

kl_status kl_gather_labels(kl_fits *fits)
{
    kl_job *job = fits->job;
    if (fits->keeps_labels) return kl_download(job, fits->label_memory);
    if (!fits->labels) take_host_labels(fits);
    kl_sets sets = kl_choose_sets(fits, KL_FINISHED, KL_SCORED);
    kl_begin_step(job, 0);
    for (kl_cursor at = kl_blocks(&fits->source, kl_assign_cost(fits, sets)); kl_next_block(&at);) {
        kl_labels_of_block(fits, sets, at.block);
        for (int32_t slot = 0; slot < fits->count; slot++) {
            kl_mirror part = kl_mirror_of_labels(fits, slot, at.block);
            kl_download(job, part);
            memcpy((char *)fits->labels->data +
                       (slot * own_rows(fits) + at.block.first_row - fits->source.own.first) *
                           label_size(fits),
                   part.host, (size_t)part.bytes);
        }
    }
    return job->status;
}

kl_value *kl_labels_of_all_ranks(kl_fits *fits)
{
    kl_job *job = fits->job;
    if (kl_gather_labels(fits) != KL_OK || kl_ranks(job) == 1)
        return job->status == KL_OK ? kl_retain(fits->labels) : NULL;
    int64_t size = label_size(fits), rows = fits->points->rows;
    kl_value *all = kl_matrix(job, fits->labels->dtype, fits->count, rows);
    if (!all) return NULL;
    for (int64_t slot = 0; slot < fits->count; slot++)
        memcpy((char *)all->data + (slot * rows + fits->source.own.first) * size,
               (const char *)fits->labels->data + slot * own_rows(fits) * size,
               (size_t)(own_rows(fits) * size));
    kl_allreduce_or(job, all->data, kl_bytes(all));
    return kl_delivered(job, all);
}
