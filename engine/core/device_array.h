/* Arrays whose elements are only on the GPU. Each is a lazy array (lazy.h) that reads by downloading, and
 * whose device copy is whole, so passes on that GPU use it in place. kl_in_memory gives it a host copy too.
 */
#pragma once

#include "engine/core/value.h"

/* An array over the caller's CUDA memory, which is never written, evicted or freed. It starts CUDA, and waits
 * for the work that is queued on that GPU. */
kl_value *kl_borrow_gpu_memory(kl_job *job, const void *memory, kl_dtype dtype, int ndim,
                               const int64_t *shape);

/* An array for a pass on the job's GPU to write, at `copy.memory`. It is downloaded when it is evicted, into
 * host memory that is reserved now and costs nothing until then. */
kl_value *kl_gpu_array(kl_job *job, kl_dtype dtype, int ndim, const int64_t *shape);

/* Returns the whole of an array, which is in memory or only on the GPU, in a GPU's memory, where it then
 * stays until it is freed. NULL if the job fails. It starts CUDA. */
const void *kl_pin_on_gpu(kl_job *job, kl_value *array);

/* Frees the memory of a pinned array that is being freed, once the caller's work on it has ended. */
void kl_unpin(kl_value *array);
