/* Selecting, transposing and joining rows and columns. Row names go with their rows. */
#pragma once

#include "engine/data/column_choice.h"
#include "engine/data/condition.h"

/* An option left at 0 selects all. */
typedef struct {
    const int64_t *rows;
    const kl_condition *conditions;
    int64_t row_count, condition_count;
    kl_column_words columns, without;
    bool drop_missing;
    int64_t sample;
    uint64_t seed;
} kl_select_options;

kl_status kl_select(kl_job *job, kl_value *value, kl_select_options options, kl_value **out);

/* Returns one column of a matrix, as n x 1 with its names. */
kl_value *kl_column_of(kl_job *job, kl_value *matrix, int64_t column);

kl_status kl_transpose(kl_job *job, kl_value *value, kl_value **out);

/* Returns the transpose, dense and in memory, so that each column of `value` can be viewed as a vector. */
kl_value *kl_columns_as_rows(kl_job *job, kl_value *value);

/* One input of kl_join. A table keeps its columns' names. An array's columns without names are named after
 * `name`. */
typedef struct {
    const char *name;
    kl_value *value;
} kl_named_value;

/* Fails the job if no table can have so many columns. */
kl_status kl_check_table_width(kl_job *job, int64_t columns);

kl_status kl_join(kl_job *job, const kl_named_value *parts, int count, kl_value **out);
