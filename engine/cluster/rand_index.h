/* The adjusted Rand index (Hubert and Arabie, 1985). */
#pragma once

#include <stdint.h>

static inline long double kl_pairs_among(int64_t count)
{
    return (long double)count * (long double)(count - 1) / 2;
}

/* Takes how many pairs of `rows` rows share a label in the first labelling, in the second, and in both. */
static inline double kl_adjusted_rand(long double first, long double second, long double both, int64_t rows)
{
    const long double expected = rows > 1 ? first * second / kl_pairs_among(rows) : 0,
                      most = (first + second) / 2;
    return both == most ? 1 : (double)((both - expected) / (most - expected));
}
