/* Counts distinct values without sorting them all, while they are few enough (see hash_table.cu). */
#pragma once

#include "kernels/cuda/runtime.cuh"

namespace kl {

/* Does the whole pass, or returns false if the distinct values outgrow the table. It waits for the device. */
bool distinct_by_hashing(kl_device *device, kl_block block, const kl_distinct_pass &pass);

} // namespace kl
