/* Between rows of length 1, the squared Euclidean distance is twice the cosine distance. */
#pragma once

#include "engine/core/value.h"

/* Returns the array's rows scaled to length 1, in float64, for the job's device. A row of zeros fails the
 * job. A row that is not finite is left as it is. */
kl_value *kl_unit_rows(kl_job *job, kl_value *array, int64_t columns);
