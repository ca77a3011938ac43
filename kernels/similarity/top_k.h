/* Each row's top k columns, updated as more scores come. */
#pragma once

#include "kernels/similarity/cosine.h"

/* A column and its score. With every bit set it is an empty place, which any match beats. */
typedef struct {
    double score;
    int64_t index;
} kl_match;

typedef struct {
    int64_t first_row, rows, top;
    const double *scores;        /* [rows][count], dense; or NULL, and then the scores are in `entries` */
    const kl_coo_entry *entries; /* [count], by row */
    int64_t count;
    int64_t row_offset, column_offset; /* the indices of the first row and column among all */
    bool skips_self;                   /* row r is column r + own, which it may not match */
    int64_t own;
    kl_match *best; /* [row][top], best first */
} kl_top_k_pass;

KL_INLINE bool kl_beats(kl_match a, kl_match b)
{
    return !(a.score <= b.score) || (a.score == b.score && a.index < b.index);
}

/* Puts a match in its place in a sorted list, whose last it beats and drops. */
KL_INLINE void kl_insert_match(kl_match *best, int64_t top, kl_match match)
{
    int64_t place = top - 1;
    for (; place > 0 && kl_beats(match, best[place - 1]); place--) best[place] = best[place - 1];
    best[place] = match;
}

/* Where a row's scores or entries start. The next row's start is their end. */
KL_INLINE int64_t kl_first_score(const kl_top_k_pass *pass, int64_t row)
{
    if (pass->scores) return (row - pass->first_row) * pass->count;
    int64_t low = 0;
    for (int64_t high = pass->count; low < high;) {
        int64_t middle = (low + high) / 2;
        if (pass->entries[middle].row < row) low = middle + 1;
        else high = middle;
    }
    return low;
}

/* Reads score `at` of a row whose scores start at `first`, and returns whether it beats `last`, the row's
 * k-th best. */
KL_INLINE bool kl_enters_top_k(const kl_top_k_pass *pass, int64_t row, int64_t first, int64_t at,
                               kl_match last, kl_match *match)
{
    match->score = pass->scores ? pass->scores[at] : pass->entries[at].value;
    match->index = pass->column_offset + (pass->scores ? at - first : pass->entries[at].column);
    return kl_beats(*match, last) &&
           !(pass->skips_self && match->index == pass->row_offset + row + pass->own);
}
