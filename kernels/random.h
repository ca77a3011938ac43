/* Random numbers as pure functions of a stream and an index, so that no result depends on which thread,
 * block or device drew them. */
#pragma once

#include <math.h>

#include "kernels/dtype.h"

/* SplitMix64's finaliser (Steele, Lea and Flood, 2014). */
KL_INLINE uint64_t kl_mix(uint64_t z)
{
    z = (z ^ (z >> 30)) * UINT64_C(0xbf58476d1ce4e5b9);
    z = (z ^ (z >> 27)) * UINT64_C(0x94d049bb133111eb);
    return z ^ (z >> 31);
}

KL_INLINE uint64_t kl_random(uint64_t stream, uint64_t index)
{
    return kl_mix(stream + (index + 1) * UINT64_C(0x9e3779b97f4a7c15));
}

/* The stream for one use of a seed. Streams can be divided again in the same way. */
KL_INLINE uint64_t kl_stream(uint64_t seed, uint64_t use)
{
    return kl_random(kl_mix(seed), use);
}

/* Uniform in (0, 1), ends excluded. */
KL_INLINE double kl_uniform(uint64_t bits)
{
    return ((double)(int64_t)(bits >> 12) + 0.5) * 0x1p-52;
}

/* Uniform in 0..limit-1. */
KL_INLINE uint64_t kl_below(uint64_t bits, uint64_t limit)
{
    return (uint64_t)(((__uint128_t)bits * limit) >> 64);
}

/* The natural logarithm of a positive normal number, to 1e-13. Libraries differ in log's last bit; this
 * uses only operations that IEEE 754 rounds one way. */
KL_INLINE double kl_log(double x)
{
    uint64_t bits = kl_bits_of(x);
    int64_t exponent = (int64_t)(bits - kl_bits_of(0.70710678118654752)) >> 52;
    double mantissa = kl_from_bits(bits - ((uint64_t)exponent << 52));
    double z = (mantissa - 1) / (mantissa + 1);
    double series = 0;
    for (int odd = 15; odd >= 1; odd -= 2) series = fma(series, z * z, 2.0 / odd);
    return fma((double)exponent, 0.69314718055994531, series * z);
}
