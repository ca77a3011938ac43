/* Rows in groups, a thread to a row. They are listed by CUB's radix sort over the bits of the group's number.
 * The argmin takes two rounds of atomicMin, for the least distance and then for its first row. */
#include <cub/device/device_radix_sort.cuh>

#include "kernels/cuda/cub.cuh"
#include "kernels/cuda/data/rows.cuh"
#include "kernels/data/groups.h"

namespace kl {
namespace {

static_assert(sizeof(kl_grouped_row) == 8 && offsetof(kl_grouped_row, group) == 4,
              "a listed row is sorted as a 64-bit key, by its high half");

__global__ void keys_kernel(kl_group_rows_pass pass, uint64_t *keys)
{
    const int64_t row = grid_thread();
    if (row < pass.rows) keys[row] = uint64_t(kl_group_of(&pass.groups, row)) << 32 | uint64_t(row);
}

template <kl_dtype D>
__global__ void distances_kernel(kl_entries rows, kl_centre_distances_pass pass)
{
    const int64_t row = grid_thread();
    if (row >= rows.block.rows) return;
    const double distance = kl_centre_distance(D == ANY ? rows.block.dtype : D, &rows, &pass, row);
    kl_store_real(pass.sums, KL_FLOAT64, row, pass.sums[row] + distance);
}

/* Few rows lower a minimum, so most are spared the atomic. */
__device__ void lower(uint64_t *least, uint64_t value)
{
    if (value < *least) atomicMin(atomic(least), value);
}

__global__ void argmin_kernel(kl_group_argmin_pass pass, bool knows_keys)
{
    const int64_t row = grid_thread();
    const int32_t group = row < pass.rows ? kl_group_of(&pass.groups, row) : pass.groups.count;
    if (group == pass.groups.count) return;
    const uint64_t key = kl_distance_key(pass.distances[row]);
    if (!knows_keys) lower(&pass.least[group].key, key);
    else if (key == pass.least[group].key) lower(&pass.least[group].row, uint64_t(row));
}

} // namespace

void group_rows(kl_device *device, const kl_group_rows_pass *pass)
{
    Scratch scratch(device);
    uint64_t *keys = scratch.take<uint64_t>(pass->rows);
    launch(device, {"keys", 8 * pass->rows, kl_divide_up(pass->rows, DATA_THREADS), DATA_THREADS},
           keys_kernel, *pass, keys);
    const int end_bit = 96 - __builtin_clzll(uint64_t(pass->groups.count) | 1);
    run_cub(device, "group", 8 * pass->rows, [&](void *working, size_t &size) {
        return cub::DeviceRadixSort::SortKeys(working, size, keys, reinterpret_cast<uint64_t *>(pass->listed),
                                              int(pass->rows), 32, end_bit, gpu_of(device).stream);
    });
}

void centre_distances(kl_device *device, kl_entries rows, const kl_centre_distances_pass *pass)
{
    with_float_or_any(rows.block.dtype, [&](auto type) {
        launch(device,
               {"distances", bytes_of(rows), kl_divide_up(rows.block.rows, DATA_THREADS), DATA_THREADS},
               distances_kernel<decltype(type)::value>, rows, *pass);
    });
}

void group_argmin(kl_device *device, const kl_group_argmin_pass *pass)
{
    for (int round = 0; round < 2; round++)
        launch(device, {"argmin", 8 * pass->rows, kl_divide_up(pass->rows, DATA_THREADS), DATA_THREADS},
               argmin_kernel, *pass, round == 1);
}

} // namespace kl
