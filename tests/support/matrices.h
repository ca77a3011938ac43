/* What the tests of preparing share. Their data is made by arithmetic alone, so it has the same bits
 * everywhere. */
#pragma once

#include "tests/support/support.h"

/* Binds a matrix whose columns have unequal spreads and are correlated. */
kl_value *new_correlated(const char *name, kl_dtype dtype, int64_t rows, int64_t columns, double offset);

/* Binds `name` to a sparse matrix of small counts with about `share` of them stored, and `dense` to its twin.
 */
void new_sparse(const char *name, const char *dense, kl_dtype dtype, int64_t rows, int64_t columns,
                double share);

/* Binds `name` to a sparse matrix with the elements of a dense one. */
void bind_sparse_twin(const char *name, const kl_value *twin);

/* The value bound to a name, without reading it into memory. */
kl_value *bound_to(const char *name);

/* Whether two arrays have one shape, and elements within the tolerance. */
void assert_arrays_near(const char *got, const char *wanted, double tolerance);
