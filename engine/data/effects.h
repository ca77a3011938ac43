/* How far each group's mean lies from the other rows', in a column's deviations. */
#pragma once

#include "engine/data/groups.h"

/* Each is float64 [group][column]. An effect is NaN if its column is constant, or either mean is of no cell.
 */
typedef struct {
    kl_value *means, *rests, *effects;
} kl_effects;

/* Missing cells are skipped. A row in no group counts among the others, and in the deviation. */
kl_effects kl_effects_of(kl_job *job, kl_value *array, int64_t columns, const kl_groups *groups);

void kl_effects_free(kl_effects *freed);
