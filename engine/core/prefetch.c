#include "engine/core/prefetch.h"

#include "engine/core/residence.h"

enum { MIN_BYTES = 256 << 20, PIECE_BYTES = 32 << 20 };

static void upload_up_to(kl_job *job, kl_value *array, int64_t bytes)
{
    if (!job->device && kl_gpu_is_ready(job->context) && kl_choose_device(job, 0) == KL_OK &&
        job->device->is_gpu)
        kl_make_resident(job, array, 0, kl_bytes(array));
    kl_device_copy *copy = &array->copy;
    const int64_t count = KL_MIN(bytes, copy->bytes) - copy->uploaded;
    if (job->status != KL_OK || count <= 0) return;
    job->device->backend->upload_overlapped(job->device, (char *)copy->memory + copy->uploaded,
                                            (const char *)array->data + copy->uploaded, count);
    if (kl_check(job) == KL_OK) copy->uploaded += count;
}

void kl_fill_rows(kl_job *job, kl_value *array, kl_row_filler *fill, void *state)
{
    const int64_t rows = kl_rows(array);
    if (!job->prefetches || kl_bytes(array) < MIN_BYTES) {
        fill(state, 0, rows, array->data);
        return;
    }
    const int64_t row_bytes = kl_bytes(array) / rows, length = kl_divide_up(PIECE_BYTES, row_bytes);
    for (int64_t first = 0; first < rows && job->status == KL_OK; first += length) {
        const int64_t count = KL_MIN(length, rows - first);
        kl_begin_step(job, (double)count / (double)(rows - first));
        fill(state, first, count, (char *)array->data + first * row_bytes);
        upload_up_to(job, array, (first + count) * row_bytes);
    }
}
