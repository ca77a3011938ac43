#include "engine/core/residence.h"

int64_t kl_gpu_room(const kl_job *job)
{
    const int64_t max_reserved = INT64_C(2) << 30;
    kl_device *gpu = job->device;
    int64_t all = gpu->backend->capacity(gpu), busy = gpu->memory_used;
    for (const kl_value *array = job->context->resident; array; array = array->copy.next)
        if (array->copy.job != job->number) busy -= array->copy.bytes;
    return KL_MAX(0, all - busy - KL_MIN(all / 2, max_reserved));
}

kl_status kl_choose_device_of(kl_job *job, const kl_value *array)
{
    const kl_device_choice asked = job->choice;
    if (asked.kind == KL_DEVICE_AUTO && !array->copy.memory) job->choice.kind = KL_DEVICE_CPU;
    kl_choose_device(job, 0);
    job->choice = asked;
    return job->status;
}

/* Moves the array to the front of the LRU list, and allocates its device copy unless it has this very range.
 */
static bool place(kl_job *job, kl_value *array, int64_t first, int64_t bytes)
{
    if (array->copy.is_borrowed) {
        if (array->copy.ordinal != job->context->gpu_ordinal)
            kl_fail(job, KL_INVALID, "an array is in the memory of GPU %d, and this runs on GPU %d",
                    array->copy.ordinal, job->context->gpu_ordinal);
        return job->status == KL_OK;
    }
    kl_value **link = &job->context->resident;
    if (array->copy.first != first || array->copy.bytes != bytes) kl_evict(array);
    if (array->copy.memory) {
        while (*link != array) link = &(*link)->copy.next;
        *link = array->copy.next;
    } else {
        array->copy = (kl_device_copy){job->device->backend->allocate(job->device, bytes), first,
                                       .bytes = bytes, .ordinal = job->context->gpu_ordinal};
        if (!array->copy.memory) {
            array->copy = (kl_device_copy){0};
            return kl_check(job) == KL_OK;
        }
    }
    array->copy.job = job->number;
    array->copy.next = job->context->resident;
    job->context->resident = array;
    return true;
}

void kl_make_resident(kl_job *job, kl_value *array, int64_t first, int64_t bytes)
{
    const kl_device_copy *copy = &array->copy;
    bool has_start = copy->memory && copy->first == first;
    if (copy->memory &&
        (copy->job == job->number || (copy->first <= first && copy->first + copy->bytes >= first + bytes))) {
        place(job, array, copy->first, copy->bytes);
        return;
    }
    /* A partial copy is kept as it is unless much more would fit. */
    int64_t room = kl_gpu_room(job),
            kept = has_start && room < bytes && copy->bytes <= room && 2 * copy->bytes > room
                       ? copy->bytes
                       : KL_MIN(bytes, room);
    if (kept > 0) place(job, array, first, kept);
    else kl_evict(array);
}

const void *kl_whole_on_device(kl_job *job, kl_value *array)
{
    if (job->status != KL_OK || !job->device->is_gpu) return job->status == KL_OK ? array->data : NULL;
    kl_device_copy *copy = &array->copy;
    if (!place(job, array, 0, kl_bytes(array))) return NULL;
    if (copy->uploaded < copy->bytes)
        job->device->backend->upload(job->device, (char *)copy->memory + copy->uploaded,
                                     (char *)array->data + copy->uploaded, copy->bytes - copy->uploaded);
    if (job->device->fault == KL_NO_FAULT) copy->uploaded = copy->bytes;
    return copy->memory;
}

const void *kl_part_on_device(kl_arena *arena, kl_value *array, kl_part part, kl_caching caching)
{
    int64_t size = kl_dtype_size(array->dtype), count = part.end - part.first;
    if (caching == KL_CACHE_NEVER || (caching == KL_CACHE_IF_WHOLE && count < kl_elements(array)))
        return kl_uploaded(arena, (char *)array->data + part.first * size, count * size);
    const char *whole = kl_whole_on_device(arena->job, array);
    return whole ? whole + part.first * size : NULL;
}

kl_mirror kl_resident_output(kl_job *job, kl_value *array)
{
    if (job->status != KL_OK || (job->device->is_gpu && !place(job, array, 0, kl_bytes(array))))
        return (kl_mirror){0};
    array->copy.uploaded = array->copy.bytes;
    return (kl_mirror){array->data, job->device->is_gpu ? array->copy.memory : array->data, kl_bytes(array)};
}
