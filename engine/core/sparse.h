/* Sparse matrices, in CSR. Each is a lazy array (lazy.h) that reads as dense rows, so every command takes it.
 * Those that can work on the stored entries alone ask for them with kl_sparse_of. */
#pragma once

#include "engine/core/value.h"

/* Three vectors, all in memory. An entry that is not stored is 0, and one that is stored may be 0 too. */
typedef struct {
    kl_value *starts;  /* int64 [rows + 1], from 0 */
    kl_value *indices; /* int32: each entry's column, strictly rising within a row */
    kl_value *values;
} kl_sparse;

/* Whether CSR would take under a quarter of the dense matrix's room. */
bool kl_suits_sparse(int64_t rows, int64_t columns, int64_t entries, kl_dtype dtype);

/* Returns a matrix of these entries, which is sparse if that suits it, and otherwise dense. It takes over the
 * three references, which may be NULL if the job has failed. */
kl_value *kl_matrix_of_entries(kl_job *job, kl_sparse entries, int64_t columns);

/* Returns a matrix with the stored positions and the names of a sparse one, and with other values, whose
 * reference it takes over. */
kl_value *kl_with_entries(kl_job *job, const kl_value *matrix, kl_value *values);

/* Returns NULL unless the value is a sparse matrix. */
const kl_sparse *kl_sparse_of(const kl_value *value);

/* How many elements an array stores: all of them, unless it is sparse. */
int64_t kl_stored_entries(const kl_value *array);
