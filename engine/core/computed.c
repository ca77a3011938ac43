#include "engine/core/computed.h"

#include "engine/core/device_array.h"

/* Starting the passes costs about as much as computing so many elements. */
enum { GRANULE = 1 << 12 };

/* A result under this size is downloaded at once, since that takes no longer than asking for it later. */
enum { MIN_BYTES_LEFT_ON_GPU = 64 << 10 };

/* A rough cost of one element, in multiply-adds, for choosing a device when a job only reads. */
enum { ELEMENT_WORK = 64 };

static kl_mirror no_findings(kl_arena *arena)
{
    kl_mirror found = kl_mirror_alloc(arena, 1, sizeof(kl_findings));
    kl_fill(arena->job, kl_mirror_part(found, offsetof(kl_findings, first), sizeof(uint64_t)), 0xff);
    return found;
}

/* Computes rows into host memory, or with `to` NULL only for their findings. */
static void compute_to_host(kl_job *job, const kl_computed *own, kl_part rows, char *to, kl_findings *found)
{
    if (job->status != KL_OK || rows.end <= rows.first) return;
    if (to && !job->device->is_gpu) {
        own->compute(job, own, rows, to, found);
        return;
    }
    kl_arena arena = {.job = job};
    const int64_t bytes = own->columns * kl_dtype_size(own->dtype), count = rows.end - rows.first,
                  step = KL_MIN(count, kl_band_length(job, (kl_band_cost){0, bytes, 1}));
    void *block = kl_device_alloc(&arena, step, bytes);
    for (int64_t done = 0; done < count && kl_advance(job, (double)done / (double)count) == KL_OK;
         done += step) {
        const int64_t length = KL_MIN(step, count - done);
        kl_outer_step outer = kl_begin_inner_step(job);
        own->compute(job, own, (kl_part){rows.first + done, rows.first + done + length}, block, found);
        kl_end_inner_step(job, outer);
        if (to) kl_download(job, (kl_mirror){to + done * bytes, block, length * bytes});
    }
    kl_arena_free(&arena);
}

static kl_part rows_of_elements(const kl_computed *own, int64_t first, int64_t count)
{
    return (kl_part){first / own->columns, (first + count) / own->columns};
}

static kl_status read_computed(kl_job *job, kl_lazy *lazy, int64_t first, int64_t count, void *to)
{
    const kl_computed *own = (const kl_computed *)lazy;
    kl_arena arena = {.job = job};
    const bool had_device = job->device;
    kl_choose_device(job, ELEMENT_WORK * (double)count);
    compute_to_host(job, own, rows_of_elements(own, first, count), to, no_findings(&arena).device);
    kl_arena_free(&arena);
    if (!had_device) kl_forget_device(job);
    return job->status;
}

static void compute_on_device(kl_job *job, kl_lazy *lazy, int64_t first, int64_t count, void *to)
{
    const kl_computed *own = (const kl_computed *)lazy;
    kl_arena arena = {.job = job};
    kl_findings *unwanted = kl_device_alloc(&arena, 1, sizeof *unwanted);
    kl_outer_step outer = kl_begin_inner_step(job);
    if (job->status == KL_OK) own->compute(job, own, rows_of_elements(own, first, count), to, unwanted);
    kl_end_inner_step(job, outer);
    kl_arena_free(&arena);
}

static void close_computed(kl_lazy *lazy)
{
    kl_release(((kl_computed *)lazy)->inputs);
}

void *kl_computed_new(kl_job *job, size_t size, kl_compute_rows *compute, kl_dtype dtype, int64_t columns)
{
    kl_computed *own = kl_allocate(job, 1, (int64_t)size);
    if (own)
        *own = (kl_computed){{read_computed, close_computed, KL_MAX(columns, 1), .granule = GRANULE,
                              .compute = compute_on_device},
                             compute,
                             KL_MAX(columns, 1),
                             dtype,
                             kl_container(job, KL_LIST)};
    return own;
}

kl_value *kl_add_input(kl_job *job, kl_computed *own, kl_value *array, kl_input_use use)
{
    if (job->status != KL_OK) return NULL;
    if (array->lazy) own->lazy.granule = KL_MAX(own->lazy.granule, array->lazy->granule);
    kl_add_field(job, own->inputs, "", kl_retain(array), use);
    return array;
}

kl_value *kl_add_constants(kl_job *job, kl_computed *own, const void *data, int64_t bytes)
{
    kl_value *copy = kl_vector_from(job, KL_UINT8, bytes, data),
             *kept = kl_add_input(job, own, copy, KL_UNCACHED_INPUT);
    kl_release(copy);
    return kept;
}

kl_value *kl_computed_array(kl_job *job, kl_computed *own, int ndim, const int64_t *shape)
{
    return own ? kl_lazy_array(job, &own->lazy, own->dtype, ndim, shape) : NULL;
}

void kl_keep_inputs_resident(kl_job *job, kl_value *array, kl_row_form form)
{
    if (!kl_is_computed_on_device(array) || array->copy.memory) {
        kl_keep_resident(job, array, form);
        return;
    }
    const kl_value *inputs = ((const kl_computed *)array->lazy)->inputs;
    for (int i = 0; i < inputs->field_count; i++)
        if (inputs->fields[i].flags != KL_UNCACHED_INPUT)
            kl_keep_inputs_resident(job, inputs->fields[i].value,
                                    inputs->fields[i].flags == KL_STORED_INPUT ? KL_AS_STORED : KL_AS_DENSE);
}

/* Whether an array rests on one that the ranks hold in parts. */
static bool is_distributed(const kl_value *array)
{
    if (!array->lazy || array->lazy->read != read_computed) return array->lazy;
    const kl_value *inputs = ((const kl_computed *)array->lazy)->inputs;
    for (int i = 0; i < inputs->field_count; i++)
        if (is_distributed(inputs->fields[i].value)) return true;
    return false;
}

/* Computes every row, on this rank alone. */
static kl_value *stored(kl_job *job, kl_value *array, kl_findings *found)
{
    const kl_computed *own = (const kl_computed *)array->lazy;
    const kl_part rows = {0, kl_elements(array) / own->columns};
    const bool shares_rows = job->shares_rows;
    job->shares_rows = false;
    kl_keep_inputs_resident(job, array, KL_AS_DENSE);
    job->shares_rows = shares_rows;
    if (job->status != KL_OK) return NULL;

    /* Ranks may evict at different times, and must agree on which arrays are lazy. */
    const bool stays = job->device->is_gpu && job->context->ranks.size == 1 &&
                       kl_bytes(array) >= MIN_BYTES_LEFT_ON_GPU && kl_bytes(array) <= kl_gpu_room(job);
    kl_value *made = (stays ? kl_gpu_array : kl_unset_array)(job, array->dtype, array->ndim, array->shape);
    if (!made) return NULL;
    if (stays) own->compute(job, own, rows, made->copy.memory, found);
    else compute_to_host(job, own, rows, made->data, found);
    kl_advance(job, 1);
    made->symbols = kl_texts_retain(array->symbols);
    made->is_vectors = array->is_vectors;
    return kl_with_names_of(array, made);
}

kl_findings kl_findings_of(kl_job *job, const kl_value *array)
{
    const kl_computed *own = (const kl_computed *)array->lazy;
    kl_arena arena = {.job = job};
    const kl_mirror mine = no_findings(&arena);
    compute_to_host(job, own, kl_own_part(job, kl_elements(array) / own->columns), NULL, mine.device);
    kl_download(job, mine);
    kl_findings all = {0, UINT64_MAX}, *each = kl_allgather(job, mine.host, sizeof *each);
    for (int rank = 0; each && rank < kl_ranks(job); rank++)
        all = (kl_findings){all.count + each[rank].count, KL_MIN(all.first, each[rank].first)};
    kl_free(each);
    kl_arena_free(&arena);
    return all;
}

kl_value *kl_evaluated(kl_job *job, kl_value *array, kl_findings *found)
{
    if (found) *found = (kl_findings){0, UINT64_MAX};
    if (job->status != KL_OK) return kl_delivered(job, array);

    /* Ranks differ in their free memory, and must all choose alike. */
    if (kl_elements(array) > 0 &&
        (kl_ranks(job) > 1 ? is_distributed(array) : !kl_has_room(job, (double)kl_bytes(array)))) {
        if (found) *found = kl_findings_of(job, array);
        return kl_hold_own_part(job, kl_delivered(job, array));
    }
    kl_arena arena = {.job = job};
    const kl_mirror findings = no_findings(&arena);
    kl_value *made = stored(job, array, findings.device);
    if (found && kl_download(job, findings) == KL_OK) *found = *(const kl_findings *)findings.host;
    kl_arena_free(&arena);
    kl_release(array);
    return kl_delivered(job, made);
}

kl_value *kl_mapped_entries(kl_job *job, kl_value *matrix, kl_dtype dtype, double work,
                            kl_compute_entries *compute, void *state)
{
    kl_arena arena = {.job = job};
    kl_value *values = kl_vector(job, dtype, kl_stored_entries(matrix));
    kl_keep_resident(job, matrix, KL_AS_STORED);
    kl_row_reader reader = kl_row_reader_open(&arena, matrix, kl_columns(matrix), KL_AS_STORED);
    if (values) kl_source_allow(&reader.values, 8); /* for the block's new values */
    int64_t done = 0;
    kl_row_cursor at = kl_rows_of(&reader, (kl_part){0, kl_rows(matrix)}, work);
    while (kl_next_rows(&at)) {
        kl_arena scratch = {.job = job};
        const kl_mirror part =
            kl_mirror_of(&scratch, (char *)values->data + done, at.rows.count * kl_dtype_size(dtype));
        if (job->status == KL_OK) compute(job, state, at.rows, part.device);
        kl_download(job, part);
        kl_arena_free(&scratch);
        done += part.bytes;
    }
    kl_arena_free(&arena);
    return kl_with_entries(job, matrix, values);
}
