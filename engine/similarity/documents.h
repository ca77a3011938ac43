/* Documents are a table that also has CSR rows of term weights, one a document: a result with these fields.
 *
 *     starts      int64 [documents + 1]
 *     terms       int32, ascending within a document; its symbols are the terms in use
 *     weights     float64, beside the terms
 *     texts       each document as it was given, for showing
 *     keeps_case, stopwords      how they were cut into terms, so that a query can be cut alike */
#pragma once

#include "engine/core/value.h"
#include "engine/similarity/terms.h"

typedef struct {
    bool keeps_case;
    const char *stopwords; /* a text whose terms are dropped, in any case */
} kl_term_options;

/* Builds documents' CSR rows, one after another. */
typedef struct {
    kl_job *job;
    kl_term_options options;
    kl_texts *vocabulary, *stopwords;
    kl_term term, folded;
    struct kl_csr_entry *entries;
    int64_t *starts, *latest; /* each term's latest entry */
    int64_t count, entry_count;
} kl_csr_builder;

kl_csr_builder kl_csr_builder_open(kl_job *job, kl_term_options options);

/* Adds a term's weight to the current row. */
void kl_csr_add_term(kl_csr_builder *builder, const char *term, double weight);

void kl_csr_end_row(kl_csr_builder *builder);

/* Frees the builder. Returns the CSR rows, or NULL if the job has failed. `texts` is borrowed. */
kl_value *kl_csr_builder_close(kl_csr_builder *builder, kl_value *texts);

/* Returns a collection's CSR rows, which live as long as it does. Fails the job for any other value. */
const kl_value *kl_as_documents(kl_job *job, const kl_value *value);

/* Returns a CSR row of term counts for each of `texts`. Missing text is an empty document. */
kl_value *kl_vectorise_texts(kl_job *job, kl_value *texts, kl_term_options options);

/* Returns new CSR rows: the `count` listed in `rows`. */
kl_value *kl_csr_rows(kl_job *job, const kl_value *csr, const int64_t *rows, int64_t count);

/* Returns each term's inverse document frequency, log2(N / df), or 0 where no document gives it weight. The
 * bits are the same on every processor. */
kl_value *kl_idf_of(kl_job *job, const kl_value *csr);

kl_term_options kl_term_options_of(const kl_value *csr);

static inline const kl_texts *kl_vocabulary(const kl_value *csr)
{
    return kl_get(csr, "terms")->symbols;
}
