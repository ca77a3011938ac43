/* Label encoding: replaces each value by its index among the sorted distinct values. */
#include "engine/core/operand.h"
#include "engine/core/parallel.h"
#include "engine/core/source.h"
#include "engine/core/wording.h"
#include "engine/count/count.h"

typedef struct {
    const void *data;
    kl_dtype dtype;
    const kl_value *distinct;
    int32_t *codes;
} encode_task;

static void encode_piece(void *state, int64_t first, int64_t end)
{
    const encode_task *task = state;
    const uint64_t *values = task->distinct->data;
    kl_dtype dtype = task->distinct->dtype;
    int64_t count = kl_elements(task->distinct);
    for (int64_t i = first; i < end; i++) {
        task->codes[i] = -1;
        if (count == 0 || (kl_is_float(task->dtype) && isnan(kl_read_real(task->data, task->dtype, i))))
            continue;
        uint64_t value = (uint64_t)kl_read_integer(task->data, task->dtype, i),
                 key = kl_integer_key(value, dtype);
        int64_t code = 0;
        for (int64_t left = count; left > 1; left -= left / 2)
            code += kl_integer_key(values[code + left / 2], dtype) <= key ? left / 2 : 0;
        if (values[code] == value) task->codes[i] = (int32_t)code;
    }
}

static void encode(kl_job *job, const kl_value *base, const kl_value *distinct, const void *from,
                   int64_t first, int64_t count, void *to)
{
    (void)first;
    kl_in_parallel(job, count, 8, encode_piece, &(encode_task){from, base->dtype, distinct, to});
}

kl_value *kl_codes_among(kl_job *job, kl_value *array, kl_value *distinct)
{
    if (kl_elements(distinct) > INT32_MAX)
        kl_fail(job, KL_INVALID, "there are more than 2^31 different values");
    return kl_mapped(job, array, KL_INT32, 1, encode, distinct);
}

kl_status kl_encode(kl_job *job, kl_value *array, kl_value **distinct, kl_value **codes)
{
    /* This count is a step of another job, whose observer should not take it for the answer. */
    kl_outer_step outer = kl_begin_inner_step(job);
    kl_value *counted = NULL, *coded = NULL;
    if (kl_count(job, array, (kl_count_options){0}, &counted) == KL_OK) {
        kl_value *values = kl_get(counted, "value");
        coded = kl_codes_among(job, array, values);
        if (job->status == KL_OK) *distinct = kl_retain(values);
    }
    kl_end_inner_step(job, outer);
    kl_release(counted);
    return kl_deliver(job, coded, codes);
}

kl_status kl_encode_labels(kl_job *job, kl_value *value, int64_t rows, kl_value **distinct, kl_value **codes)
{
    kl_value *labels = kl_as_labels(job, value, rows);
    kl_flagged bad =
        labels ? kl_first_flagged(job, labels, KL_HAS_FRACTION | KL_HAS_INFINITY) : (kl_flagged){-1, 0};
    if (bad.index >= 0)
        kl_fail(job, KL_INVALID, "the label of row %ld is %g. Labels must be whole numbers or text",
                kl_caller_index(job, bad.index), bad.value);
    return job->status == KL_OK ? kl_encode(job, labels, distinct, codes) : job->status;
}

kl_status kl_encode_labels_in_memory(kl_job *job, kl_value *value, int64_t rows, kl_value **distinct,
                                     kl_value **codes)
{
    kl_value *found = NULL, *anywhere = NULL;
    kl_encode_labels(job, value, rows, &found, &anywhere);
    *codes = kl_in_memory(job, anywhere);
    kl_release(anywhere);
    return kl_deliver(job, found, distinct);
}
