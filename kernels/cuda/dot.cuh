/* The canonical dot product of kernels/similarity/cosine.h, and the squared distance of distance.h: half a
 * warp to a pair of rows, and a lane to each partial accumulator. */
#pragma once

#include "kernels/cuda/runtime.cuh"

namespace kl {

constexpr int DOT_THREADS = 256;

__device__ inline int partial()
{
    return int(threadIdx.x) % KL_PARTIALS;
}

/* A butterfly all-reduce across the 16 lanes of one dot product. */
template <typename Join>
__device__ double across_partials(double value, Join join)
{
    unsigned own_half = 0xffffU << (lane() - partial());
    for (int half = KL_PARTIALS / 2; half > 0; half /= 2)
        value = join(value, __shfl_xor_sync(own_half, value, half));
    return value;
}

__device__ inline double sum_partials(double own)
{
    return across_partials(own, [](double x, double y) { return x + y; });
}

template <kl_dtype DTYPE>
__device__ double canonical_dot(const void *a, double a_scale, const void *b, double b_scale, int64_t columns)
{
    double sum = 0;
#pragma unroll 4
    for (int j = partial(); j < int(columns); j += KL_PARTIALS)
        sum = fma(kl_scaled(DTYPE, a, j, a_scale), kl_scaled(DTYPE, b, j, b_scale), sum);
    return sum_partials(sum);
}

template <kl_dtype DTYPE>
__device__ double canonical_square(const void *a, const void *b, double scale, int64_t columns)
{
    double sum = 0;
#pragma unroll 4
    for (int j = partial(); j < int(columns); j += KL_PARTIALS)
        sum = kl_add_squared_gap(sum, DTYPE, a, b, j, scale);
    return sum_partials(sum);
}

inline int64_t dot_blocks(int64_t pairs)
{
    return kl_divide_up(pairs, DOT_THREADS / KL_PARTIALS);
}

} // namespace kl
