/* Sums and norms of rows, and rows divided by them. */
#pragma once

#include "engine/core/value.h"

/* Returns a computed array (core/computed.h) of what the pass writes for an array read as rows of `columns`:
 * an n x 1 matrix of statistics, or else the array's shape and names. The pass's `to` is not used. */
kl_value *kl_reduced_rows(kl_job *job, kl_value *array, int64_t columns, kl_row_pass pass);

/* Returns a sparse matrix with each row divided by its statistic. */
kl_value *kl_divided_sparse_rows(kl_job *job, kl_value *matrix, kl_row_pass pass);

/* Fails the job if an array holds an infinity, having looked on the job's device. */
kl_status kl_refuse_infinite_rows(kl_job *job, kl_value *array);

/* The type of a result that is float32 only if the array is. */
static inline kl_dtype kl_real_dtype(const kl_value *array)
{
    return array->dtype == KL_FLOAT32 ? KL_FLOAT32 : KL_FLOAT64;
}
