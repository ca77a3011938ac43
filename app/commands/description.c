/* What commands say of an array or a table that they made or show. */
#include "app/commands/commands.h"
#include "engine/core/operand.h"
#include "engine/core/sparse.h"
#include "engine/similarity/documents.h"

static kl_value *column_names(kl_job *job, const kl_value *table, bool of_text)
{
    const char **names = kl_allocate(job, table->field_count, sizeof *names);
    int64_t count = 0;
    for (int i = 0; names && i < table->field_count; i++)
        if (of_text == (table->fields[i].value->symbols != NULL)) names[count++] = table->fields[i].name;
    kl_value *vector = kl_text_vector(job, names, count);
    kl_free(names);
    return vector;
}

const char *type_name_of(const kl_value *value)
{
    if (value->kind == KL_RESULT) return kl_result_names[value->result.type];
    if (kl_is_text(value)) return "text";
    if (kl_documents(value)) return kl_dtype_names[KL_FLOAT64];
    return kl_dtype_names[value->kind == KL_TABLE ? kl_table_dtype(value) : value->dtype];
}

kl_value *description_of(kl_job *job, const kl_value *value)
{
    bool is_table = value->kind == KL_TABLE;
    int64_t sides[2] = {kl_rows(value), kl_documents(value) ? kl_vocabulary(kl_documents(value))->count
                                        : is_table          ? kl_numeric_columns(value)
                                                            : 0};
    kl_value *result = kl_result(job, KL_PLAIN_RESULT);
    kl_add_field(job, result, "kind", kl_string(job, kl_kind_name(value)), 0);
    kl_add_field(job, result, "shape",
                 value->kind == KL_ARRAY ? kl_vector_from(job, KL_INT64, value->ndim, value->shape)
                                         : kl_vector_from(job, KL_INT64, 1 + is_table, sides),
                 0);
    kl_add_field(job, result, "dtype", kl_string(job, type_name_of(value)), 0);
    if (is_table) kl_add_field(job, result, "columns", column_names(job, value, false), 0);
    if (is_table) kl_add_field(job, result, "text_columns", column_names(job, value, true), 0);
    if (value->kind == KL_SEQUENCES)
        kl_add_field(job, result, "symbols", kl_integer(job, kl_elements(value)), 0);
    return result;
}

void made_data(call *in, kl_value *value)
{
    in->made.value = value;
    if (value) in->made.report = description_of(&in->job, value);
    if (value && value->kind == KL_ARRAY)
        kl_add_field(&in->job, in->made.report, "storage",
                     kl_string(&in->job, kl_sparse_of(value) ? "sparse" : "dense"), 0);
}
