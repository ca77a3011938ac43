/* Any value seen as rows and named columns, without copying it: an array, a table, or a result's main table.
 */
#pragma once

#include "engine/core/small_string.h"
#include "engine/core/value.h"

typedef struct {
    const kl_value *array; /* NULL for a column of row numbers */
    int64_t first, stride;
    bool is_export_only;
    int64_t repeats; /* if set, each element fills so many rows */

    /* If `texts` or `names` is set, each element is an index into it, and the cell shows that entry. */
    const kl_value *texts;
    const kl_texts *names;
} kl_grid_column;

typedef struct {
    kl_job *job;
    int64_t rows, column_count;
    kl_grid_column *columns;
    kl_texts *names;     /* one a column */
    bool has_names;      /* false if they are only the columns' numbers */
    kl_texts *row_names; /* or NULL */
} kl_grid;

/* The grid borrows the value. Free the grid whatever this returns. */
kl_status kl_grid_of(kl_job *job, const kl_value *value, kl_grid *grid);

void kl_grid_free(kl_grid *grid);

typedef struct {
    enum { KL_CELL_TEXT, KL_CELL_INTEGER, KL_CELL_REAL } kind;
    const char *text; /* NULL where text is missing or `spelled` */
    double real;
    kl_small_string spelled; /* a whole number, a shape or a packed word */
} kl_cell;

static inline bool kl_is_missing_text(const kl_cell *read)
{
    return read->kind == KL_CELL_TEXT && !read->text && !read->spelled.text[0];
}

kl_cell kl_cell_of(const kl_value *array, int64_t index);

/* Like kl_cell_of, for an array that may be lazy. A failed read fails the job, and the element is taken as
 * 0. */
kl_cell kl_read_cell(kl_job *job, const kl_value *array, int64_t index);

kl_cell kl_grid_cell(const kl_grid *grid, int64_t row, int64_t column);

/* A cell as text that reads back the same. Missing text is empty, and a missing number NaN. */
const char *kl_cell_text(kl_cell *cell);
