/* Each column's count, extremes, mean and spread. They have the same bits on every device, and for any
 * threads, blocks and ranks. */
#pragma once

#include "engine/data/groups.h"

typedef struct {
    int64_t count, missing;
    double low, high;

    /* The last three are of t = x * unit - origin, which is exact and lies in (-1, 1). So they neither
     * overflow nor cancel. */
    double unit, origin;
    kl_double_double mean;
    kl_double_double deviation; /* with n - 1; 0 for a single value */
    double squares;             /* the sum of the squared deviations */
} kl_moments;

/* Returns the moments of an array read as rows of `columns`, for kl_free. The job must have its device. */
kl_moments *kl_moments_of(kl_job *job, kl_value *array, int64_t columns);

/* Like kl_moments_of, as [group][column]. The rows in no group come last, as one more. */
kl_moments *kl_moments_by_group(kl_job *job, kl_value *array, int64_t columns, const kl_groups *groups);

static inline bool kl_has_infinity(kl_moments moments)
{
    return isinf(moments.low) || isinf(moments.high);
}

/* Fails the job with the place of an infinity, if the moments of the array's columns, which may be NULL, show
 * one. */
kl_status kl_refuse_infinite_columns(kl_job *job, const kl_value *array, const kl_moments *moments);

/* Of no values, the sum is 0, and the others are NaN. The deviation divides by n - 1. */
double kl_sum(kl_moments moments);
double kl_mean(kl_moments moments);
double kl_deviation(kl_moments moments);

/* Returns (mean - reference) * unit, for a unit that is a power of two. Of no values it is 0. */
double kl_mean_above(kl_moments moments, double reference, double unit);

/* Returns the scale that takes a column's mean off, and multiplies by `unit`, a power of two. */
kl_column_scale kl_centring_scale(kl_moments moments, double unit);
