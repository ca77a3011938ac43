/* Selecting, transposing and joining rows and columns. Row names go with their rows. */
#pragma once

#include "engine/data/calc.h"
#include "engine/data/column_choice.h"
#include "engine/data/condition.h"

/* An option left at 0 selects all. */
typedef struct {
    const int64_t *rows;
    const kl_condition *conditions;
    int64_t row_count, condition_count;
    kl_column_words columns, without;
    const char *filter; /* an expression that must hold */
    kl_scope scope;
    bool drop_missing;
    int64_t sample;
    uint64_t seed;
} kl_select_options;

/* A result serves as its main table. */
kl_status kl_select(kl_job *job, kl_value *value, kl_select_options options, kl_value **out);

/* Returns the listed columns of an array, as a matrix with its names and its steps. */
kl_value *kl_columns_of(kl_job *job, kl_value *array, const int64_t *columns, int64_t count);

kl_status kl_transpose(kl_job *job, kl_value *value, kl_value **out);

/* Returns the transpose, dense and in memory, so that each column of `value` can be viewed as a vector. */
kl_value *kl_columns_as_rows(kl_job *job, kl_value *value);

/* One input of kl_join. A table keeps its columns' names. An array's columns without names are named after
 * `name`. */
typedef struct {
    const char *name;
    kl_value *value;
} kl_named_value;

kl_status kl_join(kl_job *job, const kl_named_value *parts, int count, kl_value **out);
