/* How often each term occurs in a collection of documents. */
#pragma once

#include "engine/core/value.h"

/* Returns each term's count as an int64 vector, in the vocabulary's order. `csr` is as in documents.h.
 * Weights that are not all counts, as from maps of terms to reals, give the number of documents that hold the
 * term instead, and set `by_documents`. */
kl_value *kl_term_counts(kl_job *job, const kl_value *csr, bool *by_documents);

/* Lists the terms of `documents` and their counts, as kl_count lists values: in byte order, or only the `top`
 * most frequent if that is not 0. */
kl_status kl_count_terms(kl_job *job, const kl_value *documents, int64_t top, kl_value **out);
