/* The float64 products behind PCA. Each sum is a chain of fma in one fixed order, or is made of integers, so
 * every device gives the same bits. */
#pragma once

#include "kernels/data/scale.h"

/* A Gram matrix is summed in bands of so many rows, counted from the array's first. Within a band an entry is
 * one chain of fma, in the rows' order. The bands' sums are then added as integers, in any order. */
enum { KL_GRAM_BAND = 512 };
#define KL_GRAM_GAIN 0x1p62

KL_INLINE int64_t kl_gram_integer(double band_sum)
{
    return (int64_t)rint(band_sum * KL_GRAM_GAIN);
}

/* A missing entry adds nothing to a product. */
KL_INLINE double kl_centred_or_zero(double x, kl_column_scale by)
{
    const double t = kl_centred(x, by);
    return t == t ? t : 0;
}

/* Adds the products of a block's centred columns to `sums`. The block starts at a band's first row. */
typedef struct {
    const kl_column_scale *scales; /* under which no column's squares sum to more than 1 */
    int64_t *sums;                 /* [columns][columns], on and above the diagonal */
} kl_gram_pass;

/* Makes a whole symmetric matrix from those sums, with row and column j each multiplied by `weights[j]`. */
typedef struct {
    const int64_t *sums;
    const double *weights;
    int64_t size;
    double *matrix;
} kl_covariance_pass;

KL_INLINE double kl_covariance_entry(const kl_covariance_pass *pass, int64_t a, int64_t b)
{
    return (double)pass->sums[KL_MIN(a, b) * pass->size + KL_MAX(a, b)] *
           (pass->weights[a] * pass->weights[b]);
}

/* How a product takes its rows. Dense rows are centred by `scales`, unless that is NULL. Sparse ones must
 * stay sparse, so they are only multiplied by `unit`, and `offsets`, the products of the mean row, are taken
 * off afterwards. */
typedef struct {
    const kl_column_scale *scales;
    double unit;
    const double *offsets;
} kl_centring;

/* Multiplies rows by a matrix, in the order of their columns, and divides by the centring's unit. */
typedef struct {
    kl_centring centring;
    const double *matrix; /* [the rows' columns][width] */
    int64_t width;
    double *to; /* [rows][width] */
} kl_multiply_pass;

/* Adds X'Xv to `sums` in one read of the rows X. Each term is multiplied by `gain` and cut to an integer, so
 * the order of the rows does not matter. */
typedef struct {
    kl_centring centring;
    const double *vector;
    double gain;
    int64_t *sums;
} kl_normal_pass;

/* Makes vector `count` of a basis orthogonal to those before it, and of length 1, by classical Gram-Schmidt
 * done twice. The first time leaves out the vectors before `first_near`. */
typedef struct {
    double *basis; /* [count + 1][size] */
    int64_t size, count, first_near;
    double *scratch; /* [count + 2] */
    double
        *coefficients; /* receives its component along vector count - 1, and then the length that was left */
} kl_orthonormalise_pass;

/* The length that is left, given its square and that of what the second time took off. If that took off most
 * of it, the vector lay in the others' span and only rounding is left: Kahan's "twice is enough". */
KL_INLINE double kl_length_left(double square, double removed_square)
{
    return square > removed_square ? sqrt(square) : 0;
}
