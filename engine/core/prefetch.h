/* Uploads an array while it is still being read, for a later command to find on the GPU. */
#pragma once

#include "engine/core/value.h"

typedef void kl_row_filler(void *state, int64_t first, int64_t rows, void *to);

/* Has `fill` write all the rows of a new array, which must not change afterwards. If the job `prefetches`,
 * and from the moment that CUDA has started, each piece of a large one is uploaded while the next is filled.
 */
void kl_fill_rows(kl_job *job, kl_value *array, kl_row_filler *fill, void *state);
