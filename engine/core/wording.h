/* How messages refer to rows, columns and options, which depends on the caller's language (see kl_wording).
 */
#pragma once

#include "engine/core/small_string.h"
#include "engine/core/value.h"

/* A row's or a column's number, as the caller counts. */
int64_t kl_caller_index(const kl_job *job, int64_t index);

/* The place of an array's element: "row 3", or in MATLAB's wording "element 4" if the array is a vector. */
kl_small_string kl_format_place(const kl_job *job, const kl_value *array, int64_t element);

/* A column of an array that is read as rows of `columns`: "3", or "3 (mass)" if it has a name. */
kl_small_string kl_format_column(const kl_job *job, const kl_value *array, int64_t columns, int64_t column);

/* An option as the caller would write it: missing=skip, or 'missing', 'skip'. `value` may be empty. */
kl_small_string kl_format_option(const kl_job *job, const char *name, const char *value);

/* The label of a row that has none, as the caller sees it. */
const char *kl_no_label_name(const kl_job *job);
