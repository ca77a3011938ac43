/* Multiplies 64 x 32 tiles with the kernels' own instructions, and compares them with float64 (see
 * rounding.h). */
#include "tests/gpu/rounding.h"

#include "kernels/cuda/cluster/pairwise.cuh"
#include "kernels/cuda/gemm/tile.cuh"

namespace kl {
namespace {

constexpr int KINDS = 6, TRIALS = 300 * KINDS;

__device__ float rounded(float value)
{
    return __half2float(__float2half_rn(value));
}

/* An element of A (side 0) or B. Tensor cores truncate, so terms of one sign are the hard ones, and most of
 * all small ones that lie just under a last place of a large one. */
__device__ float element(int side, int row, int column)
{
    const uint64_t bits = kl_random(kl_stream(blockIdx.x, uint64_t(side)), uint64_t(row * TILE_K + column));
    const float unit = float(kl_uniform(bits)), small = ldexpf(1, -5 - int(blockIdx.x / KINDS % 4));
    switch (blockIdx.x % KINDS) {
    case 0: return 64 * (unit - 0.5F);
    case 1: return 32 + 32 * unit;
    case 2: return ldexpf(1 + unit, 9 - int(bits % 12));
    case 3: return column == 0 ? 1024 : small * (32 - unit);
    case 4: return column == 0 ? 1024 : (side ? -small : small) * (32 - unit);
    default: return 32 * (1 + 0x1p-11F * (1 - 0x1p-10F * unit)); /* rounding to float16 loses the most */
    }
}

__device__ void keep_worst(double *worst, double share)
{
    atomicMax(atomic(worst), static_cast<unsigned long long>(kl_bits_of(fabs(share))));
}

/* Compares a lane's sums with the exact ones, of the operands as they are or as float16 rounds them. */
__device__ void compare(const Accumulators &sums, float start, bool is_rounded, int bound, double *worst)
{
    for (int n = 0; n < 4 * N_FRAGMENTS; n++) {
        const int row = int(threadIdx.x) / WARP * MMA_M + lane() / 4 + n % 4 / 2 * 8,
                  other = n / 4 * MMA_N + lane() % 4 * 2 + n % 2;
        double exact = start, a_square = 0, b_square = 0;
        for (int j = 0; j < TILE_K; j++) {
            const double a = is_rounded ? rounded(element(0, row, j)) : element(0, row, j),
                         b = is_rounded ? rounded(element(1, other, j)) : element(1, other, j);
            exact += a * b;
            a_square += a * a;
            b_square += b * b;
        }
        keep_worst(worst,
                   (sums[n / 4][n % 4] - exact) / (bound * 0x1p-24 * (sqrt(a_square * b_square) + start)));
    }
}

__global__ void __launch_bounds__(WARPGROUP) tiles_kernel(rounding_errors *worst)
{
    __shared__ BTile b;
    for (int i = int(threadIdx.x); i < TILE_N * K_VEC4S; i += WARPGROUP) {
        float values[4];
        for (int j = 0; j < 4; j++) values[j] = element(1, i / K_VEC4S, i % K_VEC4S * 4 + j);
        b.put(i / K_VEC4S, i % K_VEC4S, split(values));
    }
#ifdef __CUDA_ARCH_FEAT_SM90_ALL
    asm volatile("fence.proxy.async.shared::cta;" ::: "memory");
#endif
    __syncthreads();
    float norms[2] = {};
    const ATile a = split_a_tile(norms, [](int r, int step, int i) {
        return element(0, int(threadIdx.x) / WARP * MMA_M + lane() / 4 + 8 * r,
                       step * MMA_K + lane() % 4 * 4 + i);
    });
    Accumulators sums;
    start_mma(sums, a, b);
    await_mma(sums);
    compare(sums, 0, false, TILE_ERROR, &worst->split_tile);

    const float start = blockIdx.x / KINDS % 3 ? ldexpf(1, 18 + int(blockIdx.x / KINDS % 11)) : 0;
    for (int n = 0; n < 4 * N_FRAGMENTS; n++) sums[n / 4][n % 4] = start;
    fence_mma();
    for (int step = 0; step < K_STEPS; step++)
        mma_half<true>(sums, a.steps[step].high, b.halves, BTile::HIGH + step);
    commit_mma();
    await_mma(sums);
    compare(sums, start, true, K_STEPS * ACCUMULATION_ERROR, &worst->rounded_tile);

    for (int fragment = 0; fragment < N_FRAGMENTS; fragment++) {
        for (float &sum : sums[fragment]) sum = start;
        for (int step = 0; step < K_STEPS; step++)
            mma(sums[fragment], a.steps[step].high,
                {b.halves[step][fragment][0][lane()], b.halves[step][fragment][1][lane()]});
    }
    compare(sums, start, true, K_STEPS * ACCUMULATION_ERROR, &worst->single_mma);
}

/* Every float from 1 to 4. */
__global__ void roots_kernel(rounding_errors *worst)
{
    double most = 0;
    for (int64_t i = grid_thread(); i < 1 << 24; i += grid_threads()) {
        const float square = __int_as_float(__float_as_int(1) + int(i));
        most = fmax(most, fabs(root(square) / sqrt(double(square)) - 1));
    }
    keep_worst(&worst->square_root, most / ROOT_ERROR);
}

} // namespace
} // namespace kl

rounding_errors measure_rounding(void)
{
    rounding_errors found = {NAN, NAN, NAN, NAN}, *worst = nullptr;
    if (cudaMalloc(&worst, sizeof found) != cudaSuccess) return found;
    cudaMemset(worst, 0, sizeof found);
    kl::tiles_kernel<<<kl::TRIALS, kl::WARPGROUP>>>(worst);
    kl::roots_kernel<<<256, 256>>>(worst);
    cudaMemcpy(&found, worst, sizeof found, cudaMemcpyDeviceToHost);
    cudaFree(worst);
    return found;
}
