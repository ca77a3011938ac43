/* Distinct values and their counts, by CUB's radix sort and run-length encoding. The sort covers only the
 * bits in which the keys can differ. */
#include <cub/device/device_radix_sort.cuh>
#include <cub/device/device_run_length_encode.cuh>
#include <thrust/iterator/transform_output_iterator.h>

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

} // namespace

void distinct(kl_device *device, kl_block block, const kl_distinct_pass *pass)
{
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
    run_cub(device, "sort", bytes_of(block), [&](void *working, size_t &size) {
        return cub::DeviceRadixSort::SortKeys(working, size, unsorted, sorted, count, 0, as_it_is ? 64 : bits,
                                              stream);
    });
    run_cub(device, "runs", 0, [&](void *working, size_t &size) {
        return cub::DeviceRunLengthEncode::Encode(
            working, size, sorted, thrust::make_transform_output_iterator(pass->keys, ToKey{base}),
            thrust::make_transform_output_iterator(pass->counts, ToCount{}), pass->found, count, stream);
    });
}

} // namespace kl
