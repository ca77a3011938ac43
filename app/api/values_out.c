/* Values as the caller reads them: their kinds, fields, names, numbers and texts. */
#include "app/api/session.h"
#include "engine/core/grid.h"
#include "engine/core/lazy.h"
#include "engine/core/packed_text.h"

const char *kl_value_kind(const kl_value *value)
{
    return value ? kl_kind_name(value) : NULL;
}

int kl_value_dimensions(const kl_value *value, int64_t shape[8])
{
    if (!value || !kl_has_elements(value)) return 0;
    if (shape) memcpy(shape, value->shape, (size_t)value->ndim * sizeof *shape);
    return value->ndim;
}

static const char *name_among(const kl_texts *names, int64_t index)
{
    return names && index >= 0 && index < names->count ? kl_text(names, index) : NULL;
}

const char *kl_value_row_name(const kl_value *value, int64_t row)
{
    return value ? name_among(value->row_names, row) : NULL;
}

const char *kl_value_column_name(const kl_value *value, int64_t column)
{
    if (!value || value->kind != KL_TABLE) return value ? name_among(value->column_names, column) : NULL;
    return column >= 0 && column < value->field_count ? value->fields[column].name : NULL;
}

/* The field of that number, not counting the hidden ones, which only results have; or NULL. */
static const kl_field *visible_field(const kl_value *value, int index)
{
    if (value->kind != KL_RESULT)
        return index >= 0 && index < value->field_count ? &value->fields[index] : NULL;
    for (int i = 0; i < value->field_count; i++)
        if (!(value->fields[i].flags & KL_HIDDEN) && index-- == 0) return &value->fields[i];
    return NULL;
}

const char *kl_value_field_name(const kl_value *value, int index)
{
    const kl_field *field = value ? visible_field(value, index) : NULL;
    return field ? field->name : NULL;
}

/* The field of that name, or with `name` NULL an array itself. Its `value` is NULL if the job fails. */
static kl_field find_field(kl_job *job, kl_value *value, const char *name)
{
    if (kl_has_elements(value) && !name) return (kl_field){.value = value};
    const kl_field *field = name ? kl_find_field(value, name) : NULL;
    if (field && !(field->flags & KL_HIDDEN)) return *field;
    char names[300] = "";
    for (int i = 0; (field = visible_field(value, i)); i++)
        kl_append_to_list(names, sizeof names, field->name);
    if (value->kind == KL_ARRAY) kl_fail(job, KL_INVALID, "an array has no fields. Give NULL for the field");
    kl_fail(job, KL_INVALID, "the %s has no field %.60s. It has: %s", kl_kind_name(value),
            name ? name : "NULL", names);
    return (kl_field){0};
}

static kl_field find_array(kl_job *job, kl_value *value, const char *name)
{
    kl_field found = find_field(job, value, name);
    if (found.value && kl_is_packed_text(found.value)) found.value = kl_unpacked(job, found.value);
    if (!found.value || kl_has_elements(found.value)) return found;
    kl_fail(job, KL_INVALID, "%s is a %s, not an array. Take it with kl_value_field", name,
            kl_kind_name(found.value));
    return (kl_field){0};
}

kl_status kl_value_field(kl_value *value, const char *field, kl_value **out)
{
    if (!value) return KL_INVALID;
    api_call reading;
    kl_job *job = begin_api_call(&reading, kl_session_of(value), false);
    kl_field found = find_field(job, value, field);
    return end_api_call_with(&reading, found.value ? kl_read_field(job, &found) : NULL, out);
}

kl_status kl_value_field_at(kl_value *value, int index, kl_value **out)
{
    if (!value) return KL_INVALID;
    api_call reading;
    kl_job *job = begin_api_call(&reading, kl_session_of(value), false);
    const kl_field *field = visible_field(value, index);
    if (!field) kl_fail(job, KL_INVALID, "the %s has no field number %d", kl_kind_name(value), index);
    return end_api_call_with(&reading, field ? kl_read_field(job, field) : NULL, out);
}

kl_status kl_value_shape(kl_value *value, const char *field, kl_type *type, int64_t *rows, int64_t *columns)
{
    if (!value) return KL_INVALID;
    api_call reading;
    kl_field found = find_array(begin_api_call(&reading, kl_session_of(value), false), value, field);
    const kl_value *array = found.value;
    if (array && type)
        *type = array->symbols              ? KL_TYPE_TEXT
                : found.flags & KL_NARROWED ? KL_TYPE_INT32
                                            : (kl_type)array->dtype;
    if (array && rows) *rows = array->ndim ? array->shape[0] : 1;
    if (array && columns) *columns = kl_columns(array);
    return end_api_call(&reading);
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
    api_call reading;
    kl_job *job = begin_api_call(&reading, kl_session_of(value), true);
    kl_field found = find_array(job, value, field);
    if (found.value && found.value->symbols)
        kl_fail(job, KL_INVALID, "the array is text. Read it with kl_value_text");
    if (found.value && count != kl_elements(found.value))
        kl_fail(job, KL_INVALID, "there are %ld numbers to read, and count is %ld", kl_elements(found.value),
                count);
    if (!to && count) kl_fail(job, KL_INVALID, "to is NULL");
    kl_value *shown = check_numeric_type(job, type) == KL_OK ? kl_read_field(job, &found) : NULL,
             *array = kl_in_memory(job, shown);
    if (array && array->dtype == (kl_dtype)type)
        kl_copy_in_parallel(to, array->data, kl_bytes(array), job->threads);
    else if (array) convert(job, array, (kl_dtype)type, to);
    kl_release(array);
    kl_release(shown);
    return end_api_call(&reading);
}

kl_status kl_value_text(kl_value *value, const char *field, int64_t index, const char **text)
{
    if (!value) return KL_INVALID;
    api_call reading;
    kl_job *job = begin_api_call(&reading, kl_session_of(value), true);
    const kl_value *array = find_array(job, value, field).value;
    if (array && !array->symbols)
        kl_fail(job, KL_INVALID, "the array is numbers. Read it with kl_value_read");
    if (array && (index < 0 || index >= kl_elements(array)))
        kl_fail(job, KL_INVALID, "there is no element %ld: there are %ld, which count from 0", index,
                kl_elements(array));
    if (!text) kl_fail(job, KL_INVALID, "text is NULL");
    kl_cell element = job->status == KL_OK ? kl_read_cell(job, array, index) : (kl_cell){0};
    if (job->status == KL_OK) *text = element.text;
    return end_api_call(&reading);
}
