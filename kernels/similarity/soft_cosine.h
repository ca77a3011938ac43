/* Soft cosines between documents, which are CSR rows of term weights, through a sparse symmetric term matrix.
 *
 * A query is multiplied by the term matrix, which expands it into a dense vector. Its product with a document
 * is then one multiply-add for each of the document's terms, and a group of queries shares each of those
 * reads. Every sum runs in the order of the terms, so the back ends agree to the bit. */
#pragma once

#include "kernels/similarity/cosine.h"

enum { KL_QUERY_GROUP = 32 };

typedef struct {
    int64_t count;
    const int64_t *starts; /* [count + 1] */
    const int32_t *terms;  /* rising within a row */
    const double *weights;
} kl_csr;

/* The strict lower triangle of the term matrix, as COO entries. The `index_coo` pass fills in the last three
 * members. */
typedef struct {
    int32_t terms, count;
    const kl_coo_entry *entries;         /* [count], by row and then column */
    int32_t *row_starts, *column_starts; /* [terms + 1] */
    int32_t *by_column;                  /* [count]: the entries' indices by column, in no order within one */
} kl_coo_matrix;

/* The collection's terms come first. Terms that only the queries have follow, and are the rows of `added`. */
typedef struct {
    kl_coo_matrix own, added;
} kl_term_matrix;

/* Finds each document's inverse norm: 1 over the root of its soft product with itself, or 0 if that is not
 * positive. */
typedef struct {
    kl_term_matrix matrix;
    kl_csr csr;
    int64_t first, count;
    double *inverse_norms; /* [all the documents] */
} kl_inverse_norms_pass;

typedef struct {
    kl_term_matrix matrix;
    kl_csr queries, documents;
    int64_t first_row, rows;                                    /* of the queries */
    const double *query_inverse_norms, *document_inverse_norms; /* NULL leaves the products raw */
    double *scores;                                             /* [rows][documents] */
    uint64_t *clipped;                                          /* the number of scores clipped, added to */
} kl_soft_cosine_pass;

/* A term's row of the lower triangle. */
KL_INLINE const kl_coo_entry *kl_lower_entries(const kl_term_matrix *matrix, int32_t term, int32_t *count)
{
    bool is_own = term < matrix->own.terms;
    const int32_t *starts = is_own ? matrix->own.row_starts : matrix->added.row_starts;
    *count = starts[term + 1] - starts[term];
    return (is_own ? matrix->own.entries : matrix->added.entries) + starts[term];
}

/* The dot product of a row of the term matrix with a document. Whichever list is behind catches up by binary
 * search. */
KL_INLINE double kl_sparse_dot(const kl_coo_entry *entries, int32_t entry_count, const int32_t *terms,
                               const double *weights, int32_t term_count)
{
    double sum = 0;
    for (int32_t entry = 0, term = 0; entry < entry_count && term < term_count;) {
        int32_t column = entries[entry].column, wanted = terms[term];
        if (column == wanted) sum = fma(entries[entry++].value, weights[term++], sum);
        if (column == wanted) continue;
        bool entries_lag = column < wanted;
        int32_t low = (entries_lag ? entry : term) + 1, high = entries_lag ? entry_count : term_count;
        while (low < high) {
            int32_t middle = low + (high - low) / 2;
            if (entries_lag ? entries[middle].column < wanted : terms[middle] < column) low = middle + 1;
            else high = middle;
        }
        if (entries_lag) entry = low;
        else term = low;
    }
    return sum;
}

/* What one term adds to a document's product with itself, given its row's dot product with the document. */
KL_INLINE double kl_self_product_term(double weight, double shared)
{
    return weight * fma(2.0, shared, weight);
}

KL_INLINE double kl_inverse_root(double product)
{
    return product > 0 ? 1 / sqrt(product) : 0;
}

/* Adds `weight` times a term's whole row and column to expanded[term * stride]. `workers` share the work, and
 * none touches another's element. */
KL_INLINE void kl_expand_term(const kl_term_matrix *matrix, int32_t term, double weight, double *expanded,
                              int64_t stride, int worker, int workers)
{
    int32_t count;
    const kl_coo_entry *below = kl_lower_entries(matrix, term, &count);
    for (int32_t i = worker; i < count && below[i].column < matrix->own.terms; i += workers)
        expanded[below[i].column * stride] = fma(below[i].value, weight, expanded[below[i].column * stride]);
    if (term >= matrix->own.terms) return;
    if (worker == 0) expanded[term * stride] += weight;
    for (int64_t i = (int64_t)matrix->own.column_starts[term] + worker;
         i < matrix->own.column_starts[term + 1]; i += workers) {
        kl_coo_entry above = matrix->own.entries[matrix->own.by_column[i]];
        expanded[above.row * stride] = fma(above.value, weight, expanded[above.row * stride]);
    }
}

/* Normalises and clips a raw product. The score is never NaN, so that scores can be ordered. */
KL_INLINE double kl_score_of(const kl_soft_cosine_pass *pass, double raw, int64_t query, int64_t document,
                             uint32_t *clipped)
{
    double score = raw;
    if (pass->query_inverse_norms)
        score =
            kl_rounded_score(raw * pass->query_inverse_norms[query] * pass->document_inverse_norms[document]);
    if (!(fabs(score) > 0)) return 0;
    if (!pass->query_inverse_norms) return score;
    *clipped += fabs(score) > 1;
    return kl_clipped(score);
}
