/* An array's extent: its range, and whether it has NaNs, infinities or fractions, found in one pass. All
 * ranks must call kl_find_extent and kl_first_flagged together. */
#pragma once

#include "engine/core/value.h"

/* Computes the extent, and caches it in the array. */
kl_status kl_find_extent(kl_job *job, kl_value *array, kl_extent *extent);

/* The finite extremes as numbers. */
double kl_extent_low(kl_extent extent, kl_dtype dtype);
double kl_extent_high(kl_extent extent, kl_dtype dtype);

typedef struct {
    int64_t index; /* -1 if there is none */
    double value;
} kl_flagged;

/* Finds the first element that has one of the extent's `flags`. It runs on one thread, so use it only for
 * messages. */
kl_flagged kl_first_flagged(kl_job *job, const kl_value *array, uint64_t flags);
