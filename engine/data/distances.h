/* Each row's squared distance from the centre of its group, and each group's nearest row. */
#pragma once

#include "engine/data/groups.h"

/* Some columns of the rows, and the same columns of the centres. */
typedef struct {
    kl_value *rows;    /* read as rows of the centres' width */
    kl_value *centres; /* float64 [group][column], in memory. A NaN leaves its column out for that group. */
} kl_centred_columns;

enum { KL_MAX_COLUMN_SETS = 2 };

/* Returns a computed float64 vector (core/computed.h), summed over the sets of columns. It is missing for a
 * row that is in no group or has a missing cell. */
kl_value *kl_centre_distances(kl_job *job, const kl_centred_columns *sets, int count,
                              const kl_groups *groups);

/* Returns an int64 vector with each group's row of least distance: ties to the first, and missing last. */
kl_value *kl_nearest_rows(kl_job *job, kl_value *distances, const kl_groups *groups);
