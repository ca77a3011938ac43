#include "engine/core/extent.h"

#include "engine/core/source.h"

kl_status kl_find_extent(kl_job *job, kl_value *array, kl_extent *extent)
{
    if (!array->has_extent) {
        kl_arena arena = {.job = job};
        kl_source source = kl_source_of_elements(&arena, array);
        array->extent = kl_no_extent();
        kl_mirror found = kl_mirror_of(&arena, &array->extent, sizeof array->extent);
        kl_upload(job, found);
        for (kl_cursor at = kl_blocks(&source, (kl_cost){.work = 16}); kl_next_block(&at);)
            job->device->backend->extent(job->device, at.block, found.device);
        kl_download(job, found);
        kl_extent *each = kl_allgather(job, &array->extent, sizeof *each);
        for (int rank = 0; each && rank < kl_ranks(job); rank++)
            array->extent = kl_join_extents(array->extent, each[rank]);
        array->has_extent =
            each && kl_ranks(job) == job->context->ranks.size; /* so that all ranks cache it, or none */
        kl_free(each);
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

kl_flagged kl_first_flagged(kl_job *job, const kl_value *array, uint64_t flags)
{
    kl_flagged found = {-1, 0};
    if (!kl_is_float(array->dtype) || (array->has_extent && !(array->extent.flags & flags))) return found;
    for (kl_walk at = kl_walk_over(job, array, kl_own_elements(job, array)); kl_walk_on(&at);) {
        int64_t i = 0;
        while (i < at.count && !(kl_extent_of(at.data, array->dtype, i).flags & flags)) i++;
        if (i == at.count) continue;
        found = (kl_flagged){at.first + i, kl_read_real(at.data, array->dtype, i)};
        at.end = 0;
    }
    kl_flagged *each = kl_allgather(job, &found, sizeof found);
    for (int rank = kl_ranks(job) - 1; each && rank >= 0; rank--)
        if (each[rank].index >= 0) found = each[rank];
    kl_free(each);
    return found;
}
