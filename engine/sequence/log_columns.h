/* Recognises the columns of an event log, for advice. Both return the name of a table's column other than
 * `states`, or NULL. */
#pragma once

#include "engine/core/value.h"

/* A column that is named like an id, and whose values repeat. */
const char *kl_id_column(kl_job *job, const kl_value *table, const char *states);

const char *kl_time_column(const kl_value *table, const char *states);
