/* The shared-memory tables that a block of count.cu counts into. Each has `words` of shared memory, which
 * start as zeros. `add` counts one slot. The whole block calls `flush` at the end. */
#pragma once

#include "kernels/cuda/runtime.cuh"

namespace kl {

extern __shared__ __align__(16) uint32_t shared_words[];

/* A table with every slot, replicated 2^copy_bits times. Lanes on different replicas use different banks. */
struct WholeTable {
    uint32_t slots;
    int copy_bits;
    uint64_t *totals;

    __host__ __device__ int64_t words() const { return int64_t{slots} << copy_bits; }
    __device__ uint32_t copy_of(uint32_t number) const { return number & ((1U << copy_bits) - 1); }
    __device__ void add(uint32_t slot) const
    {
        atomicAdd(shared_words + copy_of(threadIdx.x) + (slot << copy_bits), 1);
    }

    /* Blocks finish together, so each starts at another slot, to spread the contention. */
    __device__ void flush() const
    {
        uint32_t start = slots / gridDim.x * blockIdx.x / WARP * WARP;
        for (uint32_t i = threadIdx.x; i < slots; i += blockDim.x) {
            uint32_t slot = start + i < slots ? start + i : start + i - slots, sum = 0;
            for (uint32_t copy = 0; copy < 1U << copy_bits; copy++)
                sum += shared_words[(slot << copy_bits) + copy_of(copy + slot)];
            add_to(totals + slot, sum);
        }
    }
};

/* A radix partitioning of slots. Runs of 32 slots are dealt to the partitions in turn, so that a crowded
 * range is shared among them all. A slot's *place* is its number within its partition, and takes 16 bits. */
struct Partitions {
    static constexpr uint32_t COUNT = 64, RUN = 32, VECTOR = sizeof(uint4) / sizeof(uint16_t);

    uint32_t places;   /* in each partition; this number itself pads a list to whole vectors */
    uint32_t capacity; /* of a list, in vectors */
    uint4 *lists;      /* [block][COUNT][capacity]: the places to be counted */
    uint32_t *lengths; /* [block][COUNT], in vectors */

    static __device__ uint32_t partition_of(uint32_t slot) { return slot / RUN % COUNT; }
    static __device__ uint32_t place_of(uint32_t slot) { return slot / (RUN * COUNT) * RUN + slot % RUN; }
    static __device__ uint32_t slot_of(uint32_t partition, uint32_t place)
    {
        return (place / RUN * COUNT + partition) * RUN + place % RUN;
    }
};

/* For more slots than fit. A slot goes into its partition's bucket, and `drain` appends the buckets to the
 * partitions' lists, to be counted later. Frequent values would overfill their buckets, so once that happens,
 * slots go first to a direct-mapped cache. The first to reach a line keeps it, and tends to be frequent. A
 * slot that finds no room in either takes a global atomic. */
struct PartitionedTable {
    uint32_t lines;  /* a power of two */
    uint32_t bucket; /* the places that one holds, in whole vectors; 0 if there are no partitions */
    Partitions partitions;
    uint64_t *totals;
    bool is_skewed = bucket == 0;

    __host__ __device__ int64_t words() const { return 2 * lines + Partitions::COUNT * (2 + bucket / 2); }
    __device__ uint32_t *fills() const { return shared_words + 2 * lines; }
    __device__ uint32_t *lengths() const { return fills() + Partitions::COUNT; }
    __device__ uint16_t *bucket_of(uint32_t partition) const
    {
        return reinterpret_cast<uint16_t *>(lengths() + Partitions::COUNT) + partition * bucket;
    }

    __device__ bool caches(uint32_t slot) const
    {
        const uint32_t line = (slot ^ (slot >> 11)) & (lines - 1), tag = slot + 1;
        uint32_t owner = *static_cast<volatile uint32_t *>(shared_words + line);
        if (owner == 0) owner = atomicCAS(shared_words + line, 0, tag);
        if (owner != 0 && owner != tag) return false;
        atomicAdd(shared_words + lines + line, 1);
        return true;
    }

    __device__ void add(uint32_t slot) const
    {
        if (is_skewed && caches(slot)) return;
        const uint32_t partition = Partitions::partition_of(slot), rank = atomicAdd(fills() + partition, 1);
        if (rank < bucket) bucket_of(partition)[rank] = uint16_t(Partitions::place_of(slot));
        else if (is_skewed || !caches(slot)) add_to(totals + slot, 1);
    }

    /* The whole block calls this after every few elements a thread. Half a warp takes a bucket. */
    __device__ void drain()
    {
        constexpr uint32_t VECTOR = Partitions::VECTOR, LANES = WARP / 2;
        if (bucket == 0) return;
        __syncthreads();
        for (uint32_t p = threadIdx.x / LANES; p < Partitions::COUNT; p += blockDim.x / LANES) {
            const uint32_t own = threadIdx.x % LANES, fill = min(fills()[p], bucket), length = lengths()[p],
                           vectors = (fill + VECTOR - 1) / VECTOR;
            is_skewed |= fills()[p] > bucket;
            if (fill + own < vectors * VECTOR) bucket_of(p)[fill + own] = uint16_t(partitions.places);
            __syncwarp();
            uint4 *to =
                partitions.lists + size_t{blockIdx.x * Partitions::COUNT + p} * partitions.capacity + length;
            for (uint32_t i = own; i < vectors; i += LANES)
                to[i] = reinterpret_cast<const uint4 *>(bucket_of(p))[i];
            if (own > 0) continue;
            fills()[p] = 0;
            lengths()[p] = length + vectors;
        }
        is_skewed = __syncthreads_or(is_skewed);
    }

    __device__ void flush()
    {
        drain();
        for (uint32_t p = threadIdx.x; bucket > 0 && p < Partitions::COUNT; p += blockDim.x)
            partitions.lengths[blockIdx.x * Partitions::COUNT + p] = lengths()[p];
        for (uint32_t line = threadIdx.x; line < lines; line += blockDim.x)
            if (shared_words[line]) add_to(totals + shared_words[line] - 1, shared_words[lines + line]);
    }
};

} // namespace kl
