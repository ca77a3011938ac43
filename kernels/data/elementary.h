/* Logarithms, exp and powers with the same bits on every device, which the C and CUDA libraries do not give.
 * They use only operations that IEEE 754 rounds one way, and no branch, so that loops over them vectorise.
 * Each is within one unit in the last place, and is exact where the true result is a float64. */
#pragma once

#include "kernels/double_double.h"

#if defined(__CUDA_ARCH__)
#define KL_UNROLLED _Pragma("unroll")
#elif defined(__CUDACC__)
#define KL_UNROLLED
#else
#define KL_UNROLLED _Pragma("GCC unroll 16")
#endif

/* The high part of log 2 has 42 bits, so that its product with any exponent is exact. */
#define KL_LOG_2_HIGH 0x1.62e42fefa38p-1
#define KL_LOG_2_LOW 0x1.ef35793c7673p-45

/* 2 to a whole power, from -1022 to 1023. */
KL_INLINE double kl_power_of_two(double exponent)
{
    return kl_from_bits((kl_bits_of(exponent + 0x1.8p52) + 1023) << 52);
}

/* log(1 + f), for 1 + f between the square roots of 1/2 and 2. It is 2 atanh(s), where s = f / (2 + f), by
 * Taylor's series. The first term is taken in double-double, and with `is_precise` the second too. */
KL_INLINE kl_double_double kl_log_near_one(kl_double_double f, bool is_precise)
{
    const double divisor = 2 + f.high, divisor_low = (2 - divisor) + f.high + f.low, inverse = 1 / divisor;
    const double s = f.high * inverse,
                 s_low = (fma(-s, divisor, f.high) + fma(-s, divisor_low, f.low)) * inverse;
    const double square = s * s, cube = square * s, two_thirds = 2.0 / 3;
    double series = 0;
    KL_UNROLLED for (int odd = is_precise ? 25 : 21; odd >= 5; odd -= 2) series =
        fma(series, square, 2.0 / odd);
    kl_double_double sum = {2 * s, 2 * s_low * fma(square, square, 1 + square)};
    if (!is_precise) {
        sum.low = fma(cube, fma(square, series, two_thirds), sum.low);
        return sum;
    }
    const double cube_low = fma(fma(s, s, -square), s, fma(square, s, -cube)), term = cube * two_thirds;
    sum.low += fma(cube, two_thirds, -term) + fma(cube, 0x1p-53 / 3, cube_low * two_thirds);
    sum.low = fma(cube * square, series, sum.low);
    return kl_dd_add(sum, term);
}

/* log(x + low), for a positive and finite x, and a `low` that is below its last place. */
KL_INLINE kl_double_double kl_long_log(double x, double low, bool is_precise)
{
    const bool is_subnormal = x < 0x1p-1022;
    const uint64_t bits = kl_bits_of(is_subnormal ? x * 0x1p54 : x),
                   biased = (bits + kl_bits_of(1) - kl_bits_of(0.70710678118654752)) >> 52;
    const double mantissa = kl_from_bits(bits - ((biased - 1023) << 52)),
                 exponent =
                     kl_from_bits(kl_bits_of(0x1p52) | biased) - (0x1p52 + 1023) - (is_subnormal ? 54 : 0);
    const double f = mantissa - 1, f_low = fabs(exponent) < 1000 ? low * kl_power_of_two(-exponent) : 0;
    const kl_double_double reduced = {f + f_low, (f - (f + f_low)) + f_low};
    kl_double_double sum = kl_dd_add(kl_log_near_one(reduced, is_precise), exponent * KL_LOG_2_HIGH);
    sum.low = fma(exponent, KL_LOG_2_LOW, sum.low);
    return sum;
}

/* Returns `usual`, or the logarithm of an x that is not positive and finite. */
KL_INLINE double kl_log_or_limit(double x, double usual)
{
    const double limit = x == 0 ? -KL_INFINITY : x < 0 ? KL_NAN : x;
    return ((x > 0) & (x < KL_INFINITY)) ? usual : limit;
}

/* The natural logarithm, times the number factor + factor_low. */
KL_INLINE double kl_scaled_log(double x, double factor, double factor_low)
{
    const kl_double_double log = kl_long_log(x, 0, false);
    return kl_log_or_limit(x, fma(log.high, factor, fma(log.low, factor, log.high * factor_low)));
}

KL_INLINE double kl_log2(double x)
{
    return kl_scaled_log(x, 1.4426950408889634, 2.0355273740931033e-17);
}

KL_INLINE double kl_log10(double x)
{
    return kl_scaled_log(x, 0.4342944819032518, 1.098319650216765e-17);
}

KL_INLINE double kl_log1p(double x)
{
    const kl_double_double argument = kl_two_sum(1, x), log = kl_long_log(argument.high, argument.low, false);
    return fabs(x) < 0x1p-54 ? x : kl_log_or_limit(argument.high, log.high + log.low);
}

/* exp(x + low), as 2^k exp(r) with r within half of log 2, by Taylor's series. */
KL_INLINE double kl_exp(double x, double low)
{
    low = fabs(x) < 750 ? low : 0;
    x = x < -750 ? -750 : x > 750 ? 750 : x;
    const double shifter = 0x1.8p52, k = fma(x, 1.4426950408889634, shifter) - shifter,
                 half = (k / 2 + shifter) - shifter;
    const kl_double_double r = kl_two_sum(fma(-k, KL_LOG_2_HIGH, x), fma(-k, KL_LOG_2_LOW, low)),
                           linear = kl_two_sum(1, r.high);
    double series = 0, factorial = 87178291200;
    KL_UNROLLED for (int n = 14; n >= 2; n--)
    {
        series = fma(series, r.high, 1 / factorial);
        factorial /= n;
    }
    const double rest = fma(r.high * r.high, series, fma(r.low, linear.high, linear.low));
    return (linear.high + rest) * kl_power_of_two(half) * kl_power_of_two(k - half);
}

/* As C's pow, but a NaN always gives NaN. */
KL_INLINE double kl_pow(double x, double y)
{
    const double size = fabs(x);
    kl_double_double log = kl_long_log(size, 0, true);
    log = kl_two_sum(log.high, log.low);
    const double product = y * kl_log_or_limit(size, log.high),
                 usual = kl_exp(product, fma(y, log.low, fma(y, log.high, -product))),
                 power = ((y == 0) | (size == 1)) ? 1 : usual;
    const bool is_whole = rint(y) == y, is_odd = is_whole & (rint(y / 2) != y / 2),
               is_undefined = (x != x) | (y != y) | ((x < 0) & (size < KL_INFINITY) & !is_whole);
    return is_undefined ? KL_NAN : is_odd ? copysign(power, x) : power;
}
