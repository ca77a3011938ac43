/* Statistics of columns, and what rests on them. All of it runs on the host, and does not depend on the
 * threads or the ranks. */
#pragma once

#include "engine/core/value.h"

/* `by` may be NULL. */
kl_status kl_describe(kl_job *job, kl_value *value, kl_value *by, kl_value **out);

typedef enum { KL_ZSCORE, KL_MINMAX, KL_UNIT_ROWS } kl_scaling;

/* float32 stays float32; anything else gives float64. A table keeps its text columns. */
kl_status kl_scale(kl_job *job, kl_value *value, kl_scaling scaling, kl_value **out);

/* Gives the rows on their first principal components, and each one's share of the variance. */
kl_status kl_pca(kl_job *job, kl_value *value, int64_t dimensions, kl_value **out, kl_value **explained);

typedef struct {
    int64_t count, missing;
    double low, high;
    long double mean, squares; /* about the mean */
} kl_moments;

/* [group][column], for kl_free. `codes` NULL puts all the rows in one group, and a negative one is in none.
 */
kl_moments *kl_moments_of(kl_job *job, const kl_value *array, const kl_value *codes, int64_t groups);

/* With n - 1. The long one holds a deviation past the range of float64. */
double kl_deviation(kl_moments moments);
long double kl_long_deviation(kl_moments moments);
