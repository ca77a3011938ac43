/* Random samples of rows, which depend on the seed and the number of rows alone. */
#pragma once

#include "engine/core/value.h"

/* Samples `wanted` of `all` entries uniformly. `entries` holds `count` of them, from number `before` on;
 * those sampled move to its start, in order. Returns how many that is. */
int64_t kl_sample_part(int64_t *entries, int64_t count, int64_t before, int64_t all, int64_t wanted,
                       uint64_t seed);

/* Returns `wanted` random rows of an array, in their order, as a matrix of `columns` columns. `rows`, if not
 * NULL, receives their indices. */
kl_value *kl_sample_rows(kl_job *job, const kl_value *array, int64_t columns, int64_t wanted, uint64_t seed,
                         int64_t *rows);

/* Returns the same sample as kl_sample_rows, as an array that reads its rows from `array` when they are
 * wanted. */
kl_value *kl_lazy_sample(kl_job *job, kl_value *array, int64_t columns, int64_t wanted, uint64_t seed);
