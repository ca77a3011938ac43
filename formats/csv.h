/* Writes CSV. */
#pragma once

#include <stdio.h>

#include "engine/core/grid.h"

/* Appends a table's rows to a file, all or none, and its header if the file is new. A file with a different
 * header is refused. */
kl_status kl_append_csv(kl_job *job, const kl_value *table, const char *path);

/* Writes a grid's rows, under a header if it has names for its columns or rows. */
kl_status kl_write_csv_grid(kl_job *job, FILE *file, const kl_grid *grid, bool guard);
