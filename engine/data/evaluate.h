/* Runs a compiled expression over arrays, in one fused pass. */
#pragma once

#include "engine/data/compile.h"

/* Returns a computed array (core/computed.h) with the outline's shape and names. Its findings count the
 * results that are undefined. */
kl_value *kl_expression_array(kl_job *job, const kl_compiled *compiled, const kl_value *outline,
                              kl_dtype dtype);

/* If the expression reads sparse matrices that store the same positions, and keeps their zeros zero,
 * evaluates it on those entries alone, and adds to `undefined`. Otherwise it returns NULL. */
kl_value *kl_evaluate_sparse(kl_job *job, const kl_compiled *compiled, kl_dtype dtype, uint64_t *undefined);
