/* The cache of arrays on the GPU. An array stays resident until its memory is needed, least recently used
 * first. One that does not fit keeps its first rows there. */
#pragma once

#include "engine/core/collectives.h"
#include "engine/core/memory.h"
#include "engine/core/value.h"

/* The bytes that the job could allocate on its GPU once idle arrays were evicted, less a share for scratch.
 */
int64_t kl_gpu_room(const kl_job *job);

/* Picks the device for work that only moves an array's elements. Under `auto`, that is wherever they are. */
kl_status kl_choose_device_of(kl_job *job, const kl_value *array);

/* Reserves device memory for as many of the array's `bytes`, from `first` on, as fit. It may have some
 * already. */
void kl_make_resident(kl_job *job, kl_value *array, int64_t first, int64_t bytes);

/* Returns the whole of an array that is in memory, on the job's device. */
const void *kl_whole_on_device(kl_job *job, kl_value *array);

/* Whether asking for a part of an array puts all of it on the GPU, to stay. */
typedef enum { KL_CACHE_NEVER, KL_CACHE_IF_WHOLE, KL_CACHE_ALWAYS } kl_caching;

/* Returns part of an array that is in memory, on the job's device. Unless cached, it lasts as long as the
 * arena. */
const void *kl_part_on_device(kl_arena *arena, kl_value *array, kl_part part, kl_caching caching);

/* Reserves a device copy for an array that a pass will write. It stays resident afterwards. */
kl_mirror kl_resident_output(kl_job *job, kl_value *array);
