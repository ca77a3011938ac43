/* Distinct values and their counts. If they outgrow the hash table, they are found by CUB's radix sort and
 * run-length encoding. The sort covers only the bits in which the keys can differ.
 *
 * Keys that span 63 or 64 bits are mostly hashes or random ids, whose first 40 bits nearly always tell them
 * apart. They are sorted by that prefix, and the few groups that share one and are out of order are then
 * mended. */
#include <cub/device/device_radix_sort.cuh>
#include <cub/device/device_run_length_encode.cuh>
#include <thrust/iterator/transform_output_iterator.h>

#include "kernels/cuda/count/hash_table.cuh"
#include "kernels/cuda/cub.cuh"
#include "kernels/cuda/elements.cuh"

namespace kl {
namespace {

/* Writes (key - base) as an int64 that sorts in the same order. With base 0, an int64 element is that
 * already. */
__global__ void to_sortable(kl_block block, uint64_t base, uint64_t missing, uint64_t *sortable)
{
    for (int64_t i = grid_thread(); i < block.rows * block.columns; i += grid_threads())
        sortable[i] = (kl_distinct_key(block.data, block.dtype, i, missing) - base) ^ KL_SIGN_BIT;
}

struct ToKey {
    uint64_t base;
    __host__ __device__ uint64_t operator()(int64_t sortable) const
    {
        return (uint64_t(sortable) ^ KL_SIGN_BIT) + base;
    }
};

/* CUB scans with the counts' type, and is quicker with a narrow one. */
struct ToCount {
    __host__ __device__ uint64_t operator()(int count) const { return uint64_t(count); }
};

constexpr int SUFFIX_BITS = 24, MAX_GROUP = 256, MAX_GROUPS = 1 << 19;

/* Keys in a row that have the same prefix. */
struct Group {
    int first, length;
};

/* Lists the groups that are out of order. One that is too long adds more to `listed` than the list holds. */
__global__ void find_groups_kernel(const int64_t *keys, int count, Group *groups, uint64_t *listed)
{
    for_each_element<1>(keys, count - 1, [&](const int64_t *values, int i, int64_t index) {
        if (values[i] <= values[i + 1]) return;
        const int64_t prefix = values[i] >> SUFFIX_BITS;
        int first = int(index), end = first + 2;
        for (; first > 0 && keys[first - 1] >> SUFFIX_BITS == prefix && end - first <= MAX_GROUP; first--)
            if (keys[first - 1] > keys[first]) return; /* that descent lists the group */
        while (end < count && keys[end] >> SUFFIX_BITS == prefix && end - first <= MAX_GROUP) end++;
        const uint64_t place = atomicAdd(atomic(listed), end - first > MAX_GROUP ? MAX_GROUPS + 1 : 1);
        if (place < MAX_GROUPS && end - first <= MAX_GROUP) groups[place] = {first, end - first};
    });
}

/* A block sorts a group, by counting the keys that come before each. */
__global__ void __launch_bounds__(MAX_GROUP) sort_groups_kernel(int64_t *keys, const Group *groups)
{
    const Group group = groups[blockIdx.x];
    const int own = int(threadIdx.x);
    int64_t *const members = keys + group.first;
    const int64_t key = members[min(own, group.length - 1)];
    int rank = 0;
    for (int other = 0; own < group.length && other < group.length; other++)
        rank += members[other] < key || (members[other] == key && other < own);
    __syncthreads();
    if (own < group.length) members[rank] = key;
}

void sort_bits(kl_device *device, const int64_t *from, int64_t *to, int count, int lowest, int end)
{
    run_cub(device, "sort", int64_t{count} * 8, [&](void *working, size_t &size) {
        return cub::DeviceRadixSort::SortKeys(working, size, from, to, count, lowest, end,
                                              gpu_of(device).stream);
    });
}

/* Returns false if the prefixes leave too much out of order. It waits for the device. */
bool sort_by_prefix(kl_device *device, const int64_t *from, int64_t *to, int count)
{
    constexpr int THREADS = 512;
    sort_bits(device, from, to, count, SUFFIX_BITS, 64);
    Scratch scratch(device);
    Group *groups = scratch.take<Group>(KL_MIN(count / 2, MAX_GROUPS));
    uint64_t *listed = scratch.take<uint64_t>(1), found = 0;
    fill(device, listed, 0, sizeof *listed);
    const int64_t blocks = element_blocks(device, find_groups_kernel, {to, KL_INT64, count, 1, 0}, THREADS);
    launch(device, {"sort", 0, blocks, THREADS}, find_groups_kernel, to, count, groups, listed);
    download(device, &found, listed, sizeof found);
    if (found > MAX_GROUPS) return false;
    launch(device, {"sort", 0, int64_t(found), MAX_GROUP}, sort_groups_kernel, to, groups);
    return true;
}

} // namespace

void distinct(kl_device *device, kl_block block, const kl_distinct_pass *pass)
{
    if (distinct_by_hashing(device, block, *pass)) return;
    cudaStream_t stream = gpu_of(device).stream;
    int count = int(block.rows * block.columns), bits = 64 - __builtin_clzll((pass->high - pass->low) | 1);
    int64_t blocks = element_blocks(device, to_sortable, block, 256);
    bool as_it_is = block.dtype == KL_INT64 && bits > 56;
    uint64_t base = as_it_is ? 0 : pass->low;
    if (!as_it_is)
        launch(device, {"keys", bytes_of(block), blocks, 256}, to_sortable, block, base, pass->missing,
               pass->keys);

    const int64_t *unsorted = static_cast<const int64_t *>(as_it_is ? block.data : pass->keys);
    Scratch scratch(device);
    int64_t *sorted = scratch.take<int64_t>(count);
    if (bits < 63 || !sort_by_prefix(device, unsorted, sorted, count))
        sort_bits(device, unsorted, sorted, count, 0, as_it_is ? 64 : bits);
    run_cub(device, "runs", 0, [&](void *working, size_t &size) {
        return cub::DeviceRunLengthEncode::Encode(
            working, size, sorted, thrust::make_transform_output_iterator(pass->keys, ToKey{base}),
            thrust::make_transform_output_iterator(pass->counts, ToCount{}), pass->found, count, stream);
    });
}

} // namespace kl
