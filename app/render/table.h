/* Values as aligned text, for people. */
#pragma once

#include <stdio.h>

#include "engine/core/grid.h"

/* Like "1000x32 float32". */
kl_small_string summary_of(const kl_value *value);

enum { MAX_PLACED_COLUMNS = 64 };

typedef struct {
    int64_t column; /* of the grid; negative for the rows' labels, or the gap where columns are left out */
    int width, decimals; /* `decimals` is -1 if the column's numbers share no format */
    bool is_text;
} placed_column;

typedef struct {
    const kl_grid *grid;
    int64_t head, tail; /* rows head..tail-1 are left out */
    int widest;
    placed_column columns[MAX_PLACED_COLUMNS + 2];
    int count;
} grid_layout;

/* Chooses the rows and columns that print_grid would print. */
grid_layout lay_out_grid(const kl_grid *grid, int64_t max_rows, int width, bool number_rows);

/* Calls `put_row` for the header, which is row -1, and each chosen row; and `put_gap` where rows are left
 * out. */
void print_rows(FILE *out, const grid_layout *plan, void (*put_row)(FILE *, const grid_layout *, int64_t),
                void (*put_gap)(FILE *, const grid_layout *));

kl_small_string format_cell(const grid_layout *plan, placed_column at, int64_t row);

/* `decimals` is from decimals_for_numbers, which lines the points up, or returns -1 if no one format suits.
 */
kl_small_string format_cell_as(kl_cell cell, int decimals, int widest);
int decimals_for_numbers(const double *numbers, int64_t count);

kl_small_string format_scalar(const kl_value *scalar);

/* The sentence that ends a sweep's table, or NULL. */
static inline const char *verdict_of(const kl_value *value)
{
    const kl_value *verdict = value && kl_is_result(value, KL_SWEEP_RESULT) ? kl_get(value, "verdict") : NULL;
    return verdict ? kl_text_at(verdict, 0) : NULL;
}

/* Whether the rows of a value's grid are known by their numbers. */
bool has_numbered_rows(const kl_value *value, const kl_grid *grid);

/* Prints a grid, leaving out the middle rows past `max_rows`, and the middle columns past `width` cells. */
void print_grid(FILE *out, const kl_grid *grid, int64_t max_rows, int width, bool number_rows);

/* Prints a similarity's top-k matches, for as many rows as fit `max_lines`. */
void print_matches(FILE *out, const kl_value *result, int64_t max_lines, int width);

/* Prints a result's main table, and then its scalars on a line. `name` may be NULL. */
void print_result(kl_job *job, FILE *out, const char *name, const kl_value *result, int64_t max_rows,
                  int width);
