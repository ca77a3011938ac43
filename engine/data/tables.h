/* Tables made from other values, and columns taken by name. Each function returns a new reference, or NULL
 * with the job failed. */
#pragma once

#include "engine/core/value.h"

/* A table, a result's main table, or a matrix whose columns have names. */
kl_value *kl_as_table(kl_job *job, kl_value *value);

/* A table with the row names, documents and steps of another, and no column yet. */
kl_value *kl_table_like(kl_job *job, const kl_value *table);

/* Adds a view of a vector in memory to a table that is being built. A name used twice is an error. */
void kl_add_column(kl_job *job, kl_value *table, const char *name, kl_value *vector);

/* A table with the columns of `added` in place of those of the same names, or else after the last. */
kl_value *kl_with_columns(kl_job *job, const kl_value *table, const kl_value *added);

/* One column of a table or a matrix. It returns NULL without failing the job if there is none of that name.
 */
kl_value *kl_find_column(kl_job *job, kl_value *value, const char *name);

/* These columns of a table or a matrix, which must all be there and hold numbers, as a matrix. */
kl_value *kl_matrix_of_columns(kl_job *job, kl_value *value, kl_texts *names);

/* The names of all a table's columns, or a matrix's. NULL, without failing the job, if it has none. */
kl_texts *kl_column_names(kl_job *job, const kl_value *value);

bool kl_are_same_texts(const kl_texts *a, const kl_texts *b);

/* Fails the job if no table can have so many columns. */
kl_status kl_check_table_width(kl_job *job, int64_t columns);
