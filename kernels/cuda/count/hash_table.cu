/* Distinct values and their counts, by two hash tables with linear probing. Each block of 1,024 threads has a
 * small one in shared memory, which the first keys that it meets fill. Other keys go to one table in global
 * memory, of a size that stays in a large L2. Only its entries are then sorted.
 *
 * Nothing estimates how many keys there are. A long probe shows that the global table is two thirds full, and
 * ends the attempt. With many more keys than that, it comes within the first few million elements. */
#include "kernels/cuda/count/hash_table.cuh"

#include <cub/device/device_radix_sort.cuh>

#include "kernels/cuda/cub.cuh"
#include "kernels/cuda/elements.cuh"

namespace kl {
namespace {

constexpr int THREADS = 1024, SHARED_BITS = 12, SHARED_PROBES = 8, MAX_GLOBAL_BITS = 21, GLOBAL_PROBES = 64;

/* The key of a vacant slot. Its own count has an extra slot, after the last. */
constexpr uint64_t VACANT = UINT64_MAX;

struct Table {
    uint64_t *keys;   /* [slots + 1] */
    uint32_t *counts; /* likewise */
    int bits;

    __host__ __device__ uint32_t slots() const { return 1U << bits; }

    /* Multiplicative hashing, by another constant than kl_partition_of, whose partitions come here. */
    __device__ uint32_t home_of(uint64_t key) const
    {
        return key == VACANT ? slots() : uint32_t((key ^ key >> 32) * 0xd6e8feb86659fd93 >> (64 - bits));
    }

    /* Adds to a key's count in this slot, unless another key holds it. `holder` is what the slot was seen to
     * hold. A key is never moved or removed, so a stale read can only show a vacancy, which the
     * compare-and-swap then corrects. */
    __device__ bool add_at(uint32_t slot, uint64_t holder, uint64_t key, uint32_t amount) const
    {
        if (holder == VACANT) holder = atomicCAS(atomic(keys + slot), VACANT, key);
        if (holder != VACANT && holder != key) return false;
        atomicAdd(counts + slot, amount);
        return true;
    }
};

struct Outcome {
    int found;
    int is_full;
};

/* Returns false if the table has been found full. A warp waits for its longest probe, so each takes a whole
 * bucket of slots. */
template <int BUCKET>
__device__ bool add_globally(Table table, Outcome *outcome, uint64_t key, uint32_t amount)
{
    volatile int &is_full = outcome->is_full;
    if (key == VACANT) return table.add_at(table.slots(), key, key, amount);
    uint32_t first = table.home_of(key) / BUCKET * BUCKET;
    for (int probes = 1;; probes++, first = (first + BUCKET) % table.slots()) {
        uint64_t holders[BUCKET];
        for (int i = 0; i < BUCKET; i += 2) {
            const ulonglong2 two = __ldcg(reinterpret_cast<const ulonglong2 *>(table.keys + first + i));
            holders[i] = two.x;
            holders[i + 1] = two.y;
        }
        int at = BUCKET;
        uint64_t holder = 0;
#pragma unroll
        for (int i = BUCKET - 1; i >= 0; i--)
            if (holders[i] == key || holders[i] == VACANT) at = i, holder = holders[i];
        for (; at < BUCKET; at++, holder = VACANT)
            if (table.add_at(first + at, holder, key, amount)) return true;
        if (probes == GLOBAL_PROBES) is_full = true;
        if (probes % 8 == 0 && is_full) return false;
    }
}

template <kl_dtype D, int BUCKET, int MINB>
__global__ void __launch_bounds__(THREADS, MINB)
    hash_kernel(const Element<D> *data, int64_t count, uint64_t missing, int shared_bits, Table global,
                Outcome *outcome)
{
    extern __shared__ uint64_t shared_keys[];
    const Table own = {shared_keys, reinterpret_cast<uint32_t *>(shared_keys + (1 << shared_bits) + 1),
                       shared_bits};
    for (uint32_t slot = threadIdx.x; slot <= own.slots(); slot += THREADS) {
        own.keys[slot] = VACANT;
        own.counts[slot] = 0;
    }
    __syncthreads();
    bool has_room = true;
    int misses = 0; /* in a row. After a few, only a key's home is tried in shared memory. */
    for_each_element(
        data, count,
        [&](const Element<D> *values, int i, int64_t) {
            const uint64_t key = kl_distinct_key(values, D, i, missing);
            uint32_t slot = own.home_of(key);
#pragma unroll 1
            for (int left = misses++ < 4 ? SHARED_PROBES : 1; left > 0;
                 left--, slot = (slot + 1) % own.slots()) {
                if (!own.add_at(slot, own.keys[slot], key, 1)) continue;
                misses = 0;
                return;
            }
            has_room = has_room && add_globally<BUCKET>(global, outcome, key, 1);
        },
        [&] { return has_room; });
    if (!__syncthreads_and(has_room)) return;
    for (uint32_t slot = threadIdx.x; slot <= own.slots(); slot += THREADS)
        if (own.counts[slot]) add_globally<BUCKET>(global, outcome, own.keys[slot], own.counts[slot]);
}

/* Lists the table's entries, in any order. A block claims its place in the list with one atomic. */
__global__ void __launch_bounds__(THREADS)
    list_kernel(Table table, Outcome *outcome, uint64_t *keys, uint64_t *counts)
{
    __shared__ int listed, start;
    if (outcome->is_full) return;
    if (threadIdx.x == 0) listed = 0;
    __syncthreads();
    const int64_t slot = grid_thread();
    const uint32_t count = slot <= table.slots() ? table.counts[slot] : 0;
    const int rank = count ? atomicAdd(&listed, 1) : 0;
    __syncthreads();
    if (threadIdx.x == 0) start = atomicAdd(&outcome->found, listed);
    __syncthreads();
    if (count == 0) return;
    keys[start + rank] = table.keys[slot];
    counts[start + rank] = count;
}

/* A table with twice as many slots as there can be keys, if the scratch memory allows. */
int global_bits(const kl_device *device, int64_t count)
{
    constexpr int64_t BYTES_A_SLOT = 48; /* with its place in the list, and in the sort */
    int bits = 4;
    while (bits < MAX_GLOBAL_BITS && 1 << bits < 2 * count &&
           BYTES_A_SLOT << (bits + 1) <= scratch_room(device))
        bits++;
    return bits;
}

} // namespace

bool distinct_by_hashing(kl_device *device, kl_block block, const kl_distinct_pass &pass)
{
    if (kl_dtype_size(block.dtype) < 4) return false; /* two passes of a radix sort are as quick */
    const int64_t count = block.rows * block.columns;
    Scratch scratch(device);
    Table table = {nullptr, nullptr, global_bits(device, count)};
    const int64_t slots = table.slots() + 1, words = slots + int64_t{sizeof(Outcome) / sizeof(uint32_t)};
    table.keys = scratch.take<uint64_t>(3 * slots);
    table.counts = scratch.take<uint32_t>(words);
    if (!table.counts) return true;
    uint64_t *const keys = table.keys + slots, *const counts = keys + slots;
    Outcome *const outcome = reinterpret_cast<Outcome *>(table.counts + slots);
    fill(device, table.keys, 0xff, slots * 8);
    fill(device, table.counts, 0, words * 4);

    auto shared_bytes = [](int bits) { return ((int64_t{1} << bits) + 1) * 12; };
    const int shared_bits = SHARED_BITS - (shared_bytes(SHARED_BITS) > shared_memory(device));
    with_type(block.dtype, [&](auto type) {
        constexpr kl_dtype D = decltype(type)::dtype;
        if constexpr (sizeof(Element<D>) >= 4) {
            const int v = getenv("V") ? atoi(getenv("V")) : 0;
            auto kernel = v == 0   ? hash_kernel<D, 4, 2>
                          : v == 1 ? hash_kernel<D, 2, 2>
                          : v == 2 ? hash_kernel<D, 4, 1>
                                   : hash_kernel<D, 2, 1>;
            const int64_t shared = shared_bytes(shared_bits),
                          blocks = element_blocks(device, kernel, block, THREADS, shared);
            launch(device, {"hash", bytes_of(block), blocks, THREADS, shared}, kernel,
                   static_cast<const Element<D> *>(block.data), count, pass.missing, shared_bits, table,
                   outcome);
        }
    });
    launch(device, {"keys", 0, kl_divide_up(slots, THREADS), THREADS}, list_kernel, table, outcome, keys,
           counts);

    Outcome ended = {};
    download(device, &ended, outcome, sizeof ended);
    if (ended.is_full) return false;
    const int64_t found = ended.found;
    upload(device, pass.found, &found, sizeof found);
    run_cub(device, "sort", 0, [&](void *working, size_t &size) {
        return cub::DeviceRadixSort::SortPairs(
            working, size, keys, pass.keys, counts, pass.counts, ended.found, 0,
            64 - __builtin_clzll((pass.low ^ pass.high) | 1), gpu_of(device).stream);
    });
    return true;
}

} // namespace kl
