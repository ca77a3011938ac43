/* The commands that rest on columns' moments. Each gives the same bits on every device, and for any threads
 * and ranks. */
#pragma once

#include "engine/core/value.h"

/* `by` may be NULL. */
kl_status kl_describe(kl_job *job, kl_value *value, kl_value *by, kl_value **out);

typedef enum { KL_ZSCORE, KL_MINMAX, KL_UNIT_ROWS, KL_TOTAL_ROWS } kl_scaling;

/* float32 stays float32; anything else gives float64. A table keeps its text columns. */
kl_status kl_scale(kl_job *job, kl_value *value, kl_scaling scaling, kl_value **out);

/* Whether such a step (steps.h) scaled each column by itself, and not each row. */
bool kl_scales_columns(const kl_value *step);

/* Repeats that step on a matrix with all of its columns, or if it scaled them one by one, some named ones. */
kl_value *kl_repeat_scaling(kl_job *job, const kl_value *step, kl_value *matrix);

/* Projects the rows on their first principal components. The array that it makes has two fields: `explained`,
 * each component's share of the variance, and `loadings`, [component][column]. */
kl_status kl_pca(kl_job *job, kl_value *value, int64_t dimensions, kl_value **out);

/* Repeats such a step on a matrix with its columns. */
kl_value *kl_repeat_projection(kl_job *job, const kl_value *step, kl_value *matrix);
