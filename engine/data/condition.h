/* The conditions of select: where=, and the values that if= gives. */
#pragma once

#include "engine/core/value.h"

typedef enum { KL_EQUAL, KL_UNEQUAL, KL_AT_MOST, KL_AT_LEAST, KL_BELOW, KL_ABOVE } kl_comparison;

/* Compares a vector with `other`, which is a vector as long or a single value. If that is NULL, it compares
 * with `operand`, as text or as a number. A missing entry meets no condition. */
typedef struct {
    kl_value *vector;
    kl_comparison comparison;
    const char *operand;
    kl_value *other;
} kl_condition;

/* Moves the listed rows that meet the condition to the list's start, and returns how many they are. The
 * vector must have `length` entries. */
int64_t kl_keep_rows_where(kl_job *job, kl_condition condition, int64_t length, int64_t *rows, int64_t count);

/* Lists in `to` the rows whose entry of `holds` is neither 0 nor missing, and returns how many they are. It
 * looks at the `count` rows in `offered`, or if that is NULL, at the first so many. */
int64_t kl_list_true_rows(kl_job *job, const kl_value *holds, const int64_t *offered, int64_t count,
                          int64_t *to);

static inline bool kl_is_missing_at(const kl_value *array, int64_t index)
{
    return array->symbols ? !kl_text_at(array, index) : isnan(kl_real_at(array, index));
}
