#include "engine/core/source.h"

static const double GPU_BLOCK_WORK = 4e10, CPU_BLOCK_WORK_A_THREAD = 5e8;

enum {
    GPU_BLOCK_SCRATCH = 256 << 20,
    CPU_BLOCK_SCRATCH = 16 << 20,
    MOST_BLOCK_UPLOAD = 256 << 20,
    MOST_BLOCK_ROWS = 1 << 30
};

static int64_t block_scratch(const kl_job *job)
{
    const kl_settings *settings = &job->context->settings;
    int64_t usual = job->device->is_gpu ? GPU_BLOCK_SCRATCH : CPU_BLOCK_SCRATCH,
            limit = job->device->is_gpu ? settings->gpu_memory : settings->memory;
    return limit ? KL_MIN(usual, limit / 8) : usual;
}

static double block_work(const kl_device *device)
{
    return device->is_gpu ? GPU_BLOCK_WORK : CPU_BLOCK_WORK_A_THREAD * device->threads;
}

void kl_source_allow(kl_source *source, int64_t bytes_per_row)
{
    source->most_rows = KL_MIN(source->most_rows, KL_MAX(1, block_scratch(source->job) / bytes_per_row));
}

int64_t kl_band_length(const kl_job *job, kl_band_cost cost)
{
    int64_t room = block_scratch(job), forced = job->context->settings.block_rows;
    int64_t length =
        (int64_t)KL_MIN(block_work(job->device) / KL_MAX(cost.work, 1), (double)room / (double)cost.bytes);
    length = KL_MAX(length / cost.granule, 1) * cost.granule;
    length = KL_MIN(length, KL_MAX(1, (job->device->is_gpu ? room : GPU_BLOCK_SCRATCH) / cost.bytes));
    return forced ? KL_MIN(length, 1 + forced / 5) : length;
}

kl_source kl_source_open(kl_arena *arena, kl_value *array, int64_t columns, kl_dtype dtype)
{
    kl_job *job = arena->job;
    kl_source source = {.job = job};
    if (job->status != KL_OK) return source;
    source = (kl_source){
        job, array, columns ? kl_elements(array) / columns : 0, columns, dtype, MOST_BLOCK_ROWS, NULL};
    array->copy.job = job->number;

    source.most_rows = KL_MIN(source.most_rows, source.rows);
    if (dtype != array->dtype && columns > 0) {
        kl_source_allow(&source, columns * kl_dtype_size(dtype));
        source.converted = kl_take_on_device(arena, source.most_rows, columns * kl_dtype_size(dtype));
    }
    return source;
}

kl_source kl_source_of_elements(kl_arena *arena, kl_value *array)
{
    return kl_source_open(arena, array, 1, array->dtype);
}

/* Gives the array its place on the GPU, and moves it to the front of the resident ones. */
static bool make_resident(kl_job *job, kl_value *array)
{
    kl_value **link = &job->context->resident;
    array->copy.job = job->number;
    if (array->copy.memory) {
        while (*link != array) link = &(*link)->copy.next;
        *link = array->copy.next;
    } else {
        array->copy.memory = job->device->backend->allocate(job->device, kl_bytes(array));
        if (!array->copy.memory) return kl_check(job) == KL_OK;
    }
    array->copy.next = job->context->resident;
    job->context->resident = array;
    return true;
}

/* The array's start in the device's memory, with at least its first `bytes` there. */
static const char *on_device(kl_job *job, kl_value *array, int64_t bytes)
{
    kl_device *device = job->device;
    if (!device->is_gpu) return array->data;
    if (!make_resident(job, array)) return NULL;
    kl_device_copy *copy = &array->copy;
    if (copy->uploaded < bytes) {
        device->backend->upload(device, (char *)copy->memory + copy->uploaded,
                                (char *)array->data + copy->uploaded, bytes - copy->uploaded);
        if (device->fault == KL_NO_FAULT) copy->uploaded = bytes;
    }
    return copy->memory;
}

const void *kl_whole_on_device(kl_job *job, kl_value *array)
{
    return job->status == KL_OK ? on_device(job, array, kl_bytes(array)) : NULL;
}

kl_mirror kl_resident_output(kl_job *job, kl_value *array)
{
    if (job->status != KL_OK || (job->device->is_gpu && !make_resident(job, array))) return (kl_mirror){0};
    array->copy.uploaded = job->device->is_gpu ? kl_bytes(array) : 0;
    return (kl_mirror){array->data, job->device->is_gpu ? array->copy.memory : array->data, kl_bytes(array)};
}

static kl_block fetch(const kl_source *source, int64_t first, int64_t rows, int64_t reach)
{
    kl_value *array = source->array;
    int64_t row_bytes = source->columns * kl_dtype_size(array->dtype);
    const char *start = on_device(source->job, array, (first + rows + reach) * row_bytes);
    kl_block block = {start ? start + first * row_bytes : NULL, array->dtype, rows, source->columns, first};
    if (!start || !source->converted) return block;
    source->job->device->backend->convert(source->job->device, block, source->converted, source->dtype);
    block.data = source->converted;
    block.dtype = source->dtype;
    return block;
}

kl_block kl_block_beside(const kl_source *source, kl_block block)
{
    return fetch(source, block.first_row, block.rows, 0);
}

kl_cursor kl_blocks(const kl_source *source, kl_cost cost)
{
    return (kl_cursor){.source = source, .cost = cost};
}

static int64_t rows_for_block(const kl_cursor *cursor)
{
    const kl_source *source = cursor->source;
    const kl_device *device = source->job->device;
    int64_t rows =
        (int64_t)KL_MIN(block_work(device) / KL_MAX(cursor->cost.work, 1), (double)source->most_rows);
    if (device->is_gpu && source->array->copy.uploaded < kl_bytes(source->array))
        rows = KL_MIN(rows,
                      MOST_BLOCK_UPLOAD / KL_MAX(1, source->columns * kl_dtype_size(source->array->dtype)));

    /* Unless the source is smaller, a block is a round number of rows, which keeps the next one aligned. */
    int64_t granule = cursor->cost.granule ? cursor->cost.granule : 256;
    if (rows < source->rows) rows = KL_MIN(KL_MAX(rows / granule, 1) * granule, source->most_rows);

    int64_t forced = source->job->context->settings.block_rows;
    return forced ? KL_MIN(rows, forced - cursor->number * 37 % (forced / 2 + 1)) : rows;
}

bool kl_is_last_block(const kl_cursor *cursor)
{
    return cursor->block.first_row + cursor->block.rows >= cursor->source->rows - cursor->cost.reach;
}

bool kl_next_block(kl_cursor *cursor)
{
    const kl_source *source = cursor->source;
    kl_job *job = source->job;
    if (job->status != KL_OK) return false;
    int64_t first = cursor->block.first_row + cursor->block.rows, end = source->rows - cursor->cost.reach;
    if (first > 0 && first < end) job->device->backend->wait(job->device);
    if (kl_advance(job, first < end ? (double)first / (double)end : 1) != KL_OK || first >= end) return false;

    int64_t rows = rows_for_block(cursor);
    cursor->block = fetch(source, first, KL_MIN(rows, end - first), cursor->cost.reach);
    cursor->number++;
    return kl_check(job) == KL_OK;
}

kl_status kl_find_extent(kl_job *job, kl_value *array, kl_extent *extent)
{
    if (!array->has_extent) {
        kl_arena arena = {.job = job};
        kl_source source = kl_source_of_elements(&arena, array);
        array->extent = kl_no_extent();
        kl_mirror found = kl_mirror_of(&arena, &array->extent, sizeof array->extent);
        kl_push(job, found);
        for (kl_cursor at = kl_blocks(&source, (kl_cost){.work = 16}); kl_next_block(&at);)
            job->device->backend->extent(job->device, at.block, found.device);
        array->has_extent = kl_pull(job, found) == KL_OK;
        kl_arena_free(&arena);
    }
    *extent = array->extent;
    return job->status;
}

static double number_of_key(uint64_t key, kl_dtype dtype)
{
    if (kl_is_float(dtype)) return kl_key_real(key);
    return dtype == KL_UINT64 ? (double)key : (double)(int64_t)kl_integer_key(key, dtype);
}

double kl_extent_low(kl_extent extent, kl_dtype dtype)
{
    return number_of_key(extent.low, dtype);
}

double kl_extent_high(kl_extent extent, kl_dtype dtype)
{
    return number_of_key(extent.high, dtype);
}

int64_t kl_first_flagged(const kl_value *array, uint64_t flags)
{
    for (int64_t i = 0, count = kl_elements(array); i < count; i++)
        if (kl_extent_of(array->data, array->dtype, i).flags & flags) return i;
    return -1;
}
