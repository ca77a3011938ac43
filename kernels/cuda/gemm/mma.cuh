/* Float32-accurate products on float16 tensor cores (Ootomo and Yokota, 2022). Each operand is split into a
 * high and a low float16 half, and three of the four products are kept.
 *
 * One MMA is m16n8k16. Lane l holds columns 4(l%4)..4(l%4)+3 of A's rows l/4 and l/4 + 8 and of B's row l/4,
 * and receives those A rows' products with B's rows 2(l%4) and 2(l%4)+1. PTX numbers the columns in another
 * order, which does not matter since both operands use the same. */
#pragma once

#include <cuda_fp16.h>

#include "kernels/cuda/runtime.cuh"

namespace kl {

constexpr int MMA_K = 16, MMA_N = 8;

/* One split MMA's error, relative to |a| |b|, in units of 2^-24: 5 for rounding and splitting each operand, 4
 * for the product left out, and 33 for the tensor core's accumulation, which truncates 17 terms to at least
 * 24 bits of the largest. */
constexpr int ACCUMULATION_ERROR = 33, MMA_ERROR = 14 + ACCUMULATION_ERROR;

/* Four columns of one row, as high and low float16 halves. */
struct alignas(16) SplitValues {
    uint32_t high[2], low[2];
};

__device__ inline uint32_t bits_of(__half2 pair)
{
    uint32_t bits;
    memcpy(&bits, &pair, sizeof bits);
    return bits;
}

__device__ inline SplitValues split(const float (&values)[4])
{
    SplitValues halves;
#pragma unroll
    for (int pair = 0; pair < 2; pair++) {
        __half2 high = __floats2half2_rn(values[2 * pair], values[2 * pair + 1]);
        halves.high[pair] = bits_of(high);
        halves.low[pair] = bits_of(__floats2half2_rn(values[2 * pair] - __low2float(high),
                                                     values[2 * pair + 1] - __high2float(high)));
    }
    return halves;
}

/* Adds the squares of the two float16 in `bits` to `sum`. */
__device__ inline float add_squares(float sum, uint32_t bits)
{
    __half2_raw pair;
    memcpy(&pair, &bits, sizeof bits);
    const float2 values = __half22float2(pair);
    return fmaf(values.x, values.x, fmaf(values.y, values.y, sum));
}

/* A lane's part of a 16x16 A operand, in the register order of the MMA. */
struct alignas(16) AFragment {
    uint32_t at[4];
};

struct SplitAFragment {
    AFragment high, low;
};

__device__ inline AFragment a_fragment(const uint32_t (&upper)[2], const uint32_t (&lower)[2])
{
    return {{upper[0], lower[0], upper[1], lower[1]}};
}

__device__ inline SplitAFragment split_a_fragment(const SplitValues &upper, const SplitValues &lower)
{
    return {a_fragment(upper.high, lower.high), a_fragment(upper.low, lower.low)};
}

__device__ inline void mma(float (&sums)[4], const AFragment &a, const uint32_t (&b)[2])
{
#if __CUDA_ARCH__ >= 800
    asm("mma.sync.aligned.m16n8k16.row.col.f32.f16.f16.f32 {%0,%1,%2,%3}, {%4,%5,%6,%7}, {%8,%9}, "
        "{%0,%1,%2,%3};"
        : "+f"(sums[0]), "+f"(sums[1]), "+f"(sums[2]), "+f"(sums[3])
        : "r"(a.at[0]), "r"(a.at[1]), "r"(a.at[2]), "r"(a.at[3]), "r"(b[0]), "r"(b[1]));
#else
#pragma unroll
    for (int half = 0; half < 2; half++)
        asm("mma.sync.aligned.m16n8k8.row.col.f32.f16.f16.f32 {%0,%1,%2,%3}, {%4,%5}, {%6}, {%0,%1,%2,%3};"
            : "+f"(sums[0]), "+f"(sums[1]), "+f"(sums[2]), "+f"(sums[3])
            : "r"(a.at[2 * half]), "r"(a.at[2 * half + 1]), "r"(b[half]));
#endif
}

} // namespace kl
