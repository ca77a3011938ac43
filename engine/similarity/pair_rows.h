/* Puts the rows of a comparison on the device. */
#pragma once

#include "engine/core/source.h"

/* Puts `count` rows of an array on the device as `dtype`. `picks` chooses them, and may be NULL. */
kl_pair_operand kl_rows_on_device(kl_arena *arena, kl_value *array, kl_dtype dtype, const int32_t *picks,
                                  int64_t count);

/* Returns the picks for a part of a list of rows, which is NULL if it lists all of an array's in order. */
const int32_t *kl_picks_in(kl_arena *arena, const kl_value *array, const int32_t *list, kl_part part);

typedef struct {
    kl_pair_operand on_device;
    const kl_length *lengths; /* on the host */
} kl_measured_rows;

/* Like kl_rows_on_device, and computes the rows' norms. With `packs`, also packs them for the low-precision
 * filter. A row that is not finite is an error. */
kl_measured_rows kl_measure_rows(kl_arena *arena, kl_value *array, kl_dtype dtype, const int32_t *picks,
                                 int64_t count, bool packs);
