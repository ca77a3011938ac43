/* Distinct values and their counts, by two hash tables with linear probing. Each block of 1,024 threads has a
 * small one in shared memory, which the first keys that it meets fill. Other keys go to one table in global
 * memory, of a size that stays in a large L2. Only its entries are then sorted, or with `top` only those
 * that could be among the commonest.
 *
 * Nothing estimates how many keys there are. A long probe shows that the global table is about two thirds
 * full, and ends the attempt. With many more keys than that, it comes within the first few million elements.
 */
#include "kernels/cuda/count/hash_table.cuh"

#include <cub/device/device_radix_sort.cuh>

#include "kernels/cuda/cub.cuh"
#include "kernels/cuda/elements.cuh"

namespace kl {
namespace {

constexpr int THREADS = 1024, MAX_SHARED_BITS = 13, SHARED_PROBES = 8, MAX_GLOBAL_BITS = 21,
              GLOBAL_PROBES = 32;
constexpr int BUCKET = 4, MAX_GROUPS = 256;

#if __CUDA_ARCH__ == 800 || __CUDA_ARCH__ == 900 || __CUDA_ARCH__ == 1000
constexpr int RESIDENT_THREADS = 2048; /* on one multiprocessor */
#else
constexpr int RESIDENT_THREADS = 1024;
#endif

/* The key of a vacant slot. Its own count has an extra slot, after the last. */
constexpr uint64_t VACANT = UINT64_MAX;
constexpr uint32_t NO_SLOT = UINT32_MAX;

/* A key is never moved or removed. So a stale read can only show a vacancy, which `claims` then corrects. */
struct Table {
    uint64_t *keys;   /* [slots + 1] */
    uint32_t *counts; /* likewise */
    int bits;

    __host__ __device__ uint32_t slots() const { return 1U << bits; }
    __device__ uint32_t after(uint32_t slot, int steps) const { return (slot + steps) & (slots() - 1); }

    /* Multiplicative hashing, by another constant than kl_partition_of, whose partitions come here. */
    __device__ uint32_t home_of(uint64_t key) const
    {
        return key == VACANT ? slots() : uint32_t((key ^ key >> 32) * 0xd6e8feb86659fd93 >> (64 - bits));
    }

    /* Puts a key in a slot that seems vacant. Returns false if another key has it. */
    __device__ bool claims(uint32_t slot, uint64_t key) const
    {
        const uint64_t holder = atomicCAS(atomic(keys + slot), VACANT, key);
        return holder == VACANT || holder == key;
    }
};

struct Outcome {
    int distinct, listed, is_full;
    uint32_t most[MAX_GROUPS]; /* the greatest count in each group of slots */
};

__device__ uint32_t find_in_shared(Table table, uint64_t key, int probes)
{
    uint32_t slot = table.home_of(key);
    for (uint64_t holder; (holder = table.keys[slot]) != key; slot = table.after(slot, 1)) {
        if (holder == VACANT && table.claims(slot, key)) break;
        if (--probes == 0) return NO_SLOT;
    }
    return slot;
}

/* A warp waits for its longest probe, so each takes a bucket of slots, which is one sector. Returns NO_SLOT
 * if the table has been found full. */
__device__ uint32_t find_in_global(Table table, volatile int *is_full, uint64_t key)
{
    if (key == VACANT) return table.slots();
    uint32_t first = table.home_of(key) / BUCKET * BUCKET;
#pragma unroll 1
    for (int probes = 1;; probes++, first = table.after(first, BUCKET)) {
        const ulonglong2 *const bucket = reinterpret_cast<const ulonglong2 *>(table.keys + first),
                                low = __ldcg(bucket), high = __ldcg(bucket + 1);
        const uint64_t holders[BUCKET] = {low.x, low.y, high.x, high.y};
        int found = BUCKET, vacant = BUCKET;
        for (int i = BUCKET - 1; i >= 0; i--) {
            if (holders[i] == key) found = i;
            if (holders[i] == VACANT) vacant = i;
        }
        if (found < BUCKET) return first + found;
#pragma unroll 1
        for (; vacant < BUCKET; vacant++)
            if (table.claims(first + vacant, key)) return first + vacant;
        if (probes == GLOBAL_PROBES) *is_full = true;
        if (probes % 4 == 0 && *is_full) return NO_SLOT;
    }
}

/* Lanes leave a search at different times, and would stay apart without the vote that follows each. So a lane
 * that is past the end searches too, for the last element, and counts nothing. */
template <kl_dtype D>
__global__ void __launch_bounds__(THREADS, RESIDENT_THREADS / THREADS)
    hash_kernel(const Element<D> *data, int count, uint64_t missing, int shared_bits, Table global,
                Outcome *outcome)
{
    constexpr int IN_FLIGHT = 4;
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
    const int stride = int(grid_threads());
    for (int first = int(grid_thread()); has_room && first - lane() < count; first += IN_FLIGHT * stride) {
        Element<D> values[IN_FLIGHT];
        for (int i = 0; i < IN_FLIGHT; i++) values[i] = __ldcs(data + min(first + i * stride, count - 1));
#pragma unroll
        for (int i = 0; i < IN_FLIGHT; i++) {
            const uint64_t key = kl_distinct_key(values, D, i, missing);
            const bool counts = first + i * stride < count;
            const uint32_t near = find_in_shared(own, key, misses < 4 ? SHARED_PROBES : 1);
            misses = near == NO_SLOT ? misses + 1 : 0;
            const bool any_missed = __any_sync(WHOLE_WARP, misses);
            if (counts && !misses) atomicAdd(own.counts + near, 1);
            if (!any_missed || !has_room) continue;
            const uint32_t far = misses ? find_in_global(global, &outcome->is_full, key) : 0;
            has_room = __all_sync(WHOLE_WARP, far != NO_SLOT);
            if (counts && misses && has_room) atomicAdd(global.counts + far, 1);
        }
    }
    if (!__syncthreads_and(has_room)) return;
    for (uint32_t slot = threadIdx.x; slot <= own.slots(); slot += THREADS) {
        const uint32_t far =
            own.counts[slot] ? find_in_global(global, &outcome->is_full, own.keys[slot]) : NO_SLOT;
        if (far != NO_SLOT) atomicAdd(global.counts + far, own.counts[slot]);
    }
}

/* The blocks' slots are dealt to the groups in turn. */
__global__ void __launch_bounds__(THREADS) maxima_kernel(Table table, int groups, Outcome *outcome)
{
    __shared__ uint32_t most;
    if (threadIdx.x == 0) most = 0;
    __syncthreads();
    if (grid_thread() < table.slots()) atomicMax(&most, table.counts[grid_thread()]);
    __syncthreads();
    if (threadIdx.x == 0) atomicMax(outcome->most + blockIdx.x % groups, most);
}

/* Lists the table's entries, in any order. Each group has a count that is no less than the least of their
 * maxima, so an entry with less is not among the `groups` commonest, and is left out. A block claims its
 * place in the list with one atomic. */
__global__ void __launch_bounds__(THREADS)
    list_kernel(Table table, int groups, uint64_t missing, Outcome *outcome, uint64_t *keys, uint64_t *counts)
{
    __shared__ int listed, start;
    if (outcome->is_full) return;
    if (threadIdx.x == 0) listed = 0;
    const int64_t slot = grid_thread();
    const uint32_t count = slot <= table.slots() ? table.counts[slot] : 0;
    const int distinct = __syncthreads_count(count);
    bool is_kept = count && (groups == 0 || table.keys[slot] == missing);
    for (int group = 0; count && group < groups; group++) is_kept |= count >= outcome->most[group];
    const int rank = is_kept ? atomicAdd(&listed, 1) : 0;
    __syncthreads();
    if (threadIdx.x == 0) {
        start = atomicAdd(&outcome->listed, listed);
        atomicAdd(&outcome->distinct, distinct);
    }
    __syncthreads();
    if (!is_kept) return;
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
    int shared_bits = MAX_SHARED_BITS;
    while (shared_bytes(shared_bits) > shared_memory(device)) shared_bits--;
    with_type(block.dtype, [&](auto type) {
        constexpr kl_dtype D = decltype(type)::dtype;
        if constexpr (sizeof(Element<D>) >= 4) {
            const int64_t shared = shared_bytes(shared_bits),
                          blocks = element_blocks(device, hash_kernel<D>, block, THREADS, shared);
            launch(device, {"hash", bytes_of(block), blocks, THREADS, shared}, hash_kernel<D>,
                   static_cast<const Element<D> *>(block.data), int(count), pass.missing, shared_bits, table,
                   outcome);
        }
    });

    /* The count of missing values may be among the commonest, and is not wanted there. */
    const int groups = pass.top && pass.top < MAX_GROUPS ? int(pass.top) + 1 : 0;
    const Launch over_slots = {"keys", 0, kl_divide_up(slots, THREADS), THREADS};
    if (groups) launch(device, over_slots, maxima_kernel, table, groups, outcome);
    launch(device, over_slots, list_kernel, table, groups, pass.missing, outcome, keys, counts);

    Outcome ended = {};
    download(device, &ended, outcome, sizeof ended);
    if (ended.is_full) return false;
    const int64_t found[] = {ended.listed, ended.distinct - ended.listed};
    upload(device, pass.found, found, (pass.top ? 2 : 1) * sizeof *found);
    run_cub(device, "sort", 0, [&](void *working, size_t &size) {
        return cub::DeviceRadixSort::SortPairs(
            working, size, keys, pass.keys, counts, pass.counts, ended.listed, 0,
            64 - __builtin_clzll((pass.low ^ pass.high) | 1), gpu_of(device).stream);
    });
    return true;
}

} // namespace kl
