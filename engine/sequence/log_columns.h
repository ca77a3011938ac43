/* Recognises the columns of an event log, for advice. */
#pragma once

#include "engine/core/value.h"

bool kl_is_named_like_id(const char *name);

/* Both return the name of a table's column other than `states`, or NULL. An id's values must repeat. */
const char *kl_id_column(kl_job *job, const kl_value *table, const char *states);
const char *kl_time_column(const kl_value *table, const char *states);
