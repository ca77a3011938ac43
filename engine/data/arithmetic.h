/* Element-by-element arithmetic with NumPy's result types. Integer overflow is an error. */
#pragma once

#include "engine/core/value.h"

/* `b` has `a`'s shape, or rank 0. Like a Python number in NumPy, a rank-0 `b` does not widen `a`'s type.
 * `block_threads` is for the GPU; 0 leaves it to the kernel. */
kl_status kl_arithmetic(kl_job *job, kl_operation operation, kl_value *a, kl_value *b, int block_threads,
                        kl_value **out);
