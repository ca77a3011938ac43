/* 10x Genomics' Cell Ranger writes a folder: matrix.mtx, with its genes' and cells' names in files beside it.
 */
#pragma once

#include "engine/core/value.h"
#include "formats/input.h"

/* If the input is such a matrix, names its rows and columns, and notes that rows are genes. `shape` is the
 * file's, of which `matrix` may have fewer rows. */
void kl_name_from_cell_ranger(kl_job *job, const kl_input *input, const int64_t shape[2], kl_value *matrix);
