/* A sample of rows in which neither coarse values, such as whole numbers and flags, nor copies of rows make
 * gaps of their own. */
#pragma once

#include "engine/cluster/points.h"

typedef struct {
    kl_value *rows; /* float64, scaled as the points are, and with no missing value */
    int64_t drawn;  /* how many they were before any copies were thinned out */
    bool has_steps; /* some column has only a few values */
} kl_dithered;

/* Draws up to `wanted` random rows. A value that repeats in its column is spread evenly over the range that
 * would round to it. If most rows are repeated whole, as a join leaves them, their copies are thinned out. */
kl_dithered kl_dithered_sample(const kl_points *points, int64_t wanted, uint64_t seed);
