/* The pairs of terms behind one score. */
#include <stdlib.h>

#include "engine/similarity/corpus.h"

enum { LISTED = 20 };

typedef struct {
    int32_t terms[2]; /* the query's and the document's */
    double likeness, contribution;
} term_pair;

/* A document's terms, which rise, and their weights. */
typedef struct {
    const int32_t *terms;
    const double *weights;
    int64_t count;
} csr_row;

typedef struct {
    kl_term_matrix matrix;
    csr_row rows[2]; /* the query and the document */
    double inverse_norms, total;
    term_pair best[LISTED + 1];
    int count;
} explanation;

static csr_row row_of(kl_csr_arrays csr, int64_t row)
{
    int64_t first = kl_integer_at(csr.starts, row);
    return (csr_row){(const int32_t *)csr.terms->data + first, (const double *)csr.weights->data + first,
                     kl_integer_at(csr.starts, row + 1) - first};
}

static int by_number(const void *a, const void *b)
{
    return *(const int32_t *)a - *(const int32_t *)b;
}

static double weight_in(csr_row row, int32_t term)
{
    const int32_t *found = bsearch(&term, row.terms, (size_t)row.count, sizeof term, by_number);
    return found ? row.weights[found - row.terms] : 0;
}

/* The larger contribution goes first, and at a tie the earlier terms. */
static bool goes_before(term_pair a, term_pair b)
{
    if (a.contribution != b.contribution) return a.contribution > b.contribution;
    return a.terms[0] != b.terms[0] ? a.terms[0] < b.terms[0] : a.terms[1] < b.terms[1];
}

/* Adds the pair of one side's term at `place` and the other side's `other`, if that side has it. */
static void add_pair(explanation *to, int side, int64_t place, int32_t other, double likeness)
{
    term_pair pair = {.likeness = likeness};
    double weights[2];
    pair.terms[side] = to->rows[side].terms[place];
    weights[side] = to->rows[side].weights[place];
    pair.terms[!side] = other;
    weights[!side] = weight_in(to->rows[!side], other);
    pair.contribution = likeness * weights[0] * weights[1] * to->inverse_norms;
    if (pair.contribution == 0) return;
    to->total += pair.contribution;
    int rank = to->count;
    for (; rank > 0 && goes_before(pair, to->best[rank - 1]); rank--) to->best[rank] = to->best[rank - 1];
    to->best[rank] = pair;
    to->count = KL_MIN(to->count + 1, LISTED);
}

/* Only the term matrix's entries can contribute. Its lower triangle has each pair under the later term, so
 * walking both sides' rows of it meets every pair once. The diagonal is taken with the query's side. */
static void add_side(kl_job *job, explanation *to, int side)
{
    for (int64_t place = 0; place < to->rows[side].count && kl_check(job) == KL_OK; place++) {
        int32_t term = to->rows[side].terms[place], count;
        const kl_coo_entry *below = kl_lower_entries(&to->matrix, term, &count);
        for (int32_t i = 0; i < count; i++) add_pair(to, side, place, below[i].column, below[i].value);
        if (side == 0) add_pair(to, side, place, term, 1);
    }
}

static void add_lists(const kl_corpus *corpus, const term_pair *pairs, int count, kl_value *result)
{
    kl_job *job = corpus->arena.job;
    const char *terms[2][LISTED];
    double likenesses[LISTED], contributions[LISTED];
    for (int i = 0; i < count; i++) {
        terms[0][i] = kl_term_text(corpus, pairs[i].terms[0]);
        terms[1][i] = kl_term_text(corpus, pairs[i].terms[1]);
        likenesses[i] = pairs[i].likeness;
        contributions[i] = pairs[i].contribution;
    }
    kl_add_field(job, result, "term_a", kl_text_vector(job, terms[0], count), KL_COLUMN);
    kl_add_field(job, result, "term_b", kl_text_vector(job, terms[1], count), KL_COLUMN);
    kl_add_field(job, result, "likeness", kl_vector_from(job, KL_FLOAT64, count, likenesses), KL_COLUMN);
    kl_add_field(job, result, "contribution", kl_vector_from(job, KL_FLOAT64, count, contributions),
                 KL_COLUMN);
}

void kl_explain_score(const kl_corpus *corpus, int64_t query, int64_t document, kl_value *result)
{
    kl_job *job = corpus->arena.job;
    explanation found = {kl_term_matrix_on_host(corpus),
                         {row_of(corpus->queries, query), row_of(corpus->documents, document)},
                         .inverse_norms = 1};
    if (corpus->query_inverse_norms)
        found.inverse_norms = kl_real_at(corpus->query_inverse_norms, query) *
                              kl_real_at(corpus->document_inverse_norms, document);
    for (int side = 0; side < 2; side++) add_side(job, &found, side);
    add_lists(corpus, found.best, found.count, result);
    kl_add_field(job, result, "total_contribution", kl_real(job, found.total), 0);
}
