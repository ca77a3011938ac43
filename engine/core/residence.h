/* Which arrays have a copy on the GPU. An array stays there until the memory is needed, and one that does not
 * fit keeps its start there. */
#pragma once

#include "engine/core/collectives.h"
#include "engine/core/memory.h"
#include "engine/core/value.h"

/* What the job could take on its GPU once idle arrays had made way, less a share for its passes' own use. */
int64_t kl_gpu_room(const kl_job *job);

/* Gives the array a place for as many of `bytes`, from `first` on, as there is room for. It may have one. */
void kl_make_resident(kl_job *job, kl_value *array, int64_t first, int64_t bytes);

/* For a pass that reads all of an array, which is in memory, with every block of another. */
const void *kl_whole_on_device(kl_job *job, kl_value *array);

/* Whether asking for a part of an array puts all of it on the GPU, to stay. */
typedef enum { KL_CACHE_NEVER, KL_CACHE_IF_WHOLE, KL_CACHE_ALWAYS } kl_caching;

/* Some elements of an array that is in memory. Unless it stays, they last as long as the arena. */
const void *kl_part_on_device(kl_arena *arena, kl_value *array, kl_part part, kl_caching caching);

/* Gives an array that a job is making a place on the device, where it then stays. */
kl_mirror kl_resident_output(kl_job *job, kl_value *array);
