/* Lists of text in Python's pickles, which is how pandas keeps names and text columns. Nothing is run. */
#pragma once

#include "engine/core/text_column.h"

/* Returns the items from the first list's start on, as text: strings and integers, with None and NaN as
 * missing. NULL, without failing the job, if there is anything else among them. */
kl_value *kl_unpickle_list(kl_job *job, const char *bytes, int64_t length);
