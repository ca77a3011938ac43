/* The commands that say what labels mean. */
#pragma once

#include "engine/core/value.h"

/* Counts each pair of labels, and gives Cramér's V. Rows with either label missing are left out. */
kl_status kl_crosstab(kl_job *job, kl_value *first, kl_value *second, kl_value **out);

/* Lists, for each group, the `top` features in which its mean differs most from the other rows'. */
kl_status kl_profile(kl_job *job, kl_value *value, kl_value *labels, int64_t top, kl_value **out);
