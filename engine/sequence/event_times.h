/* Puts an event log's times in order when they are text. */
#pragma once

#include "engine/core/value.h"

/* Returns a float64 vector that sorts as the texts' times do, to the nanosecond, with NaN where there is
 * none. The texts are dates, or whole numbers too long for float64, which load as text if one is missing. */
kl_value *kl_sort_keys_of_times(kl_job *job, kl_value *texts);
