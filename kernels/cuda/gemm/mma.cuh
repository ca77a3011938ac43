/* Float32 dot products on float16 tensor cores: each operand is split into a high and a low half, and three
 * of the four products are kept.
 *
 * A step multiplies 16 rows by 8 centroids over 16 columns. Lane l holds columns 4(l%4)..4(l%4)+3 of rows
 * l/4 and l/4 + 8 and of centroid l/4, and receives those rows' products with centroids 2(l%4) and 2(l%4)+1.
 * That is not the order in which the instruction numbers columns, but it is the same for both operands. */
#pragma once

#include <cuda_fp16.h>

#include "kernels/cuda/runtime.cuh"

namespace kl {

constexpr int MMA_K = 16, MMA_N = 8;

/* Relative to |x| |c|, in units of 2^-24: 5 for rounding and splitting each operand, 4 for the product left
 * out, and 33 for the tensor core's own sums, which truncate 17 terms to at least 24 bits of the largest. */
constexpr int MMA_ERROR = 47;

/* One lane's four columns of one row or centroid. */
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

/* One half of two rows, in the order of the registers that the instruction takes. */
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
