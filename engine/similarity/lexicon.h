/* Finding words among word vectors: an array whose rows are named. */
#pragma once

#include "engine/core/value.h"

/* Returns the value as word vectors, or NULL with the job failed. */
kl_value *kl_as_word_vectors(kl_job *job, kl_value *value);

/* Returns the first row named `term`, else the first whose word case-folds to it, else -1. */
int64_t kl_row_of_term(kl_job *job, kl_value *vectors, const char *term);
