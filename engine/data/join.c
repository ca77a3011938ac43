/* Joining columns into a table. */
#include <stdio.h>

#include "engine/core/operand.h"
#include "engine/core/small_string.h"
#include "engine/data/select.h"

static void add_column(kl_job *job, kl_value *table, const char *name, kl_value *column)
{
    if (kl_get(table, name))
        kl_fail(job, KL_INVALID, "two columns would be called %s. Name one otherwise, as NAME=VECTOR", name);
    kl_check(job);
    if (column) column->row_names = kl_texts_retain(table->row_names);
    kl_add_field(job, table, name, column, 0);
}

static void add_part(kl_job *job, kl_value *table, kl_named_value part)
{
    kl_value *value = part.value, *transposed = NULL;
    for (int i = 0; job->status == KL_OK && value->kind == KL_TABLE && i < value->field_count; i++)
        add_column(job, table, value->fields[i].name,
                   kl_view(job, value->fields[i].value, 0, kl_rows(value)));
    if (value->kind == KL_TABLE) return;
    if (kl_is_vector(value)) add_column(job, table, part.name, kl_view(job, value, 0, kl_elements(value)));
    else transposed = kl_columns_as_rows(job, value);
    for (int64_t j = 0; job->status == KL_OK && transposed && j < kl_rows(transposed); j++) {
        kl_small_string numbered;
        snprintf(numbered.text, sizeof numbered.text, "%.150s_%ld", part.name, j);
        add_column(job, table, value->column_names ? kl_text(value->column_names, j) : numbered.text,
                   kl_view(job, transposed, j * kl_rows(value), kl_rows(value)));
    }
    kl_release(transposed);
}

static int64_t length_of(const kl_value *value)
{
    return value->kind == KL_ARRAY && kl_is_vector(value) ? kl_elements(value) : kl_rows(value);
}

kl_status kl_check_table_width(kl_job *job, int64_t columns)
{
    if (columns <= KL_MAX_TABLE_COLUMNS) return job->status;
    return kl_fail(job, KL_INVALID,
                   "a table can have %s columns at most, and this one would have %s. Keep it as an array, or "
                   "choose fewer with select",
                   kl_format_count(KL_MAX_TABLE_COLUMNS).text, kl_format_count(columns).text);
}

kl_status kl_join(kl_job *job, const kl_named_value *parts, int count, kl_value **out)
{
    kl_value *table = kl_container(job, KL_TABLE);
    int64_t columns = 0;
    for (int i = 0; i < count && kl_check(job) == KL_OK; i++) {
        kl_value *value = parts[i].value;
        if (value->kind != KL_TABLE && value->kind != KL_ARRAY && !kl_as_numbers(job, value)) break;
        int64_t rows = length_of(value);
        if (rows != length_of(parts->value))
            kl_fail(job, KL_INVALID, "%s has %ld rows, but %s has %ld", parts->name, length_of(parts->value),
                    parts[i].name, rows);
        columns += value->kind == KL_TABLE ? value->field_count : kl_is_vector(value) ? 1 : kl_columns(value);
        if (!value->row_names || value->row_names == table->row_names || rows != kl_rows(value)) continue;
        if (!table->row_names) table->row_names = kl_texts_retain(value->row_names);
        for (int64_t row = 0; job->status == KL_OK && row < rows; row++)
            if (strcmp(kl_text(table->row_names, row), kl_text(value->row_names, row)) != 0)
                kl_fail(job, KL_INVALID, "the row names differ: row %ld is %s in %s, and %s before it", row,
                        kl_text(value->row_names, row), parts[i].name, kl_text(table->row_names, row));
    }
    kl_check_table_width(job, columns);
    for (int i = 0; i < count && job->status == KL_OK; i++) add_part(job, table, parts[i]);
    return kl_deliver(job, table, out);
}
