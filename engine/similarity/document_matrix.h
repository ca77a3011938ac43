/* The document-term matrix, by which documents are projected and clustered. */
#pragma once

#include "engine/core/value.h"

typedef struct {
    bool tfidf;
    int64_t min_count; /* terms with a smaller count (see term_counts.h) get no column */
} kl_document_matrix_options;

/* Makes a float64 matrix, sparse if that suits it, with a row a document and a column a term in byte order.
 * Each row has length 1, or is all 0. */
kl_status kl_document_matrix(kl_job *job, const kl_value *documents, kl_document_matrix_options options,
                             kl_value **out);

/* Repeats such a step (data/steps.h) on other documents, with its columns and its weights. */
kl_value *kl_repeat_terms(kl_job *job, const kl_value *step, const kl_value *documents);
