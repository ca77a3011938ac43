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
    int32_t *codes_of_entries; /* for a batch's dictionary of strings */
} kl_arrow_column;

/* Appends `count` of a batch's rows, from `first` on. */
void kl_append_arrow_rows(kl_arrow_column *column, const struct ArrowArray *batch, int64_t first,
                          int64_t count);

/* Frees the column, and returns its array: see convert.c. NULL if the job fails, or if it holds bytes that
 * are not text. */
kl_value *kl_finish_arrow_column(kl_arrow_column *column);
