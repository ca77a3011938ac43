/* Runs that lie in the device's memory, where they can be cut down to the commonest before a download. */
#pragma once

#include "engine/core/memory.h"
#include "engine/count/runs.h"

typedef struct {
    const uint64_t *keys, *counts;
    int64_t length;
    int64_t dropped; /* by a kl_distinct_pass with `top` */
} kl_device_runs;

kl_runs kl_download_runs(kl_job *job, kl_device_runs from);
kl_device_runs kl_upload_runs(kl_arena *arena, const kl_runs *runs);

/* Runs the pass, whose outputs it sets, on a block in the device's memory. */
kl_device_runs kl_find_device_runs(kl_arena *arena, kl_block block, kl_distinct_pass pass);

/* The same, with the runs on the host. */
kl_runs kl_runs_of_block(kl_job *job, kl_block block, kl_distinct_pass pass);

/* Returns how many runs have each count, of which none is over `most`. It reads `slice` runs at a time. */
kl_runs kl_spectrum_of(kl_job *job, kl_device_runs runs, int64_t most, int64_t slice);

/* Returns the `top` commonest of more runs than that, in their order. Ties go to the earlier. */
kl_device_runs kl_commonest_runs(kl_arena *arena, kl_device_runs runs, const kl_runs *spectrum, int64_t top);
