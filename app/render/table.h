/* Values as aligned text, for people. */
#pragma once

#include <stdio.h>

#include "engine/core/grid.h"

/* Like "1000x32 float32". */
kl_small_string summary_of(const kl_value *value);

/* Prints a grid, leaving out the middle rows past `max_rows`, and the middle columns past `width` cells. */
void print_grid(FILE *out, const kl_grid *grid, int64_t max_rows, int width, bool number_rows);

/* Prints a similarity's top-k matches, for as many rows as fit `max_lines`. */
void print_matches(FILE *out, const kl_value *result, int64_t max_lines, int width);

/* Prints a result's main table, and then its scalars on a line. `name` may be NULL. */
void print_result(kl_job *job, FILE *out, const char *name, const kl_value *result, int64_t max_rows,
                  int width);
