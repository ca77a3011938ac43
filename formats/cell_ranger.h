/* 10x Genomics' Cell Ranger writes a folder: matrix.mtx, with its genes' and cells' names in files beside it.
 */
#pragma once

#include "engine/core/value.h"
#include "formats/input.h"

/* If the input is such a matrix, names its rows and columns, and notes that rows are genes. `shape` is the
 * file's, of which `matrix` may have fewer rows. */
void kl_name_from_cell_ranger(kl_job *job, const kl_input *input, const int64_t shape[2], kl_value *matrix);

/* Notes that a matrix has a row for each gene, as 10x Genomics' and loom's do. */
void kl_note_genes_in_rows(kl_job *job);

/* Fails the job if the folder is one of Cell Ranger's, whose files would otherwise be read as documents. */
void kl_refuse_cell_ranger_folder(kl_job *job, const char *folder);
