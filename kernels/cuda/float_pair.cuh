/* A number as the sum of two floats (Dekker, 1971): 48 bits at float32's rate. Most cards do float64 at a
 * 32nd or a 64th of that. */
#pragma once

#include "kernels/cuda/runtime.cuh"

namespace kl {

struct alignas(8) FloatPair {
    float high, low;

    static __device__ FloatPair of(double value)
    {
        const float high = float(value);
        return {high, float(value - double(high))};
    }
};

/* A difference is rounded to one float. It errs by 2^-23 of itself, and 2^-47 of its operands. */
__device__ inline float operator-(FloatPair a, FloatPair b)
{
    return (a.high - b.high) + (a.low - b.low);
}

__device__ inline float operator-(FloatPair a, float b)
{
    return (a.high - b) + a.low;
}

/* The type of a difference between two T. */
template <typename T>
using Difference = decltype(T{} - T{});

__device__ inline float load(const float *from)
{
    return __ldg(from);
}

__device__ inline FloatPair load(const FloatPair *from)
{
    const float2 both = __ldg(reinterpret_cast<const float2 *>(from));
    return {both.x, both.y};
}

/* Neighbouring values, which one instruction can load. */
template <typename T, int COUNT>
struct alignas(sizeof(T) * COUNT < 16 ? sizeof(T) * COUNT : 16) Values {
    T at[COUNT];
};

} // namespace kl
