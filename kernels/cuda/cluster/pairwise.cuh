/* What the two kernels over all pairs share. */
#pragma once

#include "kernels/cuda/runtime.cuh"

namespace kl {

/* For Euclidean distances of float32 rows. */
void pairwise_gemm(kl_device *device, kl_block block, const kl_pairwise_pass *pass);

__device__ inline float root(float square)
{
    float result;
    asm("sqrt.approx.ftz.f32 %0, %1;" : "=f"(result) : "f"(square));
    return result;
}

__device__ inline double root(double square)
{
    return sqrt(square);
}

} // namespace kl
