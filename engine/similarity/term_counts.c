#include "engine/similarity/term_counts.h"

#include <stdlib.h>

#include "engine/core/memory.h"
#include "engine/similarity/documents.h"

/* Whether the weights are whole, not negative, and few enough to be summed exactly. */
static bool are_counts(const double *weights, int64_t count)
{
    double total = 0;
    for (int64_t at = 0; at < count; at++) {
        if (weights[at] < 0 || weights[at] != floor(weights[at])) return false;
        total += weights[at];
    }
    return total < 0x1p53;
}

kl_value *kl_term_counts(kl_job *job, const kl_value *csr, bool *by_documents)
{
    const int32_t *terms = kl_get(csr, "terms")->data;
    const double *weights = kl_get(csr, "weights")->data;
    const int64_t entries = kl_elements(kl_get(csr, "terms"));
    *by_documents = !are_counts(weights, entries);
    kl_value *counts = kl_vector(job, KL_INT64, kl_vocabulary(csr)->count);
    for (int64_t at = 0; counts && at < entries; at++)
        ((int64_t *)counts->data)[terms[at]] += *by_documents ? weights[at] != 0 : (int64_t)weights[at];
    return counts;
}

typedef struct {
    int64_t term, count;
} counted_term;

static int by_frequency(const void *first, const void *second)
{
    const counted_term *a = first, *b = second;
    if (a->count != b->count) return a->count > b->count ? -1 : 1;
    return (a->term > b->term) - (a->term < b->term);
}

static void add_columns(kl_job *job, kl_value *result, const kl_value *csr, const counted_term *listed,
                        int64_t length)
{
    kl_value *terms = kl_vector(job, KL_INT64, length), *counts = kl_vector(job, KL_INT64, length);
    if (terms) terms->symbols = kl_texts_retain(kl_get(csr, "terms")->symbols);
    for (int64_t i = 0; terms && counts && i < length; i++) {
        ((int64_t *)terms->data)[i] = listed[i].term;
        ((int64_t *)counts->data)[i] = listed[i].count;
    }
    kl_add_field(job, result, "value", terms, KL_COLUMN);
    kl_add_field(job, result, "count", counts, KL_COLUMN);
}

static kl_value *listing_of(kl_job *job, const kl_value *csr, const kl_value *counts, int64_t top)
{
    counted_term *listed = kl_allocate(job, kl_elements(counts), sizeof *listed);
    if (!listed) return NULL;
    int64_t distinct = 0, total = 0;
    for (int64_t term = 0; term < kl_elements(counts); term++) {
        const int64_t count = kl_integer_at(counts, term);
        if (count > 0) listed[distinct++] = (counted_term){term, count};
        total += count;
    }
    if (top) qsort(listed, (size_t)distinct, sizeof *listed, by_frequency);
    kl_value *result = kl_result(job, KL_COUNT_RESULT);
    add_columns(job, result, csr, listed, top ? KL_MIN(top, distinct) : distinct);
    kl_add_field(job, result, "total", kl_integer(job, total), 0);
    kl_add_field(job, result, "distinct", kl_integer(job, distinct), 0);
    kl_add_field(job, result, "outside", kl_integer(job, 0), 0);
    kl_add_field(job, result, "missing", kl_integer(job, 0), 0);
    kl_free(listed);
    return result;
}

kl_status kl_count_terms(kl_job *job, const kl_value *documents, int64_t top, kl_value **out)
{
    const kl_value *csr = kl_as_documents(job, documents);
    if (!csr || kl_choose_device(job, 0) != KL_OK) return job->status;
    bool by_documents;
    kl_value *counts = kl_term_counts(job, csr, &by_documents),
             *result = counts ? listing_of(job, csr, counts, top) : NULL;
    if (by_documents)
        kl_note(job, "the terms' weights are not counts, so each term is counted once a document");
    kl_release(counts);
    return kl_deliver(job, result, out);
}
