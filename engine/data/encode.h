/* One-hot encoding: a column of 0 and 1 for each level of a text column. */
#pragma once

#include "engine/core/value.h"
#include "engine/data/column_choice.h"

enum { KL_MAX_LEVELS = 50 }; /* of a column that is encoded without being named */

/* With no `columns`, it encodes each text column of up to KL_MAX_LEVELS. A named one may be whole numbers. */
kl_status kl_encode_table(kl_job *job, kl_value *value, kl_column_words columns, kl_value **out);

/* Repeats such a step on other rows, for those of its columns that they have. */
kl_value *kl_repeat_encoding(kl_job *job, const kl_value *step, kl_value *rows, const kl_texts *wanted);

/* Returns the columns that kl_encode_table would add, as one uint8 matrix, or NULL if there are none. */
kl_value *kl_indicator_matrix(kl_job *job, const kl_value *table);
