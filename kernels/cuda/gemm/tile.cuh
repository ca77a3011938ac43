/* The product of a warp's 16 rows with a panel of others in shared memory, 32 columns at a time, from halves
 * as tensor.cuh has them. On Hopper four warps make it together, so they must all make the same calls. */
#pragma once

#include "kernels/cuda/gemm/mma.cuh"

namespace kl {

constexpr int MMA_M = 16, WARPGROUP = 4 * WARP, K_STEPS = 2, TILE_K = K_STEPS * MMA_K;
constexpr int K_VEC4S = TILE_K / 4, N_FRAGMENTS = 8, TILE_N = N_FRAGMENTS * MMA_N;

/* As MMA_ERROR, with the tensor core's own for a second step. */
constexpr int TILE_ERROR = MMA_ERROR + 33;

struct ATile {
    SplitAFragment steps[K_STEPS];
};

/* value(r, step, i) gives one of a lane's four columns, of its upper or lower row. Their squares are added to
 * `norms`. */
template <typename Value>
__device__ ATile split_a_tile(float (&norms)[2], Value value)
{
    ATile rows;
    for (int step = 0; step < K_STEPS; step++) {
        SplitValues halves[2];
        for (int r = 0; r < 2; r++) {
            float values[4];
            for (int i = 0; i < 4; i++) {
                values[i] = value(r, step, i);
                norms[r] = fmaf(values[i], values[i], norms[r]);
            }
            halves[r] = split(values);
        }
        rows.steps[step] = split_a_fragment(halves[0], halves[1]);
    }
    return rows;
}

/* One half of one step: 8 by 8 matrices of float16, which is how wgmma reads them. */
using BHalf = uint32_t[N_FRAGMENTS][2][WARP];

struct alignas(128) BTile {
    static constexpr int HIGH = 0, LOW = K_STEPS; /* and then the step */
    BHalf halves[2 * K_STEPS];

    /* Four columns, from 4 * `vec4` on, of one of the others. */
    __device__ void put(int n, int vec4, const SplitValues &columns)
    {
        const int fragment = n / MMA_N, at = n % MMA_N * 4 + vec4 % 4;
        for (int i = 0; i < 2; i++) {
            halves[HIGH + vec4 / 4][fragment][i][at] = columns.high[i];
            halves[LOW + vec4 / 4][fragment][i][at] = columns.low[i];
        }
    }
};

/* A lane's: [tile][its upper row, then its lower, each with two others]. */
using Accumulators = float[N_FRAGMENTS][4];

#ifdef __CUDA_ARCH_FEAT_SM90_ALL

#define KL_TILE(use, t) use(sums[t][0]), use(sums[t][1]), use(sums[t][2]), use(sums[t][3])
#define KL_SUMS(use)                                                                                         \
    KL_TILE(use, 0), KL_TILE(use, 1), KL_TILE(use, 2), KL_TILE(use, 3), KL_TILE(use, 4), KL_TILE(use, 5),    \
        KL_TILE(use, 6), KL_TILE(use, 7)
#define KL_MULTIPLY(use)                                                                                     \
    asm volatile(                                                                                            \
        "wgmma.mma_async.sync.aligned.m64n64k16.f32.f16.f16 {%0,%1,%2,%3,%4,%5,%6,%7,%8,%9,%10,%11,"         \
        "%12,%13,%14,%15,%16,%17,%18,%19,%20,%21,%22,%23,%24,%25,%26,%27,%28,%29,%30,%31}, "                 \
        "{%32,%33,%34,%35}, %36, %37, 1, 1, 0;"                                                              \
        : KL_SUMS(use)                                                                                       \
        : "r"(rows.at[0]), "r"(rows.at[1]), "r"(rows.at[2]), "r"(rows.at[3]), "l"(layout), "n"(int{ADDS})    \
        : "memory")

template <bool ADDS>
__device__ void mma_half(Accumulators &sums, const AFragment &rows, const BTile &b, int half)
{
    /* In units of 16 bytes: the start, the way to the next 8 columns, and to the next 8 others. */
    const uint32_t start = uint32_t(__cvta_generic_to_shared(&b)) / 16 % 0x4000 + (8 << 16);
    const uint64_t layout = (start + half * uint32_t{sizeof(BHalf) / 16}) | uint64_t{16} << 32;
    if constexpr (ADDS) KL_MULTIPLY("+f");
    else KL_MULTIPLY("=f");
}

__device__ inline void fence_mma()
{
    asm volatile("wgmma.fence.sync.aligned;" ::: "memory");
}

__device__ inline void commit_mma()
{
    asm volatile("wgmma.commit_group.sync.aligned;" ::: "memory");
}

__device__ inline void await_mma(Accumulators &sums)
{
    asm volatile("wgmma.wait_group.sync.aligned 0;" : KL_SUMS("+f") : : "memory");
}

#undef KL_MULTIPLY
#undef KL_SUMS
#undef KL_TILE

#else

template <bool ADDS>
__device__ void mma_half(Accumulators &sums, const AFragment &rows, const BTile &b, int half)
{
    if (!ADDS) memset(sums, 0, sizeof sums);
#pragma unroll
    for (int fragment = 0; fragment < N_FRAGMENTS; fragment++)
        mma(sums[fragment], rows, {b.halves[half][fragment][0][lane()], b.halves[half][fragment][1][lane()]});
}

__device__ inline void fence_mma() {}
__device__ inline void commit_mma() {}
__device__ inline void await_mma(Accumulators &) {}

#endif

/* Replaces `sums`, once await_mma has returned. The tensor core truncates, so it starts from zero in
 * each chunk, and takes the small products first. */
__device__ inline void start_mma(Accumulators &sums, const ATile &rows, const BTile &b)
{
    fence_mma();
    mma_half<false>(sums, rows.steps[0].low, b, BTile::HIGH);
    mma_half<true>(sums, rows.steps[1].low, b, BTile::HIGH + 1);
    for (int step = 0; step < K_STEPS; step++)
        mma_half<true>(sums, rows.steps[step].high, b, BTile::LOW + step);
    for (int step = 0; step < K_STEPS; step++)
        mma_half<true>(sums, rows.steps[step].high, b, BTile::HIGH + step);
    commit_mma();
}

/* Starts each row's totals from a panel's norms. */
__device__ inline void start_from(Accumulators &totals, const float *norms)
{
#pragma unroll
    for (int fragment = 0; fragment < N_FRAGMENTS; fragment++) {
        const float2 own = __ldg(reinterpret_cast<const float2 *>(norms) + lane() % 4 + fragment * MMA_N / 2);
        for (int i = 0; i < 4; i++) totals[fragment][i] = i % 2 ? own.y : own.x;
    }
}

/* A chunk of one warp's rows in memory, each lane's part in 16-byte pieces. */
struct StoredATile {
    AFragment halves[K_STEPS][2][WARP];

    __device__ void put(const ATile &rows)
    {
        for (int step = 0; step < K_STEPS; step++) {
            halves[step][0][lane()] = rows.steps[step].high;
            halves[step][1][lane()] = rows.steps[step].low;
        }
    }

    __device__ ATile get() const
    {
        ATile rows;
        for (int step = 0; step < K_STEPS; step++)
            rows.steps[step] = {halves[step][0][lane()], halves[step][1][lane()]};
        return rows;
    }

    /* From global memory, and not into the L1 cache. */
    __device__ ATile get_uncached() const
    {
        uint4 words[2 * K_STEPS];
        for (int i = 0; i < 2 * K_STEPS; i++)
            words[i] = __ldcg(reinterpret_cast<const uint4 *>(halves[i / 2][i % 2] + lane()));
        ATile rows;
        memcpy(&rows, words, sizeof rows);
        return rows;
    }
};

__device__ inline float sum_over_quad(float value)
{
    value += __shfl_xor_sync(WHOLE_WARP, value, 1);
    return value + __shfl_xor_sync(WHOLE_WARP, value, 2);
}

} // namespace kl
