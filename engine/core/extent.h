/* What one read finds out about an array. All the ranks look together. */
#pragma once

#include "engine/core/value.h"

/* It is then kept with the array. */
kl_status kl_find_extent(kl_job *job, kl_value *array, kl_extent *extent);

/* The finite extremes as numbers. */
double kl_extent_low(kl_extent extent, kl_dtype dtype);
double kl_extent_high(kl_extent extent, kl_dtype dtype);

typedef struct {
    int64_t index; /* -1 if there is none */
    double value;
} kl_flagged;

/* The first element that has one of the extent's `flags`. For messages: it runs on one thread. */
kl_flagged kl_first_flagged(kl_job *job, const kl_value *array, uint64_t flags);
