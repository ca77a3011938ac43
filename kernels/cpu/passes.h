/* The CPU's passes. Each file that includes this is compiled once for each instruction set, whose name
 * KL_ISA gives and VARIANT appends to its symbols. */
#pragma once

#include <omp.h>
#include <stdlib.h>

#include "kernels/backend.h"

#define JOINED(name, isa) kl_cpu_##name##_##isa
#define EXPANDED(name, isa) JOINED(name, isa)
#define VARIANT(name) EXPANDED(name, KL_ISA)

void VARIANT(convert)(kl_device *device, kl_block block, void *to, kl_dtype dtype);
void VARIANT(arithmetic)(kl_device *device, kl_block block, const kl_arithmetic_pass *pass);
void VARIANT(extent)(kl_device *device, kl_block block, kl_extent *widened);
void VARIANT(count)(kl_device *device, kl_block block, const kl_count_pass *pass);
void VARIANT(count_by_strategy)(kl_device *device, kl_block block, const kl_count_pass *pass);
void VARIANT(distinct)(kl_device *device, kl_block block, const kl_distinct_pass *pass);
void VARIANT(assign)(kl_device *device, kl_block block, const kl_assign_pass *pass);
void VARIANT(move)(kl_device *device, kl_block block, const kl_move_pass *pass);
void VARIANT(carry)(kl_device *device, const kl_carry_pass *pass);
void VARIANT(centre)(kl_device *device, const kl_centre_pass *pass);
void VARIANT(spread)(kl_device *device, kl_block block, const kl_spread_pass *pass);
void VARIANT(score)(kl_device *device, kl_block block, const kl_score_pass *pass);
void VARIANT(draw)(kl_device *device, kl_block block, const kl_draw_pass *pass);
void VARIANT(pairs)(kl_device *device, kl_block block, const kl_pairs_pass *pass);
void VARIANT(pair_scores)(kl_device *device, int64_t queries, const kl_pairs_pass *pass);
void VARIANT(directions)(kl_device *device, const kl_directions *rows);
void VARIANT(screen)(kl_device *device, const kl_screen_pass *pass);
void VARIANT(confirm)(kl_device *device, const kl_confirm_pass *pass);
void VARIANT(cosines)(kl_device *device, const kl_window *window, double *scores);
void VARIANT(rank)(kl_device *device, const kl_rank_pass *pass);
void VARIANT(index_links)(kl_device *device, const kl_links *pairs);
void VARIANT(units)(kl_device *device, const kl_units_pass *pass);
void VARIANT(products)(kl_device *device, const kl_products_pass *pass);

/* The slots of `count` elements from `first` on, by the pass's rule. */
void VARIANT(find_slots)(kl_block block, const kl_count_pass *pass, int64_t first, int count,
                         uint32_t *slots);

/* The same for each instruction set, in runtime.c. */
void kl_cpu_fill(kl_device *device, void *memory, int byte, int64_t bytes);
void kl_cpu_rest(kl_device *device);

/* Zeroed and aligned for any vector; to be freed. NULL, with a fault, if there is no room or was a fault. */
void *kl_cpu_scratch(kl_device *device, int64_t bytes);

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
