/* A sample of rows in which whole numbers, flags and other coarse values make no gaps of their own. */
#pragma once

#include "engine/cluster/points.h"

/* Returns up to `wanted` random rows that have no missing value, in float64 and scaled as the points are. A
 * value that repeats in its column is spread evenly over the range that would round to it. */
kl_value *kl_dithered_sample(const kl_points *points, int64_t wanted, uint64_t seed);
