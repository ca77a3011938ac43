/* A pipeline that streams B tiles from global to shared memory, for all of a block's warps. Every
 * warp consumes every tile, in order. On Hopper it is a TMA pipeline (cp.async.bulk with an mbarrier a stage)
 * with no producer warp and no block barrier: the last warp to finish with a stage refills it. Elsewhere it
 * is cp.async and __syncthreads. */
#pragma once

#include <cuda_pipeline.h>

#include "kernels/cuda/gemm/tile.cuh"

namespace kl {

/* Keeps a pointer to shared memory in a register. The compiler would otherwise recompute it in inner loops,
 * from special registers that are slow to read. */
template <typename T>
__device__ T *pin_in_register(T *shared)
{
    return static_cast<T *>(
        __cvta_shared_to_generic(__shfl_sync(WHOLE_WARP, unsigned(__cvta_generic_to_shared(shared)), 0)));
}

/* It yields `count` tiles, going round the `period` tiles of its source. */
template <typename Tile, unsigned STAGES>
class Pipeline {
  public:
    struct Stage {
        Tile k_tile;
        uint64_t filled; /* an mbarrier */
        unsigned done;   /* how many warps have finished with the tile */
    };

    using Ring = Stage[STAGES];

#ifdef __CUDA_ARCH_FEAT_SM90_ALL
    __device__ Pipeline(Ring &ring, const Tile *source, unsigned count, unsigned period = 0)
        : source(source), count(count), period(period),
          first(unsigned(__cvta_generic_to_shared(pin_in_register(ring)))), now(first)
    {
        const unsigned own = first + threadIdx.x * unsigned{sizeof(Stage)};
        if (threadIdx.x < STAGES) {
            stage_at(own).done = 0;
            asm volatile("mbarrier.init.shared.b64 [%0], 1;\n"
                         "fence.proxy.async.shared::cta;" ::"r"(own + FILLED)
                         : "memory");
        }
        __syncthreads();
        if (threadIdx.x < STAGES) copy(threadIdx.x, own);
        __syncwarp();
    }

    __device__ const Tile &await()
    {
        asm volatile("{ .reg .pred filled;\n"
                     "again: mbarrier.try_wait.parity.shared.b64 filled, [%0], %1;\n"
                     "@!filled bra again; }" ::"r"(now + FILLED),
                     "r"(at / STAGES % 2)
                     : "memory");
        return stage_at(now).k_tile;
    }

    /* Releases the previous tile, whose MMAs must have been awaited. The current tile may still be in use. */
    __device__ void advance()
    {
        if (at > 0) release(at - 1, before);
        before = now;
        step();
    }

    /* In place of `advance`, for a caller that has awaited the current tile's MMAs: releases that tile. */
    __device__ void finish_tile()
    {
        release(at, now);
        step();
    }

  private:
    static constexpr unsigned FILLED = offsetof(Stage, filled);
    const Tile *source;
    unsigned count, period, at = 0;
    unsigned first, now, before = 0; /* shared-memory addresses of stages */

    static __device__ Stage &stage_at(unsigned address)
    {
        return *static_cast<Stage *>(__cvta_shared_to_generic(address));
    }

    __device__ void step()
    {
        now = ++at % STAGES ? now + unsigned{sizeof(Stage)} : first;
    }

    __device__ void release(unsigned number, unsigned stage) const
    {
        const unsigned others = blockDim.x / WARP - 1;
        if (lane() == 0 && atomicInc(&stage_at(stage).done, others) == others) copy(number + STAGES, stage);
        __syncwarp();
    }

    __device__ void copy(unsigned number, unsigned stage) const
    {
        if (number >= count) return;
        asm volatile(
            "mbarrier.arrive.expect_tx.shared.b64 _, [%3], %2;\n"
            "cp.async.bulk.shared::cluster.global.mbarrier::complete_tx::bytes [%0], [%1], %2, [%3];" ::"r"(
                stage),
            "l"(__cvta_generic_to_global(source + (period ? number % period : number))), "n"(sizeof(Tile)),
            "r"(stage + FILLED)
            : "memory");
    }
#else
    __device__ Pipeline(Ring &ring, const Tile *source, unsigned count, unsigned period = 0)
        : ring(ring), source(source), count(count), period(period)
    {
        for (unsigned number = 0; number < STAGES - 1; number++) copy(number);
    }

    __device__ const Tile &await()
    {
        __pipeline_wait_prior(STAGES - 2);
        __syncthreads();
        copy(at + STAGES - 1);
        return ring[at % STAGES].k_tile;
    }

    __device__ void advance()
    {
        at++;
    }

    __device__ void finish_tile()
    {
        at++;
    }

  private:
    Ring &ring;
    const Tile *source;
    unsigned count, period, at = 0;

    __device__ void copy(unsigned number)
    {
        const Tile *tile = source + (period ? number % period : number);
        for (unsigned i = threadIdx.x; number < count && i < sizeof(Tile) / 16; i += blockDim.x)
            __pipeline_memcpy_async(reinterpret_cast<uint4 *>(&ring[number % STAGES].k_tile) + i,
                                    reinterpret_cast<const uint4 *>(tile) + i, 16);
        __pipeline_commit();
    }
#endif
};

using BPipeline = Pipeline<BTile, 4>;

/* One step of the GEMM's main loop: adds the A tile's product with the pipeline's next B tile to `totals`. On
 * the first k tile, the totals start from B's `norms`. load_next() may then overwrite the A tile. */
template <typename Load>
__device__ void accumulate_tile(Accumulators &totals, const ATile &rows, BPipeline &pipeline, bool is_first,
                                const float *norms, Load load_next)
{
    Accumulators sums;
    start_mma(sums, rows, pipeline.await());
    pipeline.advance();
    if (is_first) start_from(totals, norms);
    await_mma(sums);
    load_next();
#pragma unroll
    for (int fragment = 0; fragment < N_FRAGMENTS; fragment++)
        for (int i = 0; i < 4; i++) totals[fragment][i] += sums[fragment][i];
}

} // namespace kl
