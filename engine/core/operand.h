/* Converts a value to the array that an analysis needs. Each kl_as_ function returns an array that lives as
 * long as the value does, or NULL with the job failed. */
#pragma once

#include "engine/core/small_string.h"
#include "engine/core/value.h"

/* An array, or a table's numeric columns with a note on those left out. */
kl_value *kl_as_numbers(kl_job *job, kl_value *value);

/* Like kl_as_numbers, but accepts text and sequences too. */
kl_value *kl_as_symbols(kl_job *job, kl_value *value);

/* A vector of numbers or text with `rows` entries. A negative `rows` allows any length. */
kl_value *kl_as_labels(kl_job *job, kl_value *value, int64_t rows);

/* Fails the job with the first infinity, if there is one, in an array read as rows of `columns`. */
kl_status kl_refuse_infinity(kl_job *job, const kl_value *array, int64_t columns);

/* Returns a table's numeric columns as one matrix, cached in the table. There must be at least one. */
kl_value *kl_table_matrix(kl_job *job, kl_value *table);

/* The common type of a table's numeric columns, and their number. */
kl_dtype kl_table_dtype(const kl_value *table);
int64_t kl_numeric_columns(const kl_value *table);

/* Type promotion, by NumPy's rules. */
kl_dtype kl_promote(kl_dtype a, kl_dtype b);
