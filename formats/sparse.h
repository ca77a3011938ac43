/* Sparse matrices, made dense. */
#pragma once

#include "engine/core/value.h"

typedef struct {
    enum { KL_SPARSE_CSR, KL_SPARSE_CSC, KL_SPARSE_COO } order;
    int64_t shape[2];
    const kl_value *major; /* CSR, CSC: where each row or column starts. COO: each entry's row */
    const kl_value *minor, *values;
} kl_stored_sparse;

/* Returns the dense matrix, or NULL if the job fails. Duplicate entries are summed, as in SciPy. `name` is
 * for messages. */
kl_value *kl_densify(kl_job *job, const char *name, kl_stored_sparse matrix, int64_t limit);
