/* Choosing, turning and joining rows and columns. Row names go with their rows. */
#pragma once

#include "engine/core/value.h"

typedef enum { KL_EQUAL, KL_UNEQUAL, KL_AT_MOST, KL_AT_LEAST, KL_BELOW, KL_ABOVE } kl_comparison;

/* A missing entry meets no condition. */
typedef struct {
    kl_value *vector;
    kl_comparison comparison;
    const char *operand;
} kl_condition;

/* Columns go by name, or by position or A..B among all columns. Whatever is 0 chooses all. */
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

/* Draws `wanted` of `all` entries, each as likely as any other. Of the `count` here, which follow `before`
 * others, it keeps those drawn, in their order, and gives how many that is. */
int64_t kl_keep_part_of_sample(int64_t *entries, int64_t count, int64_t before, int64_t all, int64_t wanted,
                               uint64_t seed);

/* So many rows of an array, in their order, drawn at random as a matrix of `columns` columns. `rows`, if not
 * NULL, receives which. */
kl_value *kl_sample_rows(kl_job *job, const kl_value *array, int64_t columns, int64_t wanted, uint64_t seed,
                         int64_t *rows);

kl_status kl_transpose(kl_job *job, kl_value *value, kl_value **out);

/* A table keeps its columns' names. An array's are made from its own. */
typedef struct {
    const char *name;
    kl_value *value;
} kl_named_value;

kl_status kl_join(kl_job *job, const kl_named_value *parts, int count, kl_value **out);
