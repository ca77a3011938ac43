/* One tile of a split-float16 GEMM (see mma.cuh): a warp's 16x32 A tile in registers, times a 64x32 B tile in
 * shared memory. On Hopper it is wgmma m64n64k16, so all four warps of a warpgroup must make the same calls.
 * Elsewhere it is mma.sync. */
#pragma once

#include "kernels/cuda/gemm/mma.cuh"

namespace kl {

constexpr int MMA_M = 16, WARPGROUP = 4 * WARP, K_STEPS = 2, TILE_K = K_STEPS * MMA_K;
constexpr int K_VEC4S = TILE_K / 4, N_FRAGMENTS = 8, TILE_N = N_FRAGMENTS * MMA_N;

/* A tile's error: MMA_ERROR, and the accumulation error of a second k step. */
constexpr int TILE_ERROR = MMA_ERROR + ACCUMULATION_ERROR;

struct ATile {
    SplitAFragment steps[K_STEPS];
};

/* Splits a lane's part of an A tile. value(r, step, i) returns column i of its four in a k step, from its
 * upper (r = 0) or lower row. The values' squares are added to `norms`. */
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

/* The high or low half of one k step of B, as the 8x8 core matrices that wgmma reads. */
using BHalf = uint32_t[N_FRAGMENTS][2][WARP];

struct alignas(128) BTile {
    static constexpr int HIGH = 0, LOW = K_STEPS; /* add the k step to either */
    BHalf halves[2 * K_STEPS];

    /* Stores row n's four columns from 4 * `vec4` on. A tile with no low halves has room for 64 columns. */
    __device__ void put(int n, int vec4, const uint32_t (&columns)[2])
    {
        for (int i = 0; i < 2; i++) halves[vec4 / 4][n / MMA_N][i][n % MMA_N * 4 + vec4 % 4] = columns[i];
    }

    __device__ void put(int n, int vec4, const SplitValues &columns)
    {
        put(n, 4 * HIGH + vec4, columns.high);
        put(n, 4 * LOW + vec4, columns.low);
    }
};

/* A lane's accumulators: [fragment][two of B's rows for its upper A row, then the same two for its lower]. */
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
__device__ void mma_half(Accumulators &sums, const AFragment &rows, const BHalf *b, int half)
{
    /* The matrix descriptor, in units of 16 bytes: the address, and the strides to the next 8 columns and the
     * next 8 rows. */
    const uint32_t start = uint32_t(__cvta_generic_to_shared(b)) / 16 % 0x4000 + (8 << 16);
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
__device__ void mma_half(Accumulators &sums, const AFragment &rows, const BHalf *b, int half)
{
    if (!ADDS) memset(sums, 0, sizeof sums);
#pragma unroll
    for (int fragment = 0; fragment < N_FRAGMENTS; fragment++)
        mma(sums[fragment], rows, {b[half][fragment][0][lane()], b[half][fragment][1][lane()]});
}

__device__ inline void fence_mma() {}
__device__ inline void commit_mma() {}
__device__ inline void await_mma(Accumulators &) {}

#endif

/* Starts the tile's six MMAs, whose result is in `sums` once await_mma returns. Tensor cores truncate as they
 * accumulate, so each tile starts from zero, and adds the small products first. */
__device__ inline void start_mma(Accumulators &sums, const ATile &rows, const BTile &b)
{
    fence_mma();
    mma_half<false>(sums, rows.steps[0].low, b.halves, BTile::HIGH);
    mma_half<true>(sums, rows.steps[1].low, b.halves, BTile::HIGH + 1);
    for (int step = 0; step < K_STEPS; step++)
        mma_half<true>(sums, rows.steps[step].high, b.halves, BTile::LOW + step);
    for (int step = 0; step < K_STEPS; step++)
        mma_half<true>(sums, rows.steps[step].high, b.halves, BTile::HIGH + step);
    commit_mma();
}

/* Initialises the accumulators with the squared norms of a tile's B rows. */
__device__ inline void start_from(Accumulators &totals, const float *norms)
{
#pragma unroll
    for (int fragment = 0; fragment < N_FRAGMENTS; fragment++) {
        const float2 own = __ldg(reinterpret_cast<const float2 *>(norms) + lane() % 4 + fragment * MMA_N / 2);
        for (int i = 0; i < 4; i++) totals[fragment][i] = i % 2 ? own.y : own.x;
    }
}

/* A warp's A tile in memory, laid out so that each lane's 16-byte accesses coalesce. */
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

    /* Loads from global memory, bypassing L1. */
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
