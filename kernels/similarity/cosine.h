/* Cosines between rows, by a filter and a recheck.
 *
 * The low-precision filter multiplies unit rows in 16 bits, a tile at a time, and finds each pair
 * that could reach its row's threshold. Only those candidates get the canonical float64 cosine, which
 * decides. */
#pragma once

#include <math.h>

#include "kernels/dtype.h"

enum {
    KL_PARTIALS = 16, /* column j adds to partial accumulator j % 16, and those are then summed pairwise */
    KL_WORD_COLUMNS = 32, /* in a word of the filter's bitmap */
    KL_PACKED_ROWS = 256, /* packed rows come in multiples of this */
    KL_PACKED_STEPS = 5   /* their columns come in equal tiles, of up to so many steps of KL_PARTIALS */
};

typedef struct {
    double scale;  /* a power of two, by which the row is multiplied so that its squares fit */
    double length; /* of the scaled row; NaN or infinite if an element is */
} kl_length;

/* Rows of a float32 or float64 matrix. The `pack_unit_rows` pass fills in `lengths` and `packed`. */
typedef struct {
    const void *data;
    kl_dtype dtype;
    int64_t count, columns;
    const int32_t *picks; /* [count]: which rows; NULL takes the first `count` */
    kl_length *lengths;   /* [count] */
    void *packed;         /* 16-bit unit rows in the back end's own layout, or NULL */
} kl_pair_operand;

typedef struct {
    int32_t first, end;
} kl_column_span;

/* A rectangle of pairs: rows of `a` against rows of `b`, which are the columns. Both have the same type. */
typedef struct {
    kl_pair_operand a, b;
    int64_t first_row, rows;
    int64_t first_column, columns; /* first_column is a multiple of KL_WORD_COLUMNS */
    bool below_diagonal;           /* only pairs whose column is less than their row */

    /* [row]: columns that a row is not paired with, in rising order of both ends; or NULL */
    const kl_column_span *excluded;
} kl_pair_range;

/* Candidates as kl_pair_key gives them, in any order. If more are found than it holds, it is of no use. */
typedef struct {
    uint64_t *pairs;
    int64_t capacity;
    uint64_t *found; /* added to */
} kl_candidate_list;

/* A device gives its candidates as a list if it has `lists_candidates`, and else as a bitmap. */
typedef struct {
    kl_pair_range range;
    const double *thresholds; /* row r's is at r * threshold_stride; NaN lets every pair pass */
    int64_t threshold_stride;
    uint32_t *bitmap; /* [rows][kl_bitmap_words], a bit a pair; zeroed */
    int32_t *counts;  /* [rows]: the bits set in each; zeroed */
    kl_candidate_list list;
} kl_cosine_filter_pass;

typedef struct {
    int32_t row, column;
    double value;
} kl_coo_entry;

/* The rows that a range's operands were lifted from (see distance.h). */
typedef struct {
    kl_pair_operand a, b;
    double scale; /* a power of two, by which float64 rows are multiplied so that their squares fit */

    /* [row] and [column]: squared core distances, below which no pair's falls; or NULL */
    const double *a_cores, *b_cores;
} kl_distance_operands;

/* How a pair of words is weighed. */
typedef struct {
    double threshold, exponent;
    bool squared; /* divide by the squared lengths */
} kl_term_weighting;

typedef struct {
    kl_pair_range range;
    const uint32_t *bitmap;
    const int32_t *offsets; /* [rows]: the exclusive prefix sum of the filter's counts */
    uint64_t *pairs;        /* in place of those two: the filter's list, which is overwritten */
    int32_t count;          /* of the candidates */

    /* With `terms`, an entry joins those two terms, has the rule's weight, and is dropped if the rule gives
     * it none. Without, it has the two rows' score. */
    const int32_t *terms;
    kl_term_weighting rule;

    /* If these have data, a pair's score is minus their squared distance, and not a cosine. */
    kl_distance_operands originals;
    const int32_t *column_ids; /* [column]: what an entry with a score calls its column; or NULL */

    kl_coo_entry *entries; /* [count], by row and then column */
    int32_t *kept;         /* with `terms`, receives how many entries are left */
} kl_recheck_pass;

/* Scales a vector to length 1, so that its multiples come out alike. Returns false, and leaves it, if it is
 * zero or not finite. */
KL_INLINE bool kl_make_unit(double *vector, int64_t length)
{
    double largest = 0, sum = 0;
    for (int64_t j = 0; j < length; j++) largest = KL_MAX(fabs(vector[j]), largest);
    for (int64_t j = 0; j < length; j++) sum += vector[j] / largest * (vector[j] / largest);
    if (!(sum >= 1)) return false;
    for (int64_t j = 0; j < length; j++) vector[j] = vector[j] / largest / sqrt(sum);
    return true;
}

/* Scales each row to length 1, in place. */
typedef struct {
    double *data;
    int64_t rows, columns, first_row;
    uint64_t *first_zero; /* lowered to the number of any row that is all zero */
} kl_normalise_pass;

/* Returns false if the row is all zero. */
KL_INLINE bool kl_normalise_row(const kl_normalise_pass *pass, int64_t row)
{
    double *values = pass->data + row * pass->columns;
    bool is_other = kl_make_unit(values, pass->columns);
    for (int64_t j = 0; !is_other && j < pass->columns; j++) is_other = values[j] != 0;
    return is_other;
}

KL_INLINE int64_t kl_packed_columns(int64_t columns)
{
    const int64_t steps = KL_MAX(1, kl_divide_up(columns, KL_PARTIALS));
    return kl_round_up(steps, kl_divide_up(steps, KL_PACKED_STEPS)) * KL_PARTIALS;
}

KL_INLINE int64_t kl_packed_bytes(int64_t rows, int64_t columns)
{
    return kl_round_up(rows, KL_PACKED_ROWS) * kl_packed_columns(columns) * 2;
}

/* A pair's number within its range. They rise by row, and then by column. */
KL_INLINE uint64_t kl_pair_key(const kl_pair_range *range, int64_t row, int64_t column)
{
    return (uint64_t)((row - range->first_row) * range->columns + column - range->first_column);
}

KL_INLINE int64_t kl_bitmap_words(int64_t columns)
{
    return kl_divide_up(columns, KL_WORD_COLUMNS);
}

KL_INLINE uint32_t kl_low_bits(int64_t count)
{
    return count >= 32 ? UINT32_MAX : count <= 0 ? 0 : (UINT32_C(1) << count) - 1;
}

/* A mask of the 32 columns from `column` on that lie in the range, for one of its rows. */
KL_INLINE uint32_t kl_range_mask(const kl_pair_range *range, int64_t row, int64_t column)
{
    const int64_t end = range->first_column + range->columns;
    const uint32_t mask = kl_low_bits((range->below_diagonal ? KL_MIN(end, row) : end) - column);
    if (!range->excluded) return mask;
    const kl_column_span span = range->excluded[row];
    return mask & (kl_low_bits(span.first - column) | ~kl_low_bits(span.end - column));
}

/* The columns that every row of the range from `first` to before `end` excludes. There must be such a row. */
KL_INLINE kl_column_span kl_excluded_by_all(const kl_pair_range *range, int64_t first, int64_t end)
{
    kl_column_span span = {0, 0};
    if (!range->excluded) return span;
    span.first = range->excluded[KL_MIN(end, range->first_row + range->rows) - 1].first;
    span.end = range->excluded[KL_MAX(first, range->first_row)].end;
    return span;
}

KL_INLINE double kl_threshold_of(const kl_cosine_filter_pass *pass, int64_t row)
{
    if (row < pass->range.first_row || row >= pass->range.first_row + pass->range.rows) return 2;
    return fmin(fmax(pass->thresholds[row * pass->threshold_stride], -2.0), 2.0);
}

KL_INLINE const void *kl_operand_row(const kl_pair_operand *of, int64_t row)
{
    return (const char *)of->data +
           (of->picks ? of->picks[row] : row) * of->columns * kl_dtype_size(of->dtype);
}

/* The power of two that keeps a float64 row's squares finite, given its largest magnitude. A float32 row
 * needs none. */
KL_INLINE double kl_scale_for(double largest)
{
    uint64_t exponent = kl_bits_of(largest) >> 52;
    return kl_from_bits((2046 - KL_MIN(exponent, 2045)) << 52);
}

KL_INLINE double kl_scaled(kl_dtype dtype, const void *row, int64_t column, double scale)
{
    return dtype == KL_FLOAT32 ? (double)((const float *)row)[column] : ((const double *)row)[column] * scale;
}

/* Scores keep twelve decimals, so that those which are equal on paper tie, and a row scores 1 with itself. */
#define KL_SCORE_STEPS 1e12

KL_INLINE double kl_rounded_score(double score)
{
    return rint(score * KL_SCORE_STEPS) / KL_SCORE_STEPS;
}

KL_INLINE double kl_clipped(double score)
{
    return score > 1 ? 1 : score < -1 ? -1 : score;
}

KL_INLINE double kl_cosine(double dot, kl_length a, kl_length b)
{
    return a.length > 0 && b.length > 0 ? kl_clipped(dot / (a.length * b.length)) : 0;
}

/* A reproducible pow, since libraries differ in its last bit. It squares for the exponent's integer bits, and
 * takes square roots for the fraction's. */
KL_INLINE double kl_power(double base, double exponent)
{
    double power = 1, square = base, rest = exponent - floor(exponent);
    for (uint64_t whole = (uint64_t)exponent; whole > 0; whole /= 2, square *= square)
        if (whole % 2) power *= square;
    for (int bit = 0; bit < 60 && rest > 0; bit++) {
        base = sqrt(base);
        rest *= 2;
        if (rest >= 1) power *= base;
        rest -= floor(rest);
    }
    return power;
}

KL_INLINE kl_coo_entry kl_scored_pair(const kl_recheck_pass *pass, kl_coo_entry pair, double score)
{
    pair.value = score;
    if (pass->column_ids) pair.column = pass->column_ids[pair.column];
    return pair;
}

/* Turns a candidate pair and its dot product into an entry. One that is to be dropped gets the row -1. */
KL_INLINE kl_coo_entry kl_rechecked(const kl_recheck_pass *pass, kl_coo_entry pair, double dot)
{
    kl_length a = pass->range.a.lengths[pair.row], b = pass->range.b.lengths[pair.column];
    double cosine = kl_cosine(dot, a, b);
    if (!pass->terms) return kl_scored_pair(pass, pair, kl_rounded_score(cosine));
    if (pass->rule.squared) cosine /= a.length / a.scale * (b.length / b.scale);
    bool passes = a.length > 0 && b.length > 0 && cosine > pass->rule.threshold;
    kl_coo_entry entry = {passes ? pass->terms[pair.row] : -1, pass->terms[pair.column],
                          passes ? kl_power(cosine, pass->rule.exponent) : 0};
    return entry;
}
