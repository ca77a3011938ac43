/* The term similarity matrix: a COO entry for each pair of terms whose vectors pass the threshold (see
 * kernels/similarity/soft_cosine.h). */
#pragma once

#include "engine/core/memory.h"
#include "engine/core/value.h"

/* Builds the matrix's rows from `first` on, below the diagonal. `vector_rows` holds each of the `terms`' rows
 * in `vectors`, or -1. Returns a result whose fields are the arrays of a kl_coo_matrix, or NULL if the job
 * fails. */
kl_value *kl_build_term_matrix(kl_job *job, kl_value *vectors, const int32_t *vector_rows, int32_t first,
                               int32_t terms, kl_term_weighting rule);

/* These view a result of kl_build_term_matrix as a kl_coo_matrix, on the job's device or on the host. */
kl_coo_matrix kl_coo_on_device(kl_job *job, const kl_value *coo);
kl_coo_matrix kl_coo_on_host(const kl_value *coo);
