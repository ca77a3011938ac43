#include "engine/data/groups.h"

#include "engine/core/computed.h"
#include "engine/core/operand.h"
#include "engine/core/wording.h"
#include "engine/count/count.h"

enum { LISTING_BYTES = 32 }; /* of the device's memory, to sort one row by its group */

kl_value *kl_count_quietly(kl_job *job, kl_value *array, int64_t values)
{
    const kl_outer_step outer = kl_begin_inner_step(job);
    kl_value *counted = NULL;
    kl_count(job, array, (kl_count_options){.range = {values > 0, 0, KL_MAX(values - 1, 0)}}, &counted);
    kl_end_inner_step(job, outer);
    return counted;
}

kl_status kl_groups_open(kl_job *job, kl_value *value, int64_t rows, kl_groups *groups)
{
    kl_value *labels = kl_as_labels(job, value, rows);
    *groups = (kl_groups){.labels = kl_retain(labels)};
    if (!labels) return job->status;
    kl_extent extent;
    if (kl_is_float(labels->dtype)) kl_find_extent(job, labels, &extent); /* which spares the host a search */
    const kl_flagged bad = kl_first_flagged(job, labels, KL_HAS_FRACTION | KL_HAS_INFINITY);
    if (bad.index >= 0)
        kl_fail(job, KL_INVALID, "the label of row %ld is %g. Labels must be whole numbers or text",
                kl_caller_index(job, bad.index), bad.value);
    kl_value *counted = kl_count_quietly(job, labels, 0);
    if (!counted) return job->status;
    groups->values = kl_retain(kl_get(counted, "value"));
    groups->sizes = kl_retain(kl_get(counted, "count"));
    if (kl_elements(groups->values) >= INT32_MAX) kl_fail(job, KL_INVALID, "there are 2^31 labels or more");
    groups->count = (int32_t)kl_elements(groups->values);
    kl_release(counted);
    return job->status;
}

void kl_groups_close(kl_groups *groups)
{
    kl_release(groups->labels);
    kl_release(groups->values);
    kl_release(groups->sizes);
}

kl_group_reader kl_group_reader_open(kl_arena *arena, const kl_groups *groups)
{
    const kl_value *values = groups->values;
    return (kl_group_reader){
        kl_row_reader_open(arena, groups->labels, 1, KL_AS_DENSE),
        {NULL, groups->labels->dtype,
         values && groups->count ? kl_uploaded(arena, values->data, kl_bytes(values)) : NULL,
         values ? values->dtype : KL_INT64, groups->count}};
}

int64_t kl_grouped_rows_in_block(const kl_group_reader *groups, const kl_row_reader *reader, kl_part rows,
                                 double work)
{
    rows.end = rows.first + KL_MIN(kl_rows_in_block(&groups->labels, rows, 0),
                                   kl_band_length(reader->job, (kl_band_cost){0, LISTING_BYTES, 1}));
    return kl_rows_in_block(reader, rows, work);
}

kl_block_groups kl_read_groups(const kl_group_reader *reader, int64_t first, int64_t count)
{
    kl_block_groups groups = reader->on_device;
    groups.labels = kl_read_rows(&reader->labels, first, count).block.data;
    return groups;
}
