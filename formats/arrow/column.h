/* Gathers an Arrow column's batches into one array, and then gives that the type that kloupe uses. */
#pragma once

#include "formats/arrow/type.h"

/* Set the members up to `rows`, and leave the others 0. */
typedef struct {
    kl_job *job;
    const char *name;
    kl_arrow_type type;
    int64_t rows;
    kl_value *array;           /* a matrix for lists, made at the first that is not null */
    int64_t row, element;      /* the next to be filled */
    bool *is_null;             /* for each element; NULL if none is, or if they are floats or strings */
    int32_t *codes_of_entries; /* for the latest dictionary of strings */
    char *dictionary;          /* a copy of its offsets and bytes */
    int64_t dictionary_length; /* its entries, or 0 if there is no copy */
} kl_arrow_column;

/* Appends `count` of a batch's rows, from `first` on. */
void kl_append_arrow_rows(kl_arrow_column *column, const struct ArrowArray *batch, int64_t first,
                          int64_t count);

/* Whether the next rows only need copying, so that kl_append_arrow_rows leaves the job alone and is safe on
 * any thread. */
static inline bool kl_is_plain_copy(const kl_arrow_column *column, const struct ArrowArray *batch)
{
    return column->array && !kl_is_arrow_string(column->type.kind) && !column->type.is_list &&
           !column->type.has_dictionary &&
           (batch->null_count == 0 || kl_is_float(column->array->dtype) || column->is_null);
}

/* Frees the column, and returns its array: see convert.c. NULL if the job fails, or if it holds bytes that
 * are not text. */
kl_value *kl_finish_arrow_column(kl_arrow_column *column);
