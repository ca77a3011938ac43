#include "engine/core/source.h"

static const double GPU_BLOCK_WORK = 4e10, CPU_BLOCK_WORK_A_THREAD = 5e8;

enum {
    GPU_BLOCK_SCRATCH = 256 << 20,
    MAX_BLOCK_UPLOAD = 256 << 20,
    MAX_SLOT = 64 << 20,
    MAX_BLOCK_ROWS = 1 << 30
};

/* Double buffering for rows that are not resident: one slot is uploaded while a pass reads the other. */
struct kl_staging {
    kl_arena *arena;
    kl_buffer *on_host;
    char *slots[2];
    int64_t slot_bytes;
    int turn;
    bool is_placed;
};

int64_t kl_block_scratch(const kl_job *job)
{
    int64_t limit = job->context->settings.gpu_memory;
    return !job->device->is_gpu ? kl_host_scratch(job)
           : limit              ? KL_MIN(GPU_BLOCK_SCRATCH, limit / 16)
                                : GPU_BLOCK_SCRATCH;
}

/* A source's two slots share one block's scratch, since computed arrays nest several sources. */
static int64_t usual_slot(const kl_job *job)
{
    return KL_MIN(kl_block_scratch(job) / 2, MAX_SLOT);
}

static double block_work(const kl_device *device)
{
    return device->is_gpu ? GPU_BLOCK_WORK : CPU_BLOCK_WORK_A_THREAD * device->threads;
}

static int64_t row_bytes(const kl_source *source)
{
    return KL_MAX(1, source->columns * kl_dtype_size(source->array->dtype));
}

void kl_source_allow(kl_source *source, int64_t bytes_per_row)
{
    int64_t rows = kl_block_scratch(source->job) / bytes_per_row;
    if (kl_is_streamed(source->array)) /* then the host is short of memory too */
        rows = KL_MIN(rows, kl_host_scratch(source->job) / KL_MAX(bytes_per_row, row_bytes(source)));
    source->max_rows = KL_MIN(source->max_rows, KL_MAX(1, rows));
}

int64_t kl_band_length(const kl_job *job, kl_band_cost cost)
{
    int64_t room = kl_block_scratch(job), forced = job->context->settings.block_rows;
    int64_t length =
        (int64_t)KL_MIN(block_work(job->device) / KL_MAX(cost.work, 1), (double)room / (double)cost.bytes);
    length = KL_MAX(length / cost.granule, 1) * cost.granule;
    length = KL_MIN(length, KL_MAX(1, (job->device->is_gpu ? room : GPU_BLOCK_SCRATCH) / cost.bytes));
    return forced ? KL_MIN(length, 1 + forced / 5) : length;
}

kl_source kl_source_of_part(kl_arena *arena, kl_value *array, int64_t columns, kl_dtype dtype, kl_part rows)
{
    kl_job *job = arena->job;
    if (job->status == KL_OK && !job->device->is_gpu && kl_is_only_on_gpu(array) &&
        kl_has_room(job, (double)kl_bytes(array)))
        kl_materialise(job, array); /* or each pass would download it again */
    struct kl_staging *staging = kl_arena_alloc(arena, 1, sizeof *staging);
    kl_source source = {job,
                        array,
                        columns ? kl_elements(array) / columns : 0,
                        columns,
                        rows,
                        dtype,
                        KL_MAX(1, KL_MIN(MAX_BLOCK_ROWS, rows.end - rows.first)),
                        .staging = staging};
    if (!staging) return source;
    *staging = (struct kl_staging){arena, .on_host = kl_arena_buffer(arena)};
    if (dtype != array->dtype && columns > 0) {
        kl_source_allow(&source, columns * kl_dtype_size(dtype));
        source.converted = kl_device_alloc(arena, source.max_rows, columns * kl_dtype_size(dtype));
    }
    return source;
}

kl_source kl_source_open(kl_arena *arena, kl_value *array, int64_t columns, kl_dtype dtype)
{
    kl_part own = kl_own_elements(arena->job, array);
    int64_t row = KL_MAX(columns, 1);
    kl_source source =
        kl_source_of_part(arena, array, columns, dtype, (kl_part){own.first / row, own.end / row});
    source.is_cached = true;
    return source;
}

kl_source kl_source_of_elements(kl_arena *arena, kl_value *array)
{
    return kl_source_open(arena, array, 1, array->dtype);
}

void kl_source_place(const kl_source *source)
{
    kl_job *job = source->job;
    if (job->status != KL_OK || !job->device->is_gpu || source->staging->is_placed) return;
    source->staging->is_placed = true;
    if (source->is_cached)
        kl_make_resident(job, source->array, source->own.first * row_bytes(source),
                         (source->own.end - source->own.first) * row_bytes(source));
    source->array->copy.job = job->number;
}

/* How many rows from `first` on fit the array's device copy, with no gap of missing rows before them. */
static int64_t rows_in_copy(const kl_source *source, int64_t first)
{
    const kl_device_copy *copy = &source->array->copy;
    int64_t start = first * row_bytes(source) - copy->first;
    return copy->memory && start >= 0 && start <= copy->uploaded ? (copy->bytes - start) / row_bytes(source)
                                                                 : 0;
}

static const char *on_host(const kl_source *source, int64_t first, int64_t rows)
{
    return kl_elements_at(source->job, source->array, first * source->columns, rows * source->columns,
                          source->staging->on_host);
}

/* Computes the rows on the GPU if the array can be, and returns whether it did. */
static bool compute_rows(const kl_source *source, int64_t first, int64_t rows, void *to)
{
    kl_lazy *lazy = source->array->lazy;
    if (!kl_is_computed_on_device(source->array) || source->columns % lazy->unit != 0) return false;
    lazy->compute(source->job, lazy, first * source->columns, rows * source->columns, to);
    return true;
}

/* Uploads rows into the idle slot, while the previous pass reads the other. */
static const char *through_slot(const kl_source *source, int64_t first, int64_t rows)
{
    kl_device *gpu = source->job->device;
    struct kl_staging *staging = source->staging;
    int64_t bytes = rows * row_bytes(source);
    if (bytes > staging->slot_bytes) {
        const int64_t usual = KL_MIN(usual_slot(source->job), source->max_rows * row_bytes(source));
        staging->slot_bytes = KL_MAX(staging->slot_bytes ? bytes + bytes / 8 : bytes, usual);
        for (int i = 0; i < 2; i++)
            staging->slots[i] = kl_device_alloc(staging->arena, staging->slot_bytes, 1);
        gpu->backend->wait(gpu);
    }
    char *slot = staging->slots[staging->turn ^= 1];
    const char *from = compute_rows(source, first, rows, slot) ? NULL : on_host(source, first, rows);
    if (from) gpu->backend->upload_overlapped(gpu, slot, from, bytes);
    return slot;
}

static const char *in_copy(const kl_source *source, int64_t first, int64_t rows)
{
    kl_device *gpu = source->job->device;
    kl_device_copy *copy = &source->array->copy;
    int64_t start = first * row_bytes(source) - copy->first, end = start + rows * row_bytes(source);
    if (copy->uploaded < end && !compute_rows(source, first, rows, (char *)copy->memory + start)) {
        const char *from = on_host(source, first, rows);
        if (from)
            gpu->backend->upload_overlapped(gpu, (char *)copy->memory + copy->uploaded,
                                            from + (copy->uploaded - start), end - copy->uploaded);
    }
    if (kl_check(source->job) == KL_OK) copy->uploaded = KL_MAX(copy->uploaded, end);
    return (const char *)copy->memory + start;
}

/* Makes the rows, and `reach` more, available on the device. With `after_another`, a pass over other rows may
 * still be running. While blocks are uploaded from memory the host does not wait for that pass, since the
 * copy engine would then stand idle. */
static kl_block fetch(const kl_source *source, int64_t first, int64_t rows, int64_t reach, bool after_another)
{
    kl_job *job = source->job;
    kl_device *device = job->device;
    kl_block block = {NULL, source->array->dtype, rows, source->columns, first};
    bool has_place = device->is_gpu && rows_in_copy(source, first) >= rows + reach;
    bool is_there = has_place && source->array->copy.first + source->array->copy.uploaded >=
                                     (first + rows + reach) * row_bytes(source);
    if (!is_there && !after_another) device->backend->wait(device);
    block.data = (!device->is_gpu ? on_host
                  : has_place     ? in_copy
                                  : through_slot)(source, first, rows + reach);
    if (after_another && (is_there || source->array->lazy)) device->backend->wait(device);
    if (job->status != KL_OK || !source->converted) return block;
    device->backend->convert(device, block, source->converted, source->dtype);
    block.data = source->converted;
    block.dtype = source->dtype;
    return block;
}

kl_block kl_matching_block(const kl_source *source, kl_block block)
{
    kl_source_place(source);
    return source->job->status == KL_OK ? fetch(source, block.first_row, block.rows, 0, false)
                                        : (kl_block){0};
}

kl_cursor kl_blocks(const kl_source *source, kl_cost cost)
{
    kl_source_place(source);
    return (kl_cursor){source, cost, .block.first_row = source->own.first};
}

/* The most rows from `first` on that one block could have, given where they lie. */
static int64_t rows_at_hand(const kl_source *source, int64_t first, int64_t reach)
{
    const kl_job *job = source->job;
    const kl_value *array = source->array;
    const kl_lazy *lazy = array->lazy;
    int64_t bytes = row_bytes(source),
            held = lazy && lazy->held
                       ? (lazy->held_first + lazy->held->shape[0]) / source->columns - first - reach
                       : 0;
    int64_t from_host = !lazy ? INT64_MAX
                        : held > 0 && first * source->columns >= lazy->held_first
                            ? held
                            : KL_MAX(1, kl_host_scratch(job) / bytes);
    if (!job->device->is_gpu) return from_host;
    int64_t placed = rows_in_copy(source, first) - reach,
            uploaded = (array->copy.first + array->copy.uploaded) / bytes - first - reach;
    if (placed > 0 && uploaded >= placed) return placed;
    int64_t passing = placed > 0 ? KL_MIN(placed, MAX_BLOCK_UPLOAD / bytes) : usual_slot(job) / bytes - reach;
    return KL_MIN(KL_MAX(passing, KL_MAX(1, placed > 0 ? 0 : reach)), from_host);
}

static int64_t rows_for_block(const kl_cursor *cursor, int64_t first, int64_t left)
{
    const kl_source *source = cursor->source;
    int64_t most = KL_MIN(source->max_rows, rows_at_hand(source, first, cursor->cost.reach));
    int64_t rows =
        (int64_t)KL_MIN(block_work(source->job->device) / KL_MAX(cursor->cost.work, 1), (double)most);

    /* Unless it is the last, a block is a round number of rows, which keeps the next one aligned. */
    int64_t granule = cursor->cost.granule ? cursor->cost.granule : 256;
    if (rows < left) rows = KL_MIN(KL_MAX(rows / granule, 1) * granule, most);

    int64_t forced = source->job->context->settings.block_rows;
    return KL_MIN(left, forced ? KL_MIN(rows, forced - cursor->number * 37 % (forced / 2 + 1)) : rows);
}

static int64_t end_of(const kl_cursor *cursor)
{
    return KL_MIN(cursor->source->own.end, cursor->source->rows - cursor->cost.reach);
}

bool kl_is_last_block(const kl_cursor *cursor)
{
    return cursor->block.first_row + cursor->block.rows >= end_of(cursor);
}

bool kl_next_block(kl_cursor *cursor)
{
    const kl_source *source = cursor->source;
    kl_job *job = source->job;
    if (job->status != KL_OK) return false;
    int64_t start = source->own.first, first = cursor->block.first_row + cursor->block.rows,
            end = end_of(cursor);
    if (first >= end) {
        kl_advance(job, 1);
        return false;
    }
    cursor->block =
        fetch(source, first, rows_for_block(cursor, first, end - first), cursor->cost.reach, first > start);
    cursor->number++;
    return kl_advance(job, (double)(first - start) / (double)(end - start)) == KL_OK;
}
