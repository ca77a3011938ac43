/* Canonical float64 scores, half a warp to a pair: the recheck of the filter's candidates, or every pair's
 * cosine in tiles of 16x16 (see kernels/similarity/cosine.h and distance.h). */
#include <cub/device/device_radix_sort.cuh>
#include <cub/device/device_select.cuh>

#include "kernels/cuda/cub.cuh"
#include "kernels/cuda/dot.cuh"

namespace kl {
namespace {

template <kl_dtype DTYPE>
__device__ double dot_of(const kl_pair_range &range, int64_t row, int64_t column)
{
    return canonical_dot<DTYPE>(kl_operand_row(&range.a, row), range.a.lengths[row].scale,
                                kl_operand_row(&range.b, column), range.b.lengths[column].scale,
                                range.a.columns);
}

/* Turns the sorted list of candidates into COO entries. */
__global__ void list_pairs(kl_recheck_pass pass, const uint64_t *keys)
{
    const kl_pair_range &range = pass.range;
    const int64_t i = grid_thread();
    if (i >= pass.count) return;
    const int64_t key = int64_t(keys[i]);
    pass.entries[i] = {int32_t(range.first_row + key / range.columns),
                       int32_t(range.first_column + key % range.columns), 0};
}

template <kl_dtype DTYPE>
__global__ void recheck_kernel(kl_recheck_pass pass)
{
    int64_t i = grid_thread() / KL_PARTIALS;
    if (i >= pass.count) return;
    kl_coo_entry pair = pass.entries[i];
    double dot = dot_of<DTYPE>(pass.range, pair.row, pair.column);
    if (partial() == 0) pass.entries[i] = kl_rechecked(&pass, pair, dot);
}

template <kl_dtype DTYPE>
__global__ void measure_kernel(kl_recheck_pass pass)
{
    const int64_t i = grid_thread() / KL_PARTIALS;
    if (i >= pass.count) return;
    const kl_coo_entry pair = pass.entries[i];
    const kl_distance_operands &of = pass.originals;
    const double square = canonical_square<DTYPE>(kl_operand_row(&of.a, pair.row),
                                                  kl_operand_row(&of.b, pair.column), of.scale, of.a.columns);
    if (partial() == 0) pass.entries[i] = kl_measured_pair(&pass, pair, square);
}

auto recheck_kernel_for(const kl_recheck_pass &pass)
{
    if (pass.originals.a.data)
        return pass.originals.a.dtype == KL_FLOAT32 ? measure_kernel<KL_FLOAT32> : measure_kernel<KL_FLOAT64>;
    return pass.range.a.dtype == KL_FLOAT32 ? recheck_kernel<KL_FLOAT32> : recheck_kernel<KL_FLOAT64>;
}

struct IsKept {
    __device__ bool operator()(const kl_coo_entry &entry) const { return entry.row >= 0; }
};

/* Past this, the error bound would leave most estimates in doubt. */
constexpr int MAX_ESTIMATED_COLUMNS = 1 << 15;

/* A block takes SIDE by SIDE pairs, so that it reads each row from the cache. */
constexpr int SIDE = DOT_THREADS / KL_PARTIALS;

/* With `rechecks`, it scores only the pairs that have NaN. */
template <kl_dtype DTYPE>
__global__ void score_pairs(kl_pair_range range, double *scores, bool rechecks)
{
    int64_t down = kl_divide_up(range.rows, SIDE), i = blockIdx.x % down * SIDE + threadIdx.x / KL_PARTIALS,
            first = blockIdx.x / down * SIDE, row = range.first_row + i;
    if (i >= range.rows) return;
    const int64_t column = first + partial();
    double own = 0, *score = scores + i * range.columns + column;
    const bool is_wanted = column < range.columns && (!rechecks || isnan(*score));
    const int shift = lane() - partial();
    for (unsigned wanted = __ballot_sync(0xffffU << shift, is_wanted) >> shift & 0xffff; wanted;
         wanted &= wanted - 1) {
        const int j = __ffs(int(wanted)) - 1;
        const double dot = dot_of<DTYPE>(range, row, range.first_column + first + j);
        if (j == partial()) own = dot;
    }
    if (is_wanted)
        *score = kl_rounded_score(
            kl_cosine(own, range.a.lengths[row], range.b.lengths[range.first_column + column]));
}

} // namespace

void cosine_recheck(kl_device *device, const kl_recheck_pass *pass)
{
    const kl_pair_range &range = pass->range;
    cudaStream_t stream = gpu_of(device).stream;
    Scratch scratch(device);
    cub::DoubleBuffer<uint64_t> keys{pass->pairs, scratch.take<uint64_t>(pass->count)};
    run_cub(device, "list", pass->count * int64_t{8}, [&](void *working, size_t &size) {
        return cub::DeviceRadixSort::SortKeys(working, size, keys, pass->count, 0,
                                              64 - __builtin_clzll(uint64_t(range.rows * range.columns)),
                                              stream);
    });
    launch(device, {"list", 0, kl_divide_up(pass->count, 256), 256}, list_pairs, *pass, keys.Current());
    launch(device,
           {"confirm", 2 * (pass->count * range.a.columns) * kl_dtype_size(range.a.dtype),
            dot_blocks(pass->count), DOT_THREADS},
           recheck_kernel_for(*pass), *pass);
    if (!pass->terms) return;
    run_cub(device, "list", pass->count * int64_t{sizeof(kl_coo_entry)}, [&](void *working, size_t &size) {
        return cub::DeviceSelect::If(working, size, pass->entries, pass->kept, pass->count, IsKept{}, stream);
    });
}

void cosines(kl_device *device, const kl_pair_range *range, double *scores)
{
    const bool estimates = device->has_slow_float64 && range->a.columns <= MAX_ESTIMATED_COLUMNS;
    if (estimates) estimate_cosines(device, *range, scores);
    launch(device,
           {"cosines", range->rows * range->columns * 8,
            kl_divide_up(range->rows, SIDE) * kl_divide_up(range->columns, SIDE), DOT_THREADS},
           range->a.dtype == KL_FLOAT32 ? score_pairs<KL_FLOAT32> : score_pairs<KL_FLOAT64>, *range, scores,
           estimates);
}

} // namespace kl
