/* The squared Euclidean silhouette for a card with slow float64, by direct differences of pairs of floats
 * (see kernels/cluster/silhouette.h).
 *
 * A thread takes a row, splits it once into scratch memory, and walks the means 8 at a time. A squared
 * distance errs by 2^-22 of itself from the differences, and by at most as much again from its compensated
 * sum. */
#include "kernels/cuda/elements.cuh"
#include "kernels/cuda/float_pair.cuh"

namespace kl {
namespace {

constexpr int THREADS = 128, TILE_N = 8, TERMS = 8;

/* In the filter's coordinates: centred on the origin, and multiplied by the gain. */
struct SplitMeans {
    FloatPair *means; /* [column][centroid] */
    float *scatters;  /* [centroid] */
};

__global__ void split_means_kernel(kl_silhouette_pass pass, int64_t columns, SplitMeans split)
{
    const int64_t j = grid_thread() / pass.sets.centroids, c = grid_thread() % pass.sets.centroids;
    if (j >= columns) return;
    split.means[grid_thread()] =
        FloatPair::of(kl_centred_mean(pass.means[c * columns + j], pass.origin[j]) * pass.gain);
    if (j == 0) split.scatters[c] = float(pass.clusters[c].scatter * pass.gain * pass.gain);
}

/* kl_mean_distances, in float32. */
struct Nearest {
    float own = 0, other = INFINITY, next = INFINITY;
    int32_t neighbor = KL_NO_LABEL;

    __device__ void add(int32_t label, int32_t cluster, float distance)
    {
        if (cluster == label) own = distance;
        else if (distance < other) *this = {own, distance, other, cluster};
        else next = fminf(next, distance);
    }

    /* Splitting moves a row by 2^-47 of its distance from the origin, whose square is `norm`. That, underflow
     * and overflow must not matter, nor may rounding change a neighbor that is asked for. */
    __device__ bool is_accurate(float norm, bool wants_neighbor) const
    {
        return other > fmaf(norm, 0x1p-40F, 0x1p-80F) && own + other < INFINITY &&
               !(wants_neighbor && next - other <= 2e-6F * other);
    }
};

/* `x` holds the row's columns `stride` apart. */
__device__ Nearest scan_set(const FloatPair *x, int64_t stride, int columns, SplitMeans split,
                            int32_t centroids, kl_set set, int32_t label)
{
    Nearest nearest;
    for (int32_t first = 0; first < set.k; first += TILE_N) {
        const FloatPair *means = split.means + set.first + first;
        float totals[TILE_N] = {}, parts[TILE_N] = {};
        for (int from = 0; from < columns; from += TERMS) {
            for (int j = from; j < min(from + TERMS, columns); j++, means += centroids) {
                const FloatPair own = x[j * stride];
                for (int i = 0; i < TILE_N; i++) {
                    const float difference = own - load(means + i);
                    parts[i] = fmaf(difference, difference, parts[i]);
                }
            }
            for (int i = 0; i < TILE_N; i++) KL_CARRY(totals[i], parts[i]);
        }
#pragma unroll
        for (int i = 0; i < TILE_N; i++)
            if (first + i < set.k)
                nearest.add(label, first + i, totals[i] + __ldg(split.scatters + set.first + first + i));
    }
    return nearest;
}

/* `rows` is scratch memory: [column][thread]. Lane s keeps the warp's sum for set s. */
template <typename T>
__global__ void __launch_bounds__(THREADS)
    silhouette_kernel(kl_block block, const __grid_constant__ kl_silhouette_pass pass, SplitMeans split,
                      FloatPair *rows)
{
    FloatPair *x = rows + grid_thread();
    kl_fixed_sum total = {};
    for (int64_t row = grid_thread(); row - lane() < block.rows; row += grid_threads()) {
        const T *given = static_cast<const T *>(block.data) + min(row, block.rows - 1) * block.columns;
        float norm = 0;
        for (int64_t j = 0; j < block.columns; j++) {
            const FloatPair pair =
                FloatPair::of(fma(double(given[j]), pass.scale, -pass.origin[j]) * pass.gain);
            x[j * grid_threads()] = pair;
            norm = fmaf(pair.high, pair.high, norm);
        }
        for (int s = 0; s < pass.sets.count; s++) {
            const kl_set set = pass.sets.list[s];
            kl_fixed_sum sum = {};
            if (row < block.rows) {
                const Nearest found =
                    scan_set(x, grid_threads(), int(block.columns), split, pass.sets.centroids, set,
                             kl_label(pass.labels, set.slot, row));
                kl_silhouette_row(&pass, set, row, given, block.dtype, block.columns,
                                  {double(found.own), double(found.other), 0, found.neighbor},
                                  found.is_accurate(norm, pass.values), &sum);
            }
            sum = sum_across_warp(sum);
            if (lane() == s) total = kl_fixed_join(total, sum);
        }
    }
    if (lane() >= pass.sets.count) return;
    add_to(&pass.sums[pass.sets.list[lane()].slot].high, total.high);
    add_to(&pass.sums[pass.sets.list[lane()].slot].low, total.low);
}

} // namespace

void silhouette_in_float32(kl_device *device, kl_block block, const kl_silhouette_pass &pass)
{
    Scratch scratch(device);
    const int64_t count = pass.sets.centroids * block.columns;
    const SplitMeans split = {scratch.take<FloatPair>(count + TILE_N),
                              scratch.take<float>(pass.sets.centroids)};
    launch(device, {"prepare", 0, kl_divide_up(count, THREADS), THREADS}, split_means_kernel, pass,
           block.columns, split);
    with_float(block.dtype, [&](auto element) {
        const auto kernel = silhouette_kernel<decltype(element)>;
        const int64_t most = KL_MIN(resident_blocks(device, kernel, THREADS, 0),
                                    1 + scratch_room(device) / (THREADS * 8 * block.columns)),
                      blocks = KL_MIN(kl_divide_up(block.rows, THREADS), most);
        launch(device, {"score", bytes_of(block), blocks, THREADS}, kernel, block, pass, split,
               scratch.take<FloatPair>(blocks * THREADS * block.columns));
    });
}

} // namespace kl
