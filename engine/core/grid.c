#include "engine/core/grid.h"

#include <inttypes.h>
#include <stdio.h>

#include "engine/core/lazy.h"
#include "engine/core/packed_text.h"

static void add_column(kl_job *job, kl_grid *grid, const char *name, kl_grid_column column)
{
    if (kl_texts_add(job, grid->names, name, (int64_t)strlen(name)) >= 0 &&
        kl_grow(job, &grid->columns, grid->column_count + 1, sizeof column))
        grid->columns[grid->column_count++] = column;
}

/* Adds a grid column for each of the array's columns. `name` may be NULL. */
static void add_array(kl_job *job, kl_grid *grid, const char *name, const kl_value *array, unsigned flags)
{
    int64_t columns = array->kind == KL_ARRAY ? kl_columns(array) : 1;
    grid->rows = kl_rows(array);
    for (int64_t j = 0; j < columns && job->status == KL_OK; j++) {
        char numbered[80];
        snprintf(numbered, sizeof numbered, "%.50s%s%" PRId64, name ? name : "", name ? "_" : "", j);
        const char *own = array->column_names ? kl_text(array->column_names, j)
                          : name && (array->kind == KL_LIST || array->ndim < 2) ? name
                                                                                : numbered;
        add_column(job, grid, own,
                   (kl_grid_column){array, j, columns, .is_export_only = flags & KL_EXPORT_ONLY});
    }
}

/* Lays out transition counts: a row for each context, named by its states, and a column for each next
 * state. */
static void add_transitions(kl_job *job, kl_grid *grid, const kl_value *result)
{
    const kl_value *states = kl_get(result, "states"), *count = kl_get(result, "count");
    int64_t size = kl_elements(states);
    grid->rows = kl_rows(count);
    grid->row_names = kl_texts_new(job);
    for (int64_t state = 0; state < size; state++) {
        kl_cell cell = kl_cell_of(states, state);
        add_column(job, grid, kl_cell_text(&cell), (kl_grid_column){count, state, .stride = size});
    }
    for (int64_t row = 0; row < grid->rows && job->status == KL_OK; row++) {
        char name[512] = "";
        for (int64_t place = 0, weight = grid->rows / size; place < kl_integer_at(kl_get(result, "order"), 0);
             place++, weight /= size) {
            kl_cell cell = kl_cell_of(states, row / weight % size);
            snprintf(name + strlen(name), sizeof name - strlen(name), "%s%s", place ? " " : "",
                     kl_cell_text(&cell));
        }
        kl_texts_add(job, grid->row_names, name, (int64_t)strlen(name));
    }
}

/* Lays out the pairs above a threshold, with the names and texts of both sides. */
static void add_pairs(kl_job *job, kl_grid *grid, const kl_value *result)
{
    static const char *const sides[2][5] = {{"row", "a_rows", "name", "a_texts", "row_text"},
                                            {"column", "b_rows", "match", "b_texts", "text"}};
    for (int side = 0; side < 2; side++)
        add_array(job, grid, sides[side][0], kl_get(result, sides[side][0]), 0);
    add_array(job, grid, "score", kl_get(result, "score"), 0);
    for (int side = 0; side < 2; side++) {
        const kl_value *index = kl_get(result, sides[side][0]), *named = kl_get(result, sides[side][1]),
                       *texts = kl_get(result, sides[side][3]);
        if (named)
            add_column(job, grid, sides[side][2],
                       (kl_grid_column){index, .stride = 1, .names = named->row_names});
        if (texts)
            add_column(job, grid, sides[side][4], (kl_grid_column){index, .stride = 1, .texts = texts});
    }
}

/* Lays out similarities or neighbours: a row for each top match, or else the whole score matrix. */
static void add_matches(kl_job *job, kl_grid *grid, const kl_value *result, const char *measure)
{
    const kl_value *score = kl_get(result, measure), *index = kl_get(result, "index"),
                   *others = kl_get(result, "b_rows"), *predicted = kl_get(result, "predicted"),
                   *texts = kl_get(result, "b_texts");
    if (!index) {
        add_array(job, grid, NULL, score, 0);
        grid->row_names = kl_texts_retain(score->row_names);
        return;
    }
    int64_t top = kl_columns(index);
    grid->rows = kl_elements(index);
    add_column(job, grid, "row", (kl_grid_column){.repeats = top});
    if (index->row_names)
        add_column(job, grid, "name", (kl_grid_column){.repeats = top, .names = index->row_names});
    if (predicted)
        add_column(job, grid, "predicted", (kl_grid_column){predicted, .stride = 1, .repeats = top});
    add_column(job, grid, "index", (kl_grid_column){index, .stride = 1});
    add_column(job, grid, measure, (kl_grid_column){score, .stride = 1});
    if (others)
        add_column(job, grid, "match", (kl_grid_column){index, .stride = 1, .names = others->row_names});
    if (texts) add_column(job, grid, "text", (kl_grid_column){index, .stride = 1, .texts = texts});
}

static void add_result(kl_job *job, kl_grid *grid, const kl_value *result)
{
    if (kl_is_result(result, KL_HISTOGRAM_RESULT)) {
        add_column(job, grid, "from", (kl_grid_column){kl_get(result, "edges"), 0, .stride = 1});
        add_column(job, grid, "to", (kl_grid_column){kl_get(result, "edges"), 1, .stride = 1});
        add_array(job, grid, "count", kl_get(result, "count"), 0);
        return;
    }
    if (kl_is_result(result, KL_SIMILARITY_RESULT) && !kl_get(result, "contribution")) {
        if (kl_get(result, "pairs")) add_pairs(job, grid, result);
        else add_matches(job, grid, result, "score");
    }
    if (kl_is_result(result, KL_NEIGHBORS_RESULT)) add_matches(job, grid, result, "distance");
    if (kl_is_result(result, KL_KMEANS_RESULT) || kl_is_partition(result))
        add_column(job, grid, "cluster", (kl_grid_column){0});
    for (const kl_field *field = result->fields; field < result->fields + result->field_count; field++)
        if (field->flags & KL_COLUMN) add_array(job, grid, field->name, field->value, field->flags);
}

kl_status kl_grid_of(kl_job *job, const kl_value *value, kl_grid *grid)
{
    *grid = (kl_grid){job, .names = kl_texts_new(job),
                      .has_names = value->kind != KL_ARRAY || value->column_names};
    if (job->status != KL_OK) return job->status;
    if (value->kind == KL_ARRAY || value->kind == KL_TABLE)
        grid->row_names = kl_texts_retain(value->row_names);
    if (value->kind == KL_ARRAY) add_array(job, grid, NULL, value, 0);
    for (int i = 0; value->kind == KL_TABLE && i < value->field_count; i++)
        add_array(job, grid, value->fields[i].name, value->fields[i].value, 0);
    if (value->kind == KL_SEQUENCES) {
        grid->rows = kl_elements(value);
        add_column(job, grid, "symbol", (kl_grid_column){value, .stride = 1});
    }
    if (value->kind == KL_RESULT)
        (kl_is_result(value, KL_TRANSITIONS_RESULT) ? add_transitions : add_result)(job, grid, value);
    return job->status;
}

void kl_grid_free(kl_grid *grid)
{
    kl_free(grid->columns);
    kl_texts_release(grid->names);
    kl_texts_release(grid->row_names);
}

static kl_cell integer_cell(int64_t number, kl_dtype dtype)
{
    kl_cell cell = {.kind = KL_CELL_INTEGER};
    if (dtype == KL_UINT64)
        snprintf(cell.spelled.text, sizeof cell.spelled.text, "%" PRIu64, (uint64_t)number);
    else snprintf(cell.spelled.text, sizeof cell.spelled.text, "%" PRId64, number);
    return cell;
}

kl_cell kl_cell_of(const kl_value *array, int64_t index)
{
    if (array->kind == KL_LIST) { /* of shapes */
        const kl_value *shape = array->fields[index].value;
        return (kl_cell){.kind = KL_CELL_INTEGER,
                         .spelled = kl_elements(shape) ? kl_format_shape((int)kl_elements(shape), shape->data)
                                                       : (kl_small_string){""}};
    }
    if (array->symbols) return (kl_cell){.kind = KL_CELL_TEXT, .text = kl_text_at(array, index)};
    if (kl_is_packed_text(array))
        return (kl_cell){.kind = KL_CELL_TEXT, .spelled = kl_packed_word(array, index)};
    if (array->is_flag)
        return (kl_cell){.kind = KL_CELL_TEXT, .text = kl_integer_at(array, index) ? "yes" : "no"};
    if (kl_is_float(array->dtype)) return (kl_cell){.kind = KL_CELL_REAL, .real = kl_real_at(array, index)};
    return integer_cell(kl_integer_at(array, index), array->dtype);
}

kl_cell kl_read_cell(kl_job *job, const kl_value *array, int64_t index)
{
    if (!kl_is_lazy(array)) return kl_cell_of(array, index);
    const void *element = kl_element_at(job, array, index);
    return kl_cell_of(&(kl_value){.dtype = array->dtype,
                                  .data = element ? (void *)element : &(int64_t){0},
                                  .symbols = array->symbols},
                      0);
}

kl_cell kl_grid_cell(const kl_grid *grid, int64_t row, int64_t column)
{
    kl_grid_column from = grid->columns[column];
    if (from.repeats) row /= from.repeats;
    int64_t at = from.first + row * from.stride;
    if (!from.texts && !from.names)
        return from.array ? kl_read_cell(grid->job, from.array, at) : integer_cell(row, KL_INT64);
    if (from.array) row = kl_integer_at(from.array, at);
    return from.texts ? kl_cell_of(from.texts, row)
                      : (kl_cell){KL_CELL_TEXT, .text = kl_text(from.names, row)};
}

const char *kl_cell_text(kl_cell *cell)
{
    if (cell->text) return cell->text;
    if (cell->kind == KL_CELL_REAL) {
        if (!isfinite(cell->real)) return isnan(cell->real) ? "NaN" : cell->real > 0 ? "Inf" : "-Inf";
        cell->spelled = kl_format_real(cell->real);
    }
    return cell->spelled.text;
}
