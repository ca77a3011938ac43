#include "engine/core/device_array.h"

#include "engine/core/lazy.h"
#include "engine/core/source.h"

/* One download's latency would move about so many elements. */
enum { DOWNLOAD_GRANULE = 1 << 14 };

typedef struct {
    kl_lazy lazy;
    kl_value *array; /* which owns this */
} on_device;

/* Whether the job runs on the GPU that holds the array. */
static bool shares_gpu(const kl_job *job, const kl_value *array)
{
    return job->device && job->device->is_gpu && job->context->gpu_ordinal == array->copy.ordinal;
}

static kl_status download(kl_job *job, kl_lazy *lazy, int64_t first, int64_t count, void *to)
{
    const kl_value *array = ((const on_device *)lazy)->array;
    if (!array->copy.memory)
        return kl_fail(job, KL_DEVICE_ERROR, "this array was only on the GPU, and is lost: %s. Make it again",
                       job->context->gpu.fault_text);
    int64_t size = kl_dtype_size(array->dtype);
    char *from = (char *)array->copy.memory + first * size;
    if (shares_gpu(job, array)) return kl_download(job, (kl_mirror){to, from, count * size});
    double start = kl_now_ms();
    const char *fault = kl_gpu_read(array->copy.ordinal, to, from, count * size);
    if (fault)
        return kl_fail(job, KL_DEVICE_ERROR, "an array on the GPU cannot be read. CUDA reports: %s", fault);
    kl_timeline_record(&job->timeline,
                       (kl_span){KL_DOWNLOAD, "download", start, kl_now_ms() - start, count * size, false});
    return job->status;
}

static bool gather(kl_job *job, kl_lazy *lazy, const int64_t *rows, kl_value *into)
{
    kl_value *array = ((const on_device *)lazy)->array;
    if (!array->copy.memory || !shares_gpu(job, array)) return false;
    array->copy.job = job->number; /* so that the allocations below do not evict it */
    if (kl_bytes(into) > KL_MAX(kl_gpu_room(job), kl_block_scratch(job))) return false;
    kl_arena arena = {.job = job};
    int64_t columns = kl_columns(into);
    kl_mirror gathered = kl_mirror_of(&arena, into->data, kl_bytes(into));
    kl_gather_pass pass = {kl_uploaded(&arena, rows, kl_rows(into) * 8), NULL, kl_rows(into), columns,
                           gathered.device};
    if (job->status == KL_OK && columns > 0)
        job->device->backend->gather(
            job->device,
            (kl_block){array->copy.memory, array->dtype, kl_elements(array) / columns, columns, 0}, &pass);
    kl_download(job, gathered);
    kl_arena_free(&arena);
    return true;
}

static kl_value *device_array(kl_job *job, kl_dtype dtype, int ndim, const int64_t *shape)
{
    on_device *own = kl_allocate(job, 1, sizeof *own);
    if (own)
        own->lazy =
            (kl_lazy){download, .gather = gather, .unit = 1, .granule = DOWNLOAD_GRANULE, .is_on_gpu = true};
    kl_value *array = kl_lazy_array(job, (kl_lazy *)own, dtype, ndim, shape);
    if (array) own->array = array;
    return array;
}

kl_value *kl_borrow_gpu_memory(kl_job *job, const void *memory, kl_dtype dtype, int ndim,
                               const int64_t *shape)
{
    int ordinal = kl_gpu_holding(memory);
    if (ordinal < 0) kl_fail(job, KL_INVALID, "data is not in the memory of a CUDA device that can be used");
    else job->choice = (kl_device_choice){KL_DEVICE_GPU, ordinal};
    if (kl_choose_device(job, 0) == KL_OK) kl_gpu_synchronise(ordinal);
    kl_value *array = device_array(job, dtype, ndim, shape);
    if (array)
        array->copy = (kl_device_copy){
            (void *)memory, 0, kl_bytes(array), kl_bytes(array), .ordinal = ordinal, .is_borrowed = true};
    return array;
}

kl_value *kl_gpu_array(kl_job *job, kl_dtype dtype, int ndim, const int64_t *shape)
{
    kl_value *array = device_array(job, dtype, ndim, shape);
    if (!array) return NULL;
    array->lazy->reserved = kl_array(job, dtype, ndim, shape);
    kl_resident_output(job, array);
    return kl_delivered(job, array);
}

const void *kl_pin_on_gpu(kl_job *job, kl_value *array)
{
    if (array->copy.is_borrowed) return array->copy.memory;
    job->choice.kind = KL_DEVICE_GPU;
    if (job->context->gpu_state == KL_GPU_READY) job->choice.ordinal = job->context->gpu_ordinal;
    if (kl_choose_device(job, 0) != KL_OK || !kl_whole_on_device(job, array) || kl_check(job) != KL_OK)
        return NULL;
    job->context->resident = array->copy.next; /* it has just been moved to the front */
    array->copy.is_borrowed = array->copy.is_lent = true;
    return array->copy.memory;
}

void kl_unpin(kl_value *array)
{
    kl_context *context = array->context;
    if (!array->copy.is_lent || context->gpu_state != KL_GPU_READY ||
        context->gpu_ordinal != array->copy.ordinal)
        return;
    kl_gpu_synchronise(array->copy.ordinal);
    context->gpu.backend->release(&context->gpu, array->copy.memory, array->copy.bytes);
}
