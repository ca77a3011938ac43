/* Sparse matrices, made dense. */
#pragma once

#include "engine/core/value.h"

typedef struct {
    enum { KL_SPARSE_CSR, KL_SPARSE_CSC, KL_SPARSE_COO } order;
    int64_t shape[2];
    const kl_value *major; /* where each row or column starts; by entries, each one's row */
    const kl_value *minor, *values;
} kl_sparse;

/* Entries for one place are added, as SciPy adds them. `name` is for messages. NULL if the job fails. */
kl_value *kl_densify(kl_job *job, const char *name, kl_sparse matrix, int64_t limit);
