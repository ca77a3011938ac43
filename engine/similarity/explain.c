/* The pairs of terms behind one score. */
#include <stdlib.h>

#include "engine/similarity/corpus.h"

enum { LISTED = 20 };

typedef struct {
    const char *terms[2];
    double likeness, contribution;
} term_pair;

static int by_column(const void *a, const void *b)
{
    return ((const kl_coo_entry *)a)->column - ((const kl_coo_entry *)b)->column;
}

static double weight_between(const kl_term_matrix *matrix, int32_t a, int32_t b)
{
    int32_t count;
    const kl_coo_entry *below = kl_lower_entries(matrix, KL_MAX(a, b), &count),
                       *entry = bsearch(&(kl_coo_entry){.column = KL_MIN(a, b)}, below, (size_t)count,
                                        sizeof *below, by_column);
    return a == b ? 1 : entry ? entry->value : 0;
}

static void add_lists(kl_job *job, const term_pair *pairs, int count, kl_value *result)
{
    const char *terms[2][LISTED];
    double likenesses[LISTED], contributions[LISTED];
    for (int i = 0; i < count; i++) {
        terms[0][i] = pairs[i].terms[0];
        terms[1][i] = pairs[i].terms[1];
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
    kl_term_matrix matrix = kl_term_matrix_on_host(corpus);
    kl_csr_arrays x = corpus->queries, y = corpus->documents;
    double inverse_norms = corpus->query_inverse_norms
                               ? kl_real_at(corpus->query_inverse_norms, query) *
                                     kl_real_at(corpus->document_inverse_norms, document)
                               : 1;
    term_pair best[LISTED + 1];
    int count = 0;
    double total = 0;
    for (int64_t i = kl_integer_at(x.starts, query);
         i < kl_integer_at(x.starts, query + 1) && kl_check(job) == KL_OK; i++) {
        for (int64_t j = kl_integer_at(y.starts, document); j < kl_integer_at(y.starts, document + 1); j++) {
            int32_t s = (int32_t)kl_integer_at(x.terms, i), t = (int32_t)kl_integer_at(y.terms, j);
            term_pair pair = {
                {kl_term_text(corpus, s), kl_term_text(corpus, t)}, weight_between(&matrix, s, t), 0};
            pair.contribution =
                pair.likeness * kl_real_at(x.weights, i) * kl_real_at(y.weights, j) * inverse_norms;
            if (pair.contribution == 0) continue;
            total += pair.contribution;
            int place = count;
            for (; place > 0 && best[place - 1].contribution < pair.contribution; place--)
                best[place] = best[place - 1];
            best[place] = pair;
            count = KL_MIN(count + 1, LISTED);
        }
    }
    add_lists(job, best, count, result);
    kl_add_field(job, result, "total_contribution", kl_real(job, total), 0);
}
