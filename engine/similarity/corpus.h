/* Queries and a collection, made ready for the passes of kernels/similarity/soft_cosine.h: numbered in one
 * vocabulary, weighted, and with their term matrix. What rests on the collection alone is kept with its bags.
 */
#pragma once

#include "engine/similarity/scores.h"

/* Three arrays, as in kl_csr. */
typedef struct {
    kl_value *starts, *terms, *weights;
} kl_csr_arrays;

typedef struct {
    kl_arena arena;
    kl_value *held; /* a list of the arrays that last only as long as this does */
    kl_csr_arrays queries, documents;
    kl_value *query_inverse_norms, *document_inverse_norms; /* NULL for raw products */
    const kl_value *own_entries, *added_entries;
    bool reused; /* the collection's links */

    const kl_texts *own_terms;
    const char **added_terms;
    int32_t terms, with_vectors;
} kl_corpus;

/* Takes two documents' bags, which may be the same. Free the corpus whatever this returns. */
kl_status kl_corpus_open(kl_job *job, kl_value *queries, kl_value *collection,
                         const kl_similarity_options *options, kl_corpus *corpus);

void kl_corpus_free(kl_corpus *corpus);

/* All the bags stay on a GPU, and a part lasts as long as the arena. */
kl_csr kl_csr_on_device(kl_arena *arena, kl_csr_arrays arrays, kl_part part);

kl_operand_cost kl_csr_cost(kl_csr_arrays arrays);

kl_term_matrix kl_term_matrix_on_device(const kl_corpus *corpus);
kl_term_matrix kl_term_matrix_on_host(const kl_corpus *corpus);

const char *kl_term_text(const kl_corpus *corpus, int32_t term);

/* Adds the lists of the term pairs that add most to one score. */
void kl_explain_score(const kl_corpus *corpus, int64_t query, int64_t document, kl_value *result);
