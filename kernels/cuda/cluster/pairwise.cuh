/* What the two all-pairs kernels share: pairwise.cu on CUDA cores, and pairwise_gemm.cu on tensor cores. Both
 * take float64 rows as pairs of floats, unless the data's range needs more bits than those have. */
#pragma once

#include "kernels/cuda/float_pair.cuh"

namespace kl {

/* The pass for Euclidean distances. T is float or FloatPair. */
template <typename T>
void pairwise_gemm(kl_device *device, kl_block block, const kl_pairwise_pass &pass);

constexpr double ROOT_ERROR = 0x1p-23; /* relative */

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

/* The pass's sums, in fixed-point limbs (see kernels/limbs.h), so that the order of the atomics does not
 * matter. They lie as [limb][centroid][query]. */
template <typename Real>
struct DistanceSums {
    int64_t *words;
    int64_t queries, stride;
    Real unit, radix;
    int limbs;

    __host__ __device__ DistanceSums(const kl_pairwise_pass &pass, int64_t queries)
        : words(reinterpret_cast<int64_t *>(pass.sums)), queries(queries),
          stride(queries * pass.sets.centroids), unit(Real(pass.limbs.unit)), radix(Real(pass.limbs.radix)),
          limbs(pass.limbs.count)
    {
    }

    __device__ int64_t *at(int32_t centroid, int64_t query) const
    {
        return words + centroid * queries + query;
    }

    /* A limb takes the nearest integer to its `rest`. The first limb's is the distances times `unit`. */
    __device__ void add_to_limb(int64_t *sum, int limb, Real rest) const
    {
        atomicAdd(atomic(sum + limb * stride), static_cast<unsigned long long>(llrint(rest)));
    }

    __device__ Real next_rest(Real rest) const { return (rest - rint(rest)) * radix; }

    __device__ void add(int64_t *sum, Real distances) const
    {
        Real rest = distances * unit;
#pragma unroll 1
        for (int limb = 0; rest != 0 && limb < limbs; limb++, rest = next_rest(rest))
            add_to_limb(sum, limb, rest);
    }

    /* In units of the first limb. */
    __device__ double value(const int64_t *sum) const
    {
        double total = 0;
        for (int limb = limbs - 1; limb >= 0; limb--)
            total = (limb + 1 < limbs ? total / radix : 0) + double(sum[limb * stride]);
        return total;
    }
};

} // namespace kl
