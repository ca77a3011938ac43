#include "engine/data/tables.h"

#include "engine/core/grid.h"
#include "engine/core/lazy.h"
#include "engine/core/operand.h"
#include "engine/core/packed_text.h"
#include "engine/core/text_column.h"
#include "engine/data/select.h"

kl_status kl_check_table_width(kl_job *job, int64_t columns)
{
    if (columns <= KL_MAX_TABLE_COLUMNS) return job->status;
    return kl_fail(job, KL_INVALID,
                   "a table can have %s columns at most, and this one would have %s. Keep it as an array, or "
                   "choose fewer with select",
                   kl_format_count(KL_MAX_TABLE_COLUMNS).text, kl_format_count(columns).text);
}

kl_value *kl_table_like(kl_job *job, const kl_value *table)
{
    kl_value *made = kl_container(job, KL_TABLE);
    if (!made) return NULL;
    made->row_names = kl_texts_retain(table->row_names);
    made->table.documents = kl_retain(kl_documents(table));
    made->steps = kl_retain(table->steps);
    return made;
}

void kl_add_column(kl_job *job, kl_value *table, const char *name, kl_value *vector)
{
    if (kl_check(job) != KL_OK) return;
    if (kl_get(table, name))
        kl_fail(job, KL_INVALID, "two columns would be called %s. Name one otherwise, as NAME=VECTOR", name);
    kl_value *column = kl_view(job, vector, 0, kl_elements(vector));
    if (column) column->row_names = kl_texts_retain(table->row_names);
    kl_add_field(job, table, name, column, 0);
}

kl_value *kl_with_columns(kl_job *job, const kl_value *table, const kl_value *added)
{
    kl_value *made = job->status == KL_OK ? kl_table_like(job, table) : NULL;
    if (!made) return NULL;
    for (const kl_field *old = table->fields; old < table->fields + table->field_count; old++) {
        kl_value *replacement = kl_get(added, old->name);
        kl_add_field(job, made, old->name, kl_retain(replacement ? replacement : old->value), 0);
    }
    for (const kl_field *new = added->fields; new < added->fields + added->field_count; new ++)
        if (!kl_get(table, new->name)) kl_add_field(job, made, new->name, kl_retain(new->value), 0);
    kl_check_table_width(job, made->field_count);
    return kl_delivered(job, made);
}

static kl_value *spelled_column(kl_job *job, const kl_grid *grid, int64_t j)
{
    kl_text_column column = {0};
    for (int64_t row = 0; row < grid->rows && kl_check(job) == KL_OK; row++) {
        kl_cell cell = kl_grid_cell(grid, row, j);
        const char *text = kl_is_missing_text(&cell) ? NULL : kl_cell_text(&cell);
        kl_add_text(job, &column, text, text ? (int64_t)strlen(text) : 0);
    }
    return kl_finish_text_column(job, &column);
}

static kl_value *column_of_grid(kl_job *job, const kl_grid *grid, int64_t j)
{
    const kl_grid_column from = grid->columns[j];
    if (from.texts || from.names ||
        (from.array && (from.array->kind == KL_LIST || from.array->is_flag || kl_is_packed_text(from.array))))
        return spelled_column(job, grid, j);
    kl_value *places = kl_vector(job, KL_INT64, grid->rows);
    for (int64_t row = 0; places && row < grid->rows; row++)
        ((int64_t *)places->data)[row] =
            from.first + row / KL_MAX(from.repeats, 1) * (from.array ? from.stride : 1);
    if (!from.array) return places;
    kl_value *whole = kl_in_memory(job, (kl_value *)from.array),
             *column = places && whole ? kl_chosen_elements(job, whole, places->data, grid->rows) : NULL;
    kl_release(whole);
    kl_release(places);
    return column;
}

static kl_value *main_table(kl_job *job, const kl_value *result)
{
    kl_grid grid;
    if (kl_grid_of(job, result, &grid) == KL_OK && grid.column_count == 0)
        kl_fail(job, KL_INVALID, "this result has only single values, and no table");
    kl_check_table_width(job, grid.column_count);
    kl_value *table = kl_container(job, KL_TABLE);
    if (table) table->row_names = kl_texts_retain(grid.row_names);
    for (int64_t j = 0; job->status == KL_OK && j < grid.column_count; j++) {
        kl_value *column = column_of_grid(job, &grid, j);
        kl_add_column(job, table, kl_text(grid.names, j), column);
        kl_release(column);
    }
    kl_grid_free(&grid);
    return kl_delivered(job, table);
}

static bool is_named_matrix(const kl_value *value)
{
    return value->kind == KL_ARRAY && value->ndim == 2 && value->column_names;
}

kl_value *kl_as_table(kl_job *job, kl_value *value)
{
    if (job->status != KL_OK) return NULL;
    if (value->kind == KL_TABLE) return kl_retain(value);
    if (value->kind == KL_RESULT) return main_table(job, value);
    if (!is_named_matrix(value)) {
        kl_fail(job, KL_INVALID,
                "this command needs a table, and these %s have no column names. Make one with table",
                value->kind == KL_ARRAY ? "numbers" : kl_kind_name(value));
        return NULL;
    }
    kl_check_table_width(job, kl_columns(value));
    kl_value *turned = kl_columns_as_rows(job, value), *table = kl_table_like(job, value);
    for (int64_t j = 0, rows = kl_rows(value); job->status == KL_OK && j < kl_columns(value); j++) {
        kl_value *column = kl_view(job, turned, j * rows, rows);
        kl_add_column(job, table, kl_text(value->column_names, j), column);
        kl_release(column);
    }
    kl_release(turned);
    return kl_delivered(job, table);
}

kl_value *kl_find_column(kl_job *job, kl_value *value, const char *name)
{
    if (value->kind == KL_TABLE) return kl_retain(kl_get(value, name));
    if (!is_named_matrix(value) || !kl_texts_index(job, value->column_names)) return NULL;
    const int64_t column = kl_texts_find(value->column_names, name);
    if (column < 0) return NULL;
    const bool had_device = job->device;
    kl_value *found = kl_columns_of(job, value, &column, 1);
    if (!had_device) kl_forget_device(job);
    return found;
}

kl_texts *kl_column_names(kl_job *job, const kl_value *value)
{
    if (value->kind != KL_TABLE) return is_named_matrix(value) ? kl_texts_retain(value->column_names) : NULL;
    kl_texts *names = kl_texts_new(job);
    for (int i = 0; names && i < value->field_count; i++)
        kl_texts_add_indexed(job, names, value->fields[i].name);
    return names;
}

bool kl_are_same_texts(const kl_texts *a, const kl_texts *b)
{
    return a == b || (a && b && a->count == b->count && a->starts[a->count] == b->starts[b->count] &&
                      (a->count == 0 || memcmp(a->bytes, b->bytes, (size_t)a->starts[a->count]) == 0));
}

static void refuse_absent(kl_job *job, const char *name)
{
    kl_fail(job, KL_INVALID, "there is no column called %s", name);
}

static kl_value *matrix_of_table_columns(kl_job *job, const kl_value *table, const kl_texts *names)
{
    if (table->table.matrix && kl_are_same_texts(table->table.matrix->column_names, names))
        return kl_retain(table->table.matrix);
    kl_value *part = kl_table_like(job, table);
    for (int64_t j = 0; job->status == KL_OK && j < names->count; j++) {
        kl_value *column = kl_get(table, kl_text(names, j));
        if (!column) refuse_absent(job, kl_text(names, j));
        else if (column->symbols)
            kl_fail(job, KL_INVALID,
                    "column %s must hold numbers, and holds text. See which cells: count T.%s",
                    kl_text(names, j), kl_text(names, j));
        kl_add_field(job, part, kl_text(names, j), kl_retain(column), 0);
    }
    kl_value *matrix = job->status == KL_OK ? kl_retain(kl_table_matrix(job, part)) : NULL;
    kl_release(part);
    return matrix;
}

kl_value *kl_matrix_of_columns(kl_job *job, kl_value *value, kl_texts *names)
{
    if (job->status != KL_OK) return NULL;
    if (value->kind == KL_TABLE) return matrix_of_table_columns(job, value, names);
    if (kl_are_same_texts(value->column_names, names)) return kl_retain(value);
    kl_arena arena = {.job = job};
    int64_t *columns = kl_arena_alloc(&arena, names->count, sizeof *columns);
    bool *taken = kl_arena_alloc(&arena, kl_columns(value), sizeof *taken);
    if (is_named_matrix(value)) kl_texts_index(job, value->column_names);
    for (int64_t j = 0; job->status == KL_OK && j < names->count; j++) {
        columns[j] = is_named_matrix(value) ? kl_texts_find(value->column_names, kl_text(names, j)) : -1;
        if (columns[j] < 0) refuse_absent(job, kl_text(names, j));
        else if (taken[columns[j]])
            kl_fail(job, KL_INVALID, "two columns are called %s, so they cannot be matched by name",
                    kl_text(names, j));
        else taken[columns[j]] = true;
    }
    kl_value *matrix = kl_columns_of(job, value, columns, names->count);
    kl_arena_free(&arena);
    return matrix;
}
