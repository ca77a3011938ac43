/* Brings a run of pieces from global memory through a ring in shared memory, for all of a block's warps. Each
 * warp awaits and releases every piece, in order. On Hopper the warps need not keep in step: the last to
 * release a piece has the copy engine replace it. */
#pragma once

#include <cuda_pipeline.h>

#include "kernels/cuda/runtime.cuh"

namespace kl {

template <typename Piece, unsigned STAGES>
class Feed {
  public:
    struct Ring {
        Piece pieces[STAGES];
        uint64_t filled[STAGES]; /* barriers */
        unsigned released[STAGES];
    };

#ifdef __CUDA_ARCH_FEAT_SM90_ALL
    __device__ Feed(Ring &ring, const Piece *source, unsigned count)
        : ring(ring), source(source), count(count)
    {
        if (threadIdx.x < STAGES) {
            ring.released[threadIdx.x] = 0;
            asm volatile("mbarrier.init.shared.b64 [%0], 1;\n"
                         "fence.proxy.async.shared::cta;" ::"r"(address(ring.filled + threadIdx.x))
                         : "memory");
            copy(threadIdx.x);
        }
        __syncthreads();
    }

    __device__ const Piece &await()
    {
        asm volatile("{ .reg .pred done;\n"
                     "again: mbarrier.try_wait.parity.shared.b64 done, [%0], %1;\n"
                     "@!done bra again; }" ::"r"(address(ring.filled + at % STAGES)),
                     "r"(at / STAGES % 2)
                     : "memory");
        return ring.pieces[at % STAGES];
    }

    /* Does something else meanwhile, since the count takes a while to come back. */
    template <typename Work>
    __device__ void release(Work work)
    {
        const unsigned others = blockDim.x / WARP - 1;
        unsigned earlier = ~0U;
        asm volatile(
            "{ .reg .pred first; setp.eq.s32 first, %3, 0; @first atom.shared.inc.u32 %0, [%1], %2; }"
            : "+r"(earlier)
            : "r"(address(ring.released + at % STAGES)), "r"(others), "r"(lane())
            : "memory");
        work();
        if (earlier == others) copy(at + STAGES);
        __syncwarp();
        at++;
    }

  private:
    static __device__ unsigned address(const void *shared)
    {
        return unsigned(__cvta_generic_to_shared(shared));
    }

    __device__ void copy(unsigned number)
    {
        if (number >= count) return;
        asm volatile(
            "mbarrier.arrive.expect_tx.shared.b64 _, [%3], %2;\n"
            "cp.async.bulk.shared::cluster.global.mbarrier::complete_tx::bytes [%0], [%1], %2, [%3];" ::"r"(
                address(ring.pieces + number % STAGES)),
            "l"(__cvta_generic_to_global(source + number)), "n"(sizeof(Piece)),
            "r"(address(ring.filled + number % STAGES))
            : "memory");
    }
#else
    __device__ Feed(Ring &ring, const Piece *source, unsigned count)
        : ring(ring), source(source), count(count)
    {
        for (unsigned number = 0; number < STAGES - 1; number++) copy(number);
    }

    __device__ const Piece &await()
    {
        __pipeline_wait_prior(STAGES - 2);
        __syncthreads();
        copy(at + STAGES - 1);
        return ring.pieces[at % STAGES];
    }

    template <typename Work>
    __device__ void release(Work work)
    {
        at++;
        work();
    }

  private:
    __device__ void copy(unsigned number)
    {
        for (unsigned i = threadIdx.x; number < count && i < sizeof(Piece) / 16; i += blockDim.x)
            __pipeline_memcpy_async(reinterpret_cast<uint4 *>(ring.pieces + number % STAGES) + i,
                                    reinterpret_cast<const uint4 *>(source + number) + i, 16);
        __pipeline_commit();
    }
#endif

    Ring &ring;
    const Piece *source;
    unsigned count, at = 0;
};

} // namespace kl
