/* Each row's nearest rows, exactly. */
#pragma once

#include "engine/cluster/cluster.h"

/* If `among` is NULL, the rows are searched among themselves. The metric may not be KL_CITYBLOCK. */
kl_status kl_neighbors(kl_job *job, kl_value *rows, kl_value *among, int64_t top, kl_metric metric,
                       kl_value **out);
