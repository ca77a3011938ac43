/* Loops that run on the host's threads, with progress and a way to cancel. */
#pragma once

#include "engine/core/job.h"

/* Calls work(state, first, end) on pieces that cover 0..count-1. `weight` is an item's cost in simple steps.
 * The pieces depend on `count` and `weight` alone. `work` must not touch the job. */
kl_status kl_in_parallel(kl_job *job, int64_t count, int64_t weight,
                         void (*work)(void *state, int64_t first, int64_t end), void *state);

/* Returns the number of items in each of kl_in_parallel's pieces but the last. */
int64_t kl_piece_length(int64_t weight);
