/* Clusters with no k and no radius, by whichever method suits the rows. */
#pragma once

#include "engine/core/value.h"

/* `name` is what the note's command calls the rows. */
kl_status kl_auto_cluster(kl_job *job, kl_value *value, const char *name, kl_value **out);
