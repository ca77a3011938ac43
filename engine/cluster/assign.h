/* Labels new rows with a fit's nearest centroids. */
#pragma once

#include "engine/core/value.h"

/* `fit` is a result that has centroids. With `prepares`, the rows first go through its steps
 * (data/replay.h). A row with a missing cell gets the label -1. */
kl_status kl_assign(kl_job *job, kl_value *rows, kl_value *fit, bool prepares, kl_value **out);
