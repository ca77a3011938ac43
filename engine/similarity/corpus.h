/* Queries and a collection, made ready for the passes of kernels/similarity/soft_cosine.h: numbered in one
 * vocabulary, weighted, and with their term matrix. What depends only on the collection is cached with its
 * CSR rows. */
#pragma once

#include "engine/similarity/scores.h"

/* Three arrays, as in kl_csr. */
typedef struct {
    kl_value *starts, *terms, *weights;
} kl_csr_arrays;

typedef struct {
    kl_arena arena;
    kl_value *held; /* a list of the arrays that are freed with the corpus */
    kl_csr_arrays queries, documents;
    kl_value *query_inverse_norms, *document_inverse_norms; /* NULL for raw products */
    const kl_value *own_entries, *added_entries;
    bool reused; /* `own_entries` came from the cache */

    const kl_texts *own_terms;
    const char **added_terms;
    int32_t terms, with_vectors;
} kl_corpus;

/* `queries` and `collection` are documents' CSR rows, and may be the same. Free the corpus whatever this
 * returns. */
kl_status kl_corpus_open(kl_job *job, kl_value *queries, kl_value *collection,
                         const kl_similarity_options *options, kl_corpus *corpus);

void kl_corpus_free(kl_corpus *corpus);

/* Returns the CSR rows of `part` on the device. A GPU caches them if they are all the rows; otherwise they
 * last as long as the arena. */
kl_csr kl_csr_on_device(kl_arena *arena, kl_csr_arrays arrays, kl_part part);

kl_operand_cost kl_csr_cost(kl_csr_arrays arrays);

kl_term_matrix kl_term_matrix_on_device(const kl_corpus *corpus);
kl_term_matrix kl_term_matrix_on_host(const kl_corpus *corpus);

const char *kl_term_text(const kl_corpus *corpus, int32_t term);

/* Adds to `result` the term pairs that contribute most to one score. */
void kl_explain_score(const kl_corpus *corpus, int64_t query, int64_t document, kl_value *result);
