/* The caller's numbers, in and out. */
#include "engine/api/session.h"
#include "engine/core/lazy.h"
#include "engine/core/small_string.h"
#include "engine/data/select.h"

_Static_assert((int)KL_TYPE_UINT8 == KL_UINT8 && KL_TYPE_FLOAT64 + 1 == KL_DTYPES, "a kl_type is a kl_dtype");

static kl_status check_type(kl_job *job, kl_type type)
{
    return (unsigned)type < KL_DTYPES ? job->status : kl_fail(job, KL_INVALID, "%d is no kl_type", (int)type);
}

kl_status kl_value_new(kl_session *session, kl_type type, int64_t rows, int64_t columns, kl_order order,
                       const void *data, kl_value **out)
{
    if (!session) return KL_INVALID;
    kl_job own, *job = &own;
    kl_job_begin(job, &session->context);
    kl_value *matrix = NULL;
    if (rows < 0 || columns < 0) kl_fail(job, KL_INVALID, "no matrix is %ldx%ld", rows, columns);
    if (!data && rows && columns) kl_fail(job, KL_INVALID, "data is NULL");
    if ((unsigned)order > KL_COLUMN_MAJOR) kl_fail(job, KL_INVALID, "%d is no kl_order", (int)order);
    if (check_type(job, type) == KL_OK) matrix = kl_matrix(job, (kl_dtype)type, rows, columns);
    if (matrix && order == KL_COLUMN_MAJOR && rows > 1 && columns > 1)
        kl_fill_from_column_major(job, matrix, data);
    else if (matrix) kl_copy_in_parallel(matrix->data, data, kl_bytes(matrix), job->threads);
    return kl_end_call_with(job, matrix, out);
}

static bool is_public(const kl_field *field)
{
    return !(field->flags & KL_HIDDEN) && !field->value->symbols;
}

/* The value's own field, if it is a matrix. Its `value` is NULL if the job fails. */
static kl_field find(kl_job *job, kl_value *value, const char *name)
{
    if (value->kind == KL_ARRAY && !name) return (kl_field){.value = value};
    const kl_field *field = name ? kl_find_field(value, name) : NULL;
    if (field && is_public(field)) return *field;
    char names[300] = "";
    for (int i = 0; i < value->field_count; i++)
        if (is_public(&value->fields[i])) kl_append_to_list(names, sizeof names, value->fields[i].name);
    if (value->kind == KL_ARRAY) kl_fail(job, KL_INVALID, "a matrix has no fields. Give NULL for the field");
    kl_fail(job, KL_INVALID, "the result has no field %.60s. It has: %s", name ? name : "NULL", names);
    return (kl_field){0};
}

kl_status kl_value_shape(kl_value *value, const char *field, kl_type *type, int64_t *rows, int64_t *columns)
{
    if (!value) return KL_INVALID;
    kl_job own, *job = &own;
    kl_job_begin(job, value->context);
    kl_field found = find(job, value, field);
    if (found.value && type) *type = found.flags & KL_NARROWED ? KL_TYPE_INT32 : (kl_type)found.value->dtype;
    if (found.value && rows) *rows = kl_rows(found.value);
    if (found.value && columns) *columns = kl_columns(found.value);
    return kl_end_call(job);
}

static kl_status check_integers(kl_job *job, const kl_value *array, kl_dtype dtype)
{
    const long double end = ldexpl(1, 8 * (int)kl_dtype_size(dtype) - kl_is_signed(dtype)),
                      least = kl_is_signed(dtype) ? -end : 0;
    for (int64_t i = 0, count = kl_elements(array); i < count; i++) {
        long double number = kl_exactly_at(array, i);
        if (!(number == truncl(number) && number >= least && number < end))
            return kl_fail(job, KL_INVALID, "element %ld is %s, which %s cannot hold", i,
                           kl_format_real(kl_real_at(array, i)).text, kl_dtype_names[dtype]);
    }
    return KL_OK;
}

/* `to` is written only if every number fits. */
static void convert(kl_job *job, const kl_value *array, kl_dtype dtype, void *to)
{
    int64_t count = kl_elements(array);
    if (!kl_is_float(dtype) && check_integers(job, array, dtype) != KL_OK) return;
    for (int64_t i = 0; i < count; i++) {
        if (dtype == KL_UINT64) ((uint64_t *)to)[i] = (uint64_t)kl_exactly_at(array, i);
        else kl_convert(to, dtype, array->data, array->dtype, i);
    }
}

kl_status kl_value_read(kl_value *value, const char *field, kl_type type, void *to, int64_t count)
{
    if (!value) return KL_INVALID;
    kl_job own, *job = &own;
    kl_job_begin(job, value->context);
    kl_field found = find(job, value, field);
    if (found.value && count != kl_elements(found.value))
        kl_fail(job, KL_INVALID, "there are %ld numbers to read, and count is %ld", kl_elements(found.value),
                count);
    if (!to && count) kl_fail(job, KL_INVALID, "to is NULL");
    kl_value *shown = check_type(job, type) == KL_OK ? kl_read_field(job, &found) : NULL,
             *array = kl_in_memory(job, shown);
    if (array && array->dtype == (kl_dtype)type)
        kl_copy_in_parallel(to, array->data, kl_bytes(array), job->threads);
    else if (array) convert(job, array, (kl_dtype)type, to);
    kl_release(array);
    kl_release(shown);
    return kl_end_call(job);
}
