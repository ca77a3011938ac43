/* How alike documents are, by soft cosine; and rows of numbers, by cosine. */
#pragma once

#include "engine/core/value.h"

typedef struct {
    int64_t top;      /* the k of top-k; 0 keeps every score */
    kl_value *labels; /* one for each row of B, or NULL */

    const double *above; /* list the pairs that score more than this; or NULL */

    /* The rest are for documents. */
    const char *query; /* takes A's place, and A then takes B's */
    kl_value *vectors; /* or NULL */
    kl_term_weighting rule;
    bool tfidf, raw;
    const int64_t *explained; /* a row of A and a row of B, or NULL */
} kl_similarity_options;

/* If `b` is NULL, `a` is compared with itself. The term matrix is cached with B, for later calls with the
 * same vectors and rule. */
kl_status kl_similarity(kl_job *job, kl_value *a, kl_value *b, kl_similarity_options options, kl_value **out);

/* Checks that two arrays' rows are equally long. A vector as long as the other's rows is replaced by a single
 * row, so each must be a reference of the caller's own. `names` are what messages call them. */
void kl_match_widths(kl_job *job, kl_value **a, kl_value **b, const char names[2]);

kl_status kl_nearest(kl_job *job, kl_value *vectors, const char *word, int64_t top, kl_value **out);
