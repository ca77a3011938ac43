/* A block's private accumulator for clusters' exact sums (see kernels/limbs.h). The top limbs, which nearly
 * every value has, are summed in shared memory if they fit, and flushed once. The rest go straight to global
 * atomics. */
#pragma once

#include "kernels/cuda/runtime.cuh"

namespace kl {

struct LimbTable {
    uint32_t *low, *high; /* [limb][cluster][column]; in halves, as shared memory has no native 64-bit add */
    int cached, clusters, width;
    int64_t *sums; /* [cluster][limb][columns], from this table's first column */
    int64_t columns;
    int limbs;

    /* How many 64-bit sums of shared memory it takes to cache `wanted` limbs of the largest set, within
     * `room` bytes. */
    static int capacity(const kl_sets &sets, int64_t width, int wanted, int64_t room)
    {
        int64_t k = 0;
        for (int s = 0; s < sets.count; s++) k = KL_MAX(k, sets.host_list[s].k);
        return int(KL_MIN(k * width * wanted, room / 8));
    }

    __device__ LimbTable(uint32_t *memory, int capacity, int clusters, int width, int64_t *sums,
                         int64_t columns, int limbs)
        : low(memory), high(memory + capacity),
          cached(capacity ? min(limbs, capacity / width / clusters) : 0), clusters(clusters), width(width),
          sums(sums), columns(columns), limbs(limbs)
    {
    }

    /* The whole block calls it, and must pass a barrier before it adds. */
    __device__ void clear() const
    {
        for (int i = int(threadIdx.x); i < cached * clusters * width; i += int(blockDim.x))
            low[i] = high[i] = 0;
    }

    __device__ int64_t *total(int cluster, int limb, int column) const
    {
        return sums + (int64_t{cluster} * limbs + limb) * columns + column;
    }

    __device__ void add(int cluster, int limb, int column, int64_t part) const
    {
        if (limb >= cached) {
            add_to(total(cluster, limb, column), part);
            return;
        }
        int at = (limb * clusters + cluster) * width + column;
        uint32_t amount = uint32_t(part), carry = atomicAdd(low + at, amount) + amount < amount;
        atomicAdd(high + at, uint32_t(part >> 32) + carry);
    }

    __device__ void add_value(double value, kl_limbs format, int column, int32_t cluster) const
    {
        double rest = value * format.unit;
        for (int limb = 0; rest != 0 && limb < limbs; limb++) {
            int64_t part = kl_next_limb(&rest, format.radix);
            if (part != 0) add(cluster, limb, column, part);
        }
    }

    /* Adds the cached limbs to global memory. The whole block calls it, after a barrier. */
    __device__ void flush() const
    {
        for (int i = int(threadIdx.x); i < cached * clusters * width; i += int(blockDim.x))
            add_to(total(i / width % clusters, i / width / clusters, i % width),
                   uint64_t{high[i]} << 32 | low[i]);
    }
};

} // namespace kl
