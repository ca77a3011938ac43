/* Selecting, transposing and joining rows and columns. Row names go with their rows. */
#pragma once

#include "engine/core/value.h"

typedef enum { KL_EQUAL, KL_UNEQUAL, KL_AT_MOST, KL_AT_LEAST, KL_BELOW, KL_ABOVE } kl_comparison;

/* A missing entry meets no condition. */
typedef struct {
    kl_value *vector;
    kl_comparison comparison;
    const char *operand;
} kl_condition;

/* A column is given by name, or by position or A..B among all columns. An option left at 0 selects all. */
typedef struct {
    const int64_t *rows;
    const char *const *columns, *const *without;
    const kl_condition *conditions;
    int64_t row_count, column_count, without_count, condition_count;
    bool drop_missing;
    int64_t sample;
    uint64_t seed;
} kl_select_options;

kl_status kl_select(kl_job *job, kl_value *value, kl_select_options options, kl_value **out);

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
