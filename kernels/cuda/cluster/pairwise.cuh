/* What the two all-pairs kernels share: pairwise.cu on CUDA cores, and pairwise_gemm.cu on tensor cores. */
#pragma once

#include "kernels/cuda/runtime.cuh"

namespace kl {

/* The pass for Euclidean distances of float32 rows. */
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
