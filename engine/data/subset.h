/* Copies chosen rows and columns of an array. */
#pragma once

#include "engine/core/value.h"

typedef struct {
    const int64_t *rows, *columns; /* either is NULL for all of them, in order */
    int64_t row_count, column_count;
} kl_subset;

/* Returns the subset in the given shape, without names: a sparse matrix of a sparse one, and otherwise a
 * computed array (core/computed.h). */
kl_value *kl_subset_of(kl_job *job, kl_value *array, kl_subset chosen, int ndim, const int64_t *shape);
