/* The passes that scale columns, and that reduce or scale rows. */
#pragma once

#include "kernels/data/moments.h"
#include "kernels/double_double.h"

/* Writes a float32 or float64. Every NaN gets the same bits, which processors would not give it. */
KL_INLINE void kl_store_real(void *to, kl_dtype dtype, int64_t index, double value)
{
    if (dtype == KL_FLOAT32) ((float *)to)[index] = value == value ? (float)value : NAN;
    else ((double *)to)[index] = value == value ? value : kl_from_bits(UINT64_C(0x7ff8) << 48);
}

/* The number high + low, and about its reciprocal. */
typedef struct {
    double high, low, inverse;
} kl_divisor;

/* Centres x and divides it, in double-double, so that the result is almost always the nearest float64. */
KL_INLINE double kl_standardised(double x, kl_column_scale by, kl_divisor divisor)
{
    const kl_double_double t = kl_two_sum(x * by.unit, -by.origin);
    const double quotient = t.high * divisor.inverse,
                 remainder =
                     fma(-quotient, divisor.low, fma(-quotient, divisor.high, t.high) + (t.low - by.rest));
    return fma(remainder, divisor.inverse, quotient);
}

/* Writes each element, centred and then divided by its column's divisor. */
typedef struct {
    const kl_column_scale *scales;
    const kl_divisor *divisors;
    void *to;
    kl_dtype dtype;
} kl_scale_pass;

typedef enum { KL_ROW_SUM, KL_ROW_NORM } kl_row_statistic;

typedef enum {
    KL_WRITE_STATISTIC, /* one number a row, which is missing if any entry is */
    KL_WRITE_QUOTIENTS, /* each entry over the statistic of those that are not missing */
    KL_WRITE_COMPLETE   /* each entry as it is, or missing if any in its row is */
} kl_row_output;

typedef struct {
    kl_row_statistic statistic;
    kl_row_output output;
    void *to;
    kl_dtype dtype;
} kl_row_pass;

/* The power of two that brings a row's largest magnitude near 1, so that no square or sum overflows. */
KL_INLINE double kl_row_unit(double largest)
{
    const uint64_t exponent = kl_bits_of(largest) >> 52;
    return kl_from_bits((2046 - KL_MIN(exponent, 2045)) << 52);
}

/* Adds an entry, already multiplied by its row's unit, to a partial sum. */
KL_INLINE double kl_add_row_term(const kl_row_pass *pass, double sum, double t)
{
    t = t == t || pass->output != KL_WRITE_QUOTIENTS ? t : 0;
    return fma(t, pass->statistic == KL_ROW_NORM ? t : 1, sum);
}

KL_INLINE double kl_row_total(const kl_row_pass *pass, double sum)
{
    return pass->statistic == KL_ROW_NORM ? sqrt(sum) : sum;
}

/* What is written for entry x. A zero stays zero, and any other entry over a total of zero is missing. */
KL_INLINE double kl_row_entry(const kl_row_pass *pass, double x, double unit, double total)
{
    if (pass->output == KL_WRITE_COMPLETE) return total == total ? x : total;
    return x == 0 ? 0 : total == 0 ? (double)NAN : x * unit / total;
}
