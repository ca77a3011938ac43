/* Joining columns into a table. */
#include <stdio.h>

#include "engine/core/operand.h"
#include "engine/core/small_string.h"
#include "engine/data/select.h"
#include "engine/data/steps.h"
#include "engine/data/tables.h"

static void add_part(kl_job *job, kl_value *table, kl_named_value part)
{
    kl_value *value = part.value, *transposed = NULL;
    for (int i = 0; value->kind == KL_TABLE && i < value->field_count; i++)
        kl_add_column(job, table, value->fields[i].name, value->fields[i].value);
    if (value->kind == KL_TABLE) return;
    if (kl_is_vector(value)) kl_add_column(job, table, part.name, value);
    else transposed = kl_columns_as_rows(job, value);
    for (int64_t j = 0; job->status == KL_OK && transposed && j < kl_rows(transposed); j++) {
        kl_small_string numbered;
        snprintf(numbered.text, sizeof numbered.text, "%.150s_%ld", part.name, j);
        kl_value *column = kl_view(job, transposed, j * kl_rows(value), kl_rows(value));
        kl_add_column(job, table, value->column_names ? kl_text(value->column_names, j) : numbered.text,
                      column);
        kl_release(column);
    }
    kl_release(transposed);
}

static int64_t length_of(const kl_value *value)
{
    return value->kind == KL_ARRAY && kl_is_vector(value) ? kl_elements(value) : kl_rows(value);
}

/* Returns the last step that made a part's columns, if they keep the names that it gave them, or NULL. */
static const kl_value *last_step_of(kl_named_value part, int *count)
{
    *count = kl_step_count(part.value);
    const kl_value *last = *count ? kl_step_at(part.value, *count - 1) : NULL;
    if (last && kl_kind_of_step(last) == KL_COLUMN_STEP &&
        strcmp(kl_text(kl_step_reads(last), 0), part.name) == 0)
        return --*count ? kl_step_at(part.value, *count - 1) : NULL;
    const kl_texts *names = part.value->column_names;
    const bool keeps_names =
        part.value->kind == KL_TABLE ||
        (names && (!kl_is_vector(part.value) || strcmp(kl_text(names, 0), part.name) == 0));
    return keeps_names ? last : NULL;
}

/* New rows can follow the parts' steps only if those are the same for all. */
static void join_steps(kl_job *job, kl_value *table, const kl_named_value *parts, int count)
{
    const kl_value *prepared = NULL, *common = NULL;
    int steps = 0;
    for (int i = 0; i < count; i++) {
        const kl_value *last = last_step_of(parts[i], &steps);
        common = i == 0 || last == common ? last : NULL;
        if (steps > 0) prepared = parts[i].value;
    }
    if (prepared && !common) kl_remember_unrepeatable(job, table, prepared, "table");
    if (common) table->steps = kl_container(job, KL_LIST);
    for (int i = 0; common && i < steps; i++)
        kl_add_field(job, table->steps, "", kl_retain(kl_step_at(prepared, i)), 0);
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
    if (job->status == KL_OK) join_steps(job, table, parts, count);
    return kl_deliver(job, table, out);
}
