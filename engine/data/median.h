/* Columns' medians, which are selected on the host. */
#pragma once

#include "engine/core/value.h"

/* Writes the median of each column of an array, which may be lazy. Missing cells are skipped, and a column
 * with nothing else gets NaN. Returns how many were skipped. */
int64_t kl_column_medians(kl_job *job, const kl_value *array, double *medians);
