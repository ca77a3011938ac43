/* Any value as the array that an analysis needs. Each gives an array that lives as long as the value does, or
 * NULL with the job failed. */
#pragma once

#include "engine/core/small_string.h"
#include "engine/core/value.h"

/* An array, or a table's numeric columns with a note on those left out. */
kl_value *kl_as_numbers(kl_job *job, kl_value *value);

/* The same, but text and sequences serve too. */
kl_value *kl_as_symbols(kl_job *job, kl_value *value);

/* Numbers or text, with one entry for each of `rows` rows; or any number, if that is negative. */
kl_value *kl_as_labels(kl_job *job, kl_value *value, int64_t rows);

/* Fails the job with the first infinity, if there is one, in an array read as rows of `columns`. */
kl_status kl_refuse_infinity(kl_job *job, const kl_value *array, int64_t columns);

/* A table's numeric columns, of which it must have one. */
kl_value *kl_table_matrix(kl_job *job, kl_value *table);

/* The type that a table's numeric columns take together, and how many there are. */
kl_dtype kl_table_dtype(const kl_value *table);
int64_t kl_numeric_columns(const kl_value *table);

/* NumPy's type for the outcome of mixing two. */
kl_dtype kl_promote(kl_dtype a, kl_dtype b);
