/* The assignment's float64 recheck on the CPU. */
#pragma once

#include "kernels/cpu/passes.h"

/* The centroids that a row could be nearest to. Candidate i has the label places[i] - origin in `set`. */
typedef struct {
    kl_set set;
    int32_t origin;
    const int32_t *places;
    int32_t count;
} shortlist;

/* Returns the label of the nearest by the canonical distance: ties to the lowest, and KL_NO_LABEL if the row
 * has a NaN. */
int32_t VARIANT(recheck)(kl_block block, int64_t row, const kl_assign_pass *pass, const shortlist *among);
