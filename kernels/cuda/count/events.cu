/* Sorts a log's events by CUB's radix sort of (key, row) pairs, over only the bits that the keys use. The
 * states are then gathered by row, and the ids' starts found by stream compaction. */
#include <cub/device/device_radix_sort.cuh>
#include <cub/device/device_select.cuh>
#include <thrust/iterator/counting_iterator.h>

#include "kernels/cuda/cub.cuh"
#include "kernels/cuda/elements.cuh"

namespace kl {
namespace {

constexpr int THREADS = 256;

__global__ void key_events(kl_event_sort sort, bool is_first, int count, uint64_t *keys, int *rows)
{
    const int64_t i = grid_thread();
    if (i >= count) return;
    if (is_first) rows[i] = int(i);
    keys[i] = kl_event_key(sort, rows[i]);
}

template <typename State>
__global__ void gather_states(kl_sort_events_pass pass, const int *rows)
{
    const int64_t i = grid_thread();
    if (i < pass.count)
        static_cast<State *>(pass.sorted)[i] = static_cast<const State *>(pass.states)[rows[i]];
}

struct StartsSequence {
    kl_event_sort sort;
    const uint64_t *keys;
    __device__ bool operator()(int64_t i) const
    {
        return i == 0 || kl_ids_differ(sort, keys[i - 1], keys[i]);
    }
};

} // namespace

void sort_events(kl_device *device, const kl_sort_events_pass *pass)
{
    cudaStream_t stream = gpu_of(device).stream;
    const int count = int(pass->count);
    const int64_t blocks = kl_divide_up(count, THREADS);
    Scratch scratch(device);
    cub::DoubleBuffer<uint64_t> keys{scratch.take<uint64_t>(count), scratch.take<uint64_t>(count)};
    cub::DoubleBuffer<int> rows{scratch.take<int>(count), scratch.take<int>(count)};
    for (int turn = 0; turn < pass->sort_count; turn++) {
        const kl_event_sort sort = pass->sorts[turn];
        launch(device, {"keys", 12 * pass->count, blocks, THREADS}, key_events, sort, turn == 0, count,
               keys.Current(), rows.Current());
        run_cub(device, "sort", 12 * pass->count, [&](void *working, size_t &size) {
            return cub::DeviceRadixSort::SortPairs(working, size, keys, rows, count, 0,
                                                   KL_MAX(1, sort.id.bits + sort.time.bits), stream);
        });
    }
    with_width(pass->dtype, [&](auto type) {
        launch(device, {"gather", 2 * pass->count * kl_dtype_size(pass->dtype), blocks, THREADS},
               gather_states<typename decltype(type)::Element>, *pass, rows.Current());
    });
    run_cub(device, "runs", 8 * pass->count, [&](void *working, size_t &size) {
        return cub::DeviceSelect::If(
            working, size, thrust::counting_iterator<int64_t>(0), pass->starts, pass->found, count,
            StartsSequence{pass->sorts[pass->sort_count - 1], keys.Current()}, stream);
    });
}

} // namespace kl
