/* Puts rows in order, on the host. */
#pragma once

#include "engine/core/value.h"
#include "engine/data/column_choice.h"

/* Sorts an array, or anything that kl_as_table takes, by the columns that `by` names. A - before one
 * descends. It is stable, text goes by its bytes, and missing cells go last. With no `by`, there must be one
 * column. */
kl_status kl_sort(kl_job *job, kl_value *value, kl_column_words by, kl_value **out);
