/* The CPU's passes. Each file that includes this is compiled once for each instruction set, whose name
 * KL_ISA gives and VARIANT appends to its symbols. */
#pragma once

#include <omp.h>
#include <stdlib.h>

#include "kernels/backend.h"

#define JOINED(name, isa) kl_cpu_##name##_##isa
#define EXPANDED(name, isa) JOINED(name, isa)
#define VARIANT(name) EXPANDED(name, KL_ISA)

#define PROTOTYPE(name, ...) void VARIANT(name)(kl_device * device, __VA_ARGS__);
KL_EACH_PASS(PROTOTYPE)
#undef PROTOTYPE

void VARIANT(count_by_strategy)(kl_device *device, kl_block block, const kl_count_pass *pass);

/* The slots of `count` elements from `first` on, by the pass's rule. */
void VARIANT(find_slots)(kl_block block, const kl_count_pass *pass, int64_t first, int count,
                         uint32_t *slots);

/* These are in runtime.c, which is compiled once. kl_cpu_rest does nothing. */
void kl_cpu_fill(kl_device *device, void *memory, int byte, int64_t bytes);
void kl_cpu_rest(kl_device *device);

/* Returns zeroed memory, aligned for any vector, for the caller to free. NULL, with a fault, if there is no
 * room or was a fault. */
void *kl_cpu_scratch(kl_device *device, int64_t bytes);

/* Like kl_cpu_scratch, with any contents. */
void *kl_cpu_unset_scratch(kl_device *device, int64_t bytes);

/* Reports a pass that began at `start_ms` and went over the block's bytes `times` times. */
void kl_cpu_record(kl_device *device, const char *name, double start_ms, kl_block block, int times);

/* All the device's threads, or one if so few steps of work would not repay waking them. */
static inline int kl_cpu_threads(const kl_device *device, int64_t steps)
{
    return steps < 1 << 16 ? 1 : device->threads;
}

/* Element `index` of a float32 or float64 block. */
KL_INLINE double kl_cpu_element(kl_block block, int64_t index)
{
    return block.dtype == KL_FLOAT32 ? (double)((const float *)block.data)[index]
                                     : ((const double *)block.data)[index];
}
