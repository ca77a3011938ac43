/* Sparse matrices as files store them, brought to the engine's canonical CSR. */
#pragma once

#include "engine/core/sparse.h"

typedef struct {
    enum { KL_SPARSE_CSR, KL_SPARSE_CSC, KL_SPARSE_COO } order;
    int64_t shape[2];
    kl_value *major; /* CSR, CSC: where each row or column starts. COO: each entry's row */
    kl_value *minor, *values;
} kl_stored_sparse;

/* Returns the matrix, or its first `limit` rows: sparse if that suits it, and otherwise dense. Duplicate
 * entries are summed, as in SciPy. It takes over the three parts, which it may change in place, and which may
 * be NULL if the job has failed. `name` is for messages. */
kl_value *kl_matrix_of_stored(kl_job *job, const char *name, kl_stored_sparse matrix, int64_t limit);

/* Whether three vectors from a file are all that kl_sparse promises, for a matrix of this shape. */
bool kl_is_canonical(kl_job *job, kl_sparse entries, const int64_t shape[2]);
