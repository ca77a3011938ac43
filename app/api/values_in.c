/* The caller's numbers and texts as values. */
#include "app/api/session.h"
#include "engine/core/device_array.h"
#include "engine/core/lazy.h"
#include "formats/arrow/import.h"
#include "formats/sparse.h"

_Static_assert((int)KL_TYPE_UINT8 == KL_UINT8 && (int)KL_TYPE_TEXT == KL_DTYPES,
               "a numeric kl_type is a kl_dtype");

kl_status check_numeric_type(kl_job *job, kl_type type)
{
    return (unsigned)type < KL_DTYPES ? job->status
                                      : kl_fail(job, KL_INVALID, "%d is no kl_type of numbers", (int)type);
}

static void fill_from_column_major(kl_job *job, kl_value *matrix, const void *data)
{
    const int64_t rows = kl_rows(matrix), columns = kl_columns(matrix);
    job->choice.kind = KL_DEVICE_CPU;
    if (kl_choose_device(job, 0) == KL_OK)
        job->device->backend->transpose(job->device, (kl_block){data, matrix->dtype, columns, rows, 0},
                                        &(kl_transpose_pass){0, rows, matrix->data, columns});
}

kl_status kl_value_new(kl_session *api_session, kl_type type, int64_t rows, int64_t columns, kl_order order,
                       const void *data, kl_value **out)
{
    if (!api_session) return KL_INVALID;
    api_call making;
    kl_job *job = begin_api_call(&making, api_session, false);
    kl_value *matrix = NULL;
    if (rows < 0 || columns < 0) kl_fail(job, KL_INVALID, "no matrix is %ldx%ld", rows, columns);
    if (!data && rows && columns) kl_fail(job, KL_INVALID, "data is NULL");
    if ((unsigned)order > KL_COLUMN_MAJOR) kl_fail(job, KL_INVALID, "%d is no kl_order", (int)order);
    if (check_numeric_type(job, type) == KL_OK) matrix = kl_matrix(job, (kl_dtype)type, rows, columns);
    if (matrix && order == KL_COLUMN_MAJOR && rows > 1 && columns > 1)
        fill_from_column_major(job, matrix, data);
    else if (matrix) kl_copy_in_parallel(matrix->data, data, kl_bytes(matrix), job->threads);
    return end_api_call_with(&making, matrix, out);
}

kl_status kl_value_new_text(kl_session *api_session, int64_t count, const char *const *texts, kl_value **out)
{
    if (!api_session) return KL_INVALID;
    api_call making;
    kl_job *job = begin_api_call(&making, api_session, false);
    if (count < 0) kl_fail(job, KL_INVALID, "no vector has %ld texts", count);
    if (!texts && count) kl_fail(job, KL_INVALID, "texts is NULL");
    return end_api_call_with(&making, kl_text_vector(job, texts, count), out);
}

/* Returns the number of elements. */
static double check_lent_array(kl_job *job, const kl_lent_array *array)
{
    double elements = 1, elements_if_full = 1;
    if ((unsigned)array->memory > KL_CUDA_MEMORY)
        kl_fail(job, KL_INVALID, "%d is no kl_memory", (int)array->memory);
    if (array->ndim < 0 || array->ndim > KL_MAX_DIMENSIONS || (array->ndim > 0 && !array->shape))
        kl_fail(job, KL_INVALID, "an array needs a shape of 0 to %d dimensions", KL_MAX_DIMENSIONS);
    for (int i = 0; job->status == KL_OK && i < array->ndim; i++) {
        elements *= (double)array->shape[i];
        elements_if_full *= (double)KL_MAX(array->shape[i], 1);
        if (array->shape[i] < 0 || elements_if_full > 0x1p58)
            kl_fail(job, KL_INVALID, "no array is %s", kl_format_shape(array->ndim, array->shape).text);
    }
    if (!array->data && elements > 0) kl_fail(job, KL_INVALID, "data is NULL");
    if (check_numeric_type(job, array->type) == KL_OK &&
        (uintptr_t)array->data % (uintptr_t)kl_dtype_size((kl_dtype)array->type))
        kl_fail(job, KL_INVALID, "data is not aligned for %s", kl_dtype_names[array->type]);
    return elements;
}

kl_status kl_value_borrow(kl_session *api_session, const kl_lent_array *array, kl_value **out)
{
    if (!api_session) return KL_INVALID;
    api_call making;
    kl_job *job = begin_api_call(&making, api_session, array && array->memory == KL_CUDA_MEMORY);
    kl_value *made = NULL;
    if (!array) kl_fail(job, KL_INVALID, "array is NULL");
    double elements = array ? check_lent_array(job, array) : 0;
    if (job->status == KL_OK && elements == 0)
        made = kl_array(job, (kl_dtype)array->type, array->ndim, array->shape);
    else if (job->status == KL_OK)
        made = (array->memory == KL_CUDA_MEMORY ? kl_borrow_gpu_memory : kl_borrow_host_memory)(
            job, array->data, (kl_dtype)array->type, array->ndim, array->shape);
    kl_status status = end_api_call_with(&making, made, out);
    if (status == KL_OK) made->loan = (kl_loan){array->release, array->owner};
    return status;
}

static kl_value *copy_of_vector(kl_job *job, kl_value *vector, const char *role)
{
    if (is_own_value(job, vector, role) &&
        (vector->kind != KL_ARRAY || vector->symbols || !kl_is_vector(vector)))
        kl_fail(job, KL_INVALID, "%s must be a vector of numbers", role);
    kl_value *copy = job->status == KL_OK ? kl_vector(job, vector->dtype, kl_elements(vector)) : NULL;
    if (copy) kl_fetch_elements(job, vector, 0, kl_elements(vector), copy->data);
    return copy;
}

kl_status kl_value_new_sparse(kl_value *starts, kl_value *indices, kl_value *entries, int64_t columns,
                              kl_value **out)
{
    if (!starts) return KL_INVALID;
    api_call making;
    kl_job *job = begin_api_call(&making, kl_session_of(starts), false);
    kl_stored_sparse stored = {KL_SPARSE_CSR, {0, columns}, .major = copy_of_vector(job, starts, "starts")};
    stored.minor = copy_of_vector(job, indices, "indices");
    stored.values = copy_of_vector(job, entries, "entries");
    if (stored.major) stored.shape[0] = kl_elements(stored.major) - 1;
    kl_value *matrix = kl_matrix_of_stored(job, "that was given", stored, 0);
    if (job->status == KL_FILE_ERROR) job->status = KL_INVALID; /* there is no file */
    return end_api_call_with(&making, matrix, out);
}

kl_status kl_value_new_table(kl_session *api_session, struct ArrowArrayStream *stream, kl_value **out)
{
    if (!api_session) return KL_INVALID;
    api_call making;
    kl_job *job = begin_api_call(&making, api_session, false);
    kl_value *table = NULL;
    if (!stream || !stream->release) kl_fail(job, KL_INVALID, "the stream is NULL, or has been released");
    else table = kl_import_arrow(job, (kl_arrow_source){"the table", stream, 1, .rows = -1});
    if (job->status == KL_FILE_ERROR) job->status = KL_INVALID;
    kl_drop_notes(&api_session->last_run, 0);
    for (int i = 0; i < job->note_count; i++) kl_note(&api_session->last_run, "%s", job->notes[i]);
    return end_api_call_with(&making, table, out);
}
