#include "engine/cluster/unit_rows.h"

#include "engine/core/source.h"
#include "engine/core/wording.h"

static void refuse_zero(kl_job *job, uint64_t row)
{
    if (row < UINT64_MAX)
        kl_fail(job, KL_INVALID,
                "row %ld is all zero, so it has no direction and no cosine. Leave it out with select",
                kl_caller_index(job, (int64_t)row));
}

static void make_on_host(kl_job *job, const kl_value *base, const kl_value *width, const void *from,
                         int64_t first, int64_t count, void *to)
{
    const int64_t columns = *(const int64_t *)width->data;
    uint64_t first_zero = UINT64_MAX;
    kl_normalise_pass pass = {to, count / columns, columns, first / columns, NULL};
#pragma omp parallel for num_threads(job->threads) reduction(min : first_zero) if (count > 1 << 16)
    for (int64_t row = 0; row < pass.rows; row++) {
        for (int64_t i = row * columns; i < (row + 1) * columns; i++)
            pass.data[i] = kl_read_real(from, base->dtype, i);
        if (!kl_normalise_row(&pass, row)) first_zero = KL_MIN(first_zero, (uint64_t)(pass.first_row + row));
    }
    refuse_zero(job, first_zero);
}

static void make_on_gpu(kl_job *job, kl_value *array, int64_t columns, kl_value *unit)
{
    kl_arena arena = {.job = job};
    uint64_t first_zero = UINT64_MAX;
    kl_mirror found = kl_mirror_of(&arena, &first_zero, sizeof first_zero);
    kl_fill(job, found, 0xff);
    double *rows = kl_resident_output(job, unit).device;
    kl_source source = kl_source_open(&arena, array, columns, array->dtype);
    for (kl_cursor at = kl_blocks(&source, (kl_cost){.work = 128 * (double)columns}); kl_next_block(&at);) {
        kl_normalise_pass pass = {rows + at.block.first_row * columns, at.block.rows, columns,
                                  at.block.first_row, found.device};
        job->device->backend->convert(job->device, at.block, pass.data, KL_FLOAT64);
        job->device->backend->normalise(job->device, &pass);
    }
    if (kl_download(job, found) == KL_OK) refuse_zero(job, first_zero);
    unit->lazy->is_on_gpu = true;
    array->copy.job = 0; /* so that it may be evicted from the GPU */
    kl_arena_free(&arena);
}

kl_value *kl_unit_rows(kl_job *job, kl_value *array, int64_t columns)
{
    const bool is_for_gpu = job->device->is_gpu && (!array->lazy || kl_is_only_on_gpu(array)) &&
                            kl_ranks(job) == 1 && 24 * kl_elements(array) <= kl_gpu_room(job);
    kl_value *width = kl_integer(job, columns), *unit = (is_for_gpu ? kl_mapped_lazily : kl_mapped)(
                                                    job, array, KL_FLOAT64, columns, make_on_host, width);
    kl_release(width);
    if (unit && is_for_gpu) {
        kl_begin_step(job, 0);
        make_on_gpu(job, array, columns, unit);
    }
    return kl_delivered(job, unit);
}
