/* A value's own memory, for a caller that wants no copy. */
#include "app/api/session.h"
#include "engine/core/device_array.h"
#include "engine/core/lazy.h"
#include "engine/core/sparse.h"

static void end_loan(void *array)
{
    kl_value_free(array);
}

kl_status kl_value_lend(kl_value *value, kl_memory memory, kl_lent_array *out)
{
    if (!value) return KL_INVALID;
    api_call lending;
    kl_job *job = begin_api_call(&lending, kl_session_of(value), memory == KL_CUDA_MEMORY);
    if (!out) kl_fail(job, KL_INVALID, "out is NULL, so the array has nowhere to go");
    if ((unsigned)memory > KL_CUDA_MEMORY) kl_fail(job, KL_INVALID, "%d is no kl_memory", (int)memory);
    if (!kl_has_elements(value)) kl_fail(job, KL_INVALID, "a %s is not an array", kl_kind_name(value));
    const bool on_gpu = memory == KL_CUDA_MEMORY;
    kl_value *array = job->status != KL_OK                 ? NULL
                      : on_gpu && kl_is_only_on_gpu(value) ? kl_retain(value)
                                                           : kl_in_memory(job, value);
    const void *data = !array ? NULL : on_gpu ? kl_pin_on_gpu(job, array) : array->data;
    const kl_status status = end_api_call_with(&lending, array, &array);
    if (status == KL_OK)
        *out =
            (kl_lent_array){data, memory, (kl_type)array->dtype, array->ndim, array->shape, end_loan, array};
    return status;
}

const char *kl_value_symbol(const kl_value *value, int64_t code)
{
    return value && kl_is_text(value) && code >= 0 && code < value->symbols->count
               ? kl_text(value->symbols, code)
               : NULL;
}

int kl_value_storage(const kl_value *value, kl_storage *storage)
{
    if (!value || !storage || !kl_has_elements(value)) return 0;
    *storage = (kl_storage){value->symbols ? KL_TYPE_TEXT : (kl_type)value->dtype, value->is_flag,
                            kl_sparse_of(value) != NULL,
                            kl_is_only_on_gpu(value) || value->copy.is_borrowed ? value->copy.ordinal : -1};
    return 1;
}

kl_status kl_value_entries(kl_value *value, kl_value **out)
{
    if (!value) return KL_INVALID;
    api_call reading;
    kl_job *job = begin_api_call(&reading, kl_session_of(value), false);
    const kl_sparse *stored = kl_sparse_of(value);
    if (!stored) kl_fail(job, KL_INVALID, "the %s is not a sparse matrix", kl_kind_name(value));
    kl_value *parts = kl_result(job, KL_PLAIN_RESULT);
    if (parts) {
        kl_add_field(job, parts, "starts", kl_retain(stored->starts), 0);
        kl_add_field(job, parts, "indices", kl_retain(stored->indices), 0);
        kl_add_field(job, parts, "entries", kl_retain(stored->values), 0);
    }
    return end_api_call_with(&reading, parts, out);
}
