/* The pairs of terms whose vectors pass the threshold (see kernels/similarity/soft_cosine.h). */
#pragma once

#include "engine/core/memory.h"
#include "engine/core/value.h"

/* Links the terms from `first` on with all lesser ones. `vector_rows` gives each of the `terms` its row of
 * `vectors`, or -1. The result's fields are the arrays of a kl_coo_matrix. NULL if the job fails. */
kl_value *kl_build_term_matrix(kl_job *job, kl_value *vectors, const int32_t *vector_rows, int32_t first,
                               int32_t terms, kl_word_rule rule);

/* Such a result as a pass reads it, on the job's device or on the host. */
kl_coo_matrix kl_coo_on_device(kl_job *job, const kl_value *coo);
kl_coo_matrix kl_coo_on_host(const kl_value *coo);
