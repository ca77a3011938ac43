/* The assignment pass, and its two rechecks of the rows that the filter left ambiguous (see
 * assign.cuh).
 *
 * The top-two recheck gives a warp to each row, with the columns across its lanes. The full recheck takes 4
 * rows by 32 centroids a warp, with a centroid in each lane, since the canonical distance must add its
 * columns in order. */
#include <cfloat>

#include "kernels/cuda/cluster/assign.cuh"
#include "kernels/cuda/elements.cuh"
#include "kernels/cuda/float_pair.cuh"

namespace kl {
namespace {

constexpr int THREADS = 128, BATCH = 4, MAX_WARPS = 16, AT_ONCE = 16;

/* Each of these two compares a row's distances from two centroids, with a whole warp. It returns the first
 * less the second, or 0 if that is within its rounding.
 *
 * In float32, it takes direct differences of the filter's coordinates. Rounding those moves a squared
 * distance D by at most 2 sqrt(D) (|x| + |c|) <= 2 |x|^2 + 4 D, in units of 2^-24. A lane's sum and the
 * warp's add columns / 32 + 11 of D. */
template <typename T>
__device__ float compare_in_float32(const T *x, int columns, const kl_assign_pass &pass, const T *origin,
                                    const float4 *first, const float4 *second)
{
    const bool aligned = columns % 4 == 0 && reinterpret_cast<uintptr_t>(x) % 16 == 0;
    float sums[3] = {};
#pragma unroll 3
    for (int vec4 = lane(); 4 * vec4 < columns; vec4 += WARP) {
        Values<T, 4> own = {};
        if (aligned) own = load_words(reinterpret_cast<const Values<T, 4> *>(x) + vec4);
        for (int i = 0; !aligned && i < 4; i++)
            own.at[i] = 4 * vec4 + i < columns ? __ldg(x + 4 * vec4 + i) : 0;
        const auto offset = load_words(reinterpret_cast<const Values<T, 4> *>(origin) + vec4);
        const Values<float, 4> rows_of_b[] = {
            load_words(reinterpret_cast<const Values<float, 4> *>(first + vec4)),
            load_words(reinterpret_cast<const Values<float, 4> *>(second + vec4))};
        for (int i = 0; i < 4; i++) {
            const float value = float(fma(own.at[i], T(pass.scale), -offset.at[i]) * T(pass.gain));
            for (int c = 0; c < 2; c++) {
                const float difference = fmaf(rows_of_b[c].at[i], 0.5F, value);
                sums[c] = fmaf(difference, difference, sums[c]);
            }
            sums[2] = fmaf(value, value, sums[2]);
        }
    }
    for (int distance = WARP / 2; distance > 0; distance /= 2)
        for (float &sum : sums) sum += __shfl_xor_sync(WHOLE_WARP, sum, distance);
    const float error = 0x1p-24F * (5 * sums[2] + float(columns / 32 + 17) * (sums[0] + sums[1])) + 0x1p-80F;
    return fabsf(sums[0] - sums[1]) > error ? sums[0] - sums[1] : 0;
}

/* In float64, it adds the canonical distance's terms in another order. */
template <typename T>
__device__ double compare_in_float64(const T *x, int columns, double scale, const double *first,
                                     const double *second)
{
    double2 sums = {};
    for (int j = lane(); j < columns; j += WARP)
        sums = {kl_distance_step(sums.x, double(__ldg(x + j)), scale, __ldg(first + j)),
                kl_distance_step(sums.y, double(__ldg(x + j)), scale, __ldg(second + j))};
    sums = across_warp(sums, [](double2 p, double2 q) { return double2{p.x + q.x, p.y + q.y}; });
    return fabs(sums.x - sums.y) > (columns + 8) * 2 * DBL_EPSILON * (sums.x + sums.y) + DBL_MIN
               ? sums.x - sums.y
               : 0;
}

/* Settles one row with a whole warp. If neither comparison can, it goes on to the full recheck. */
template <typename T>
__device__ void settle(TopTwo entry, kl_block block, const kl_assign_pass &pass, const T *origin,
                       AmbiguousRows ambiguous)
{
    const int columns = int(block.columns);
    const kl_set set = pass.sets.list[entry.set];
    const T *x = static_cast<const T *>(block.data) + entry.row * block.columns;
    const int64_t a = set.first + entry.labels[0], b = set.first + entry.labels[1],
                  vec4s = kl_divide_up(columns, 4);
    double lead = compare_in_float32(x, columns, pass, origin, ambiguous.packed + a * vec4s,
                                     ambiguous.packed + b * vec4s);
    if (lead == 0)
        lead = compare_in_float64(x, columns, pass.scale, pass.centroids + a * columns,
                                  pass.centroids + b * columns);
    if (lane() > 0) return;
    if (lead == 0) ambiguous.mark(entry.set, entry.row);
    else kl_set_label(pass.labels, set.slot, entry.row, lead < 0 ? entry.labels[0] : entry.labels[1]);
}

/* The top-two recheck. Most lists are empty, so a warp takes up to 32, and a lane reads the entries of each.
 * They are far apart, since neighbours are often full together. The lanes' rows are all prefetched before the
 * first is settled. */
template <typename T>
__global__ void __launch_bounds__(THREADS)
    top_two_kernel(kl_block block, kl_assign_pass pass, const T *origin, TopTwoLists top_two,
                   AmbiguousRows ambiguous)
{
    constexpr int PREFETCHED = 64 / sizeof(T);
    const int64_t own = grid_thread() / WARP + lane() * (grid_threads() / WARP);
    const int length = own < top_two.list_count ? top_two.counts[own] : 0;
    for (int i = 0; const unsigned owners = __ballot_sync(WHOLE_WARP, i < length); i++) {
        const TopTwo mine = i < length ? load_words(top_two.lists + own * top_two.capacity + i) : TopTwo{};
        auto for_each = [&](auto visit) {
            for (unsigned left = owners; left; left &= left - 1) {
                auto theirs = [&](int32_t word) {
                    return __shfl_sync(WHOLE_WARP, word, __ffs(int(left)) - 1);
                };
                visit(TopTwo{
                    theirs(mine.row), theirs(mine.set), {theirs(mine.labels[0]), theirs(mine.labels[1])}});
            }
        };
        for_each([&](TopTwo entry) {
            for (int j = lane() * PREFETCHED; j < int(block.columns); j += WARP * PREFETCHED)
                prefetch_to_l2(static_cast<const T *>(block.data) + entry.row * block.columns + j);
        });
        for_each([&](TopTwo entry) { settle(entry, block, pass, origin, ambiguous); });
    }
}

/* An argmin so far. Ties go to the lowest label. */
struct Nearest {
    double distance = double(INFINITY);
    int64_t label = INT64_MAX;
};

__device__ Nearest nearer(Nearest a, Nearest b)
{
    return b.distance < a.distance || (b.distance == a.distance && b.label < a.label) ? b : a;
}

/* One warp's shared memory: 32 columns of a batch of rows, and at the end its argmin for each row. */
struct alignas(16) Stage {
    double at[WARP][BATCH];
    Nearest chosen[BATCH];
};

/* Adds COUNT staged columns to the batch's distances, and steps `centroid` past them. They are all loaded
 * before the first is used, or each would wait its whole latency. */
template <int COUNT>
__device__ void add_columns(double (&sums)[BATCH], const Stage &stage, int first, const double *&centroid,
                            const kl_assign_pass &pass)
{
    double coordinates[COUNT];
#pragma unroll
    for (int j = 0; j < COUNT; j++, centroid += pass.sets.centroids) coordinates[j] = *centroid;
    __syncwarp(); /* keeps the compiler from moving the loads down */
#pragma unroll
    for (int j = 0; j < COUNT; j++)
        for (int r = 0; r < BATCH; r++)
            sums[r] = kl_distance_step(sums[r], stage.at[first + j][r], pass.scale, coordinates[j]);
}

/* Labels a batch of rows by the canonical distance. The block's warps take 32 centroids each in turn, one a
 * lane. The rows share each load of a centroid's column, and their dependent FMA chains overlap. */
template <typename T>
__device__ void recheck_batch(const int64_t (&rows)[BATCH], kl_block block, const kl_assign_pass &pass,
                              kl_set set, const double *transposed)
{
    extern __shared__ Stage stages[];
    Stage &stage = stages[threadIdx.x / WARP];
    const T *x = static_cast<const T *>(block.data);
    Nearest best[BATCH];
    for (int32_t wanted = int(threadIdx.x); wanted - lane() < set.k; wanted += int(blockDim.x)) {
        const int32_t label = min(wanted, set.k - 1);
        const double *centroid = transposed + set.first + label;
        double sums[BATCH] = {};
        for (int64_t column = 0; column < block.columns; column += WARP) {
            int width = int(min(int64_t{WARP}, block.columns - column));
            __syncwarp();
            for (int r = 0; r < BATCH && lane() < width; r++)
                stage.at[lane()][r] = double(__ldg(x + rows[r] * block.columns + column + lane()));
            __syncwarp();
            int j = 0;
            for (; j + AT_ONCE <= width; j += AT_ONCE) add_columns<AT_ONCE>(sums, stage, j, centroid, pass);
            for (; j < width; j++) add_columns<1>(sums, stage, j, centroid, pass);
        }
        for (int r = 0; r < BATCH; r++) best[r] = nearer(best[r], {sums[r], label});
    }
    for (int r = 0; r < BATCH; r++) {
        if (r == 0 || rows[r] != rows[r - 1]) best[r] = across_warp(best[r], nearer);
        else best[r] = best[r - 1];
        if (lane() == 0) stage.chosen[r] = best[r];
    }
    __syncthreads();
#pragma unroll
    for (int r = 0; r < BATCH; r++) {
        if (threadIdx.x != r) continue;
        Nearest choice;
        for (unsigned warp = 0; warp < blockDim.x / WARP; warp++)
            choice = nearer(choice, stages[warp].chosen[r]);
        kl_set_label(pass.labels, set.slot, rows[r],
                     choice.label == INT64_MAX ? KL_NO_LABEL : int32_t(choice.label));
    }
    __syncthreads();
}

/* The full recheck. A block takes `words_a_block` words of one set's bitmap, one a lane in every warp, and
 * rechecks their ambiguous rows in batches. */
template <typename T>
__global__ void __launch_bounds__(MAX_WARPS *WARP)
    recheck_kernel(kl_block block, kl_assign_pass pass, AmbiguousRows ambiguous, int words_a_block)
{
    const int64_t across = gridDim.x / pass.sets.count, first = blockIdx.x % across * words_a_block,
                  s = pass.sets.count - 1 - blockIdx.x / across; /* the largest k come last, so start there */
    uint32_t word = lane() < words_a_block && first + lane() < ambiguous.words
                        ? ambiguous.bitmap[s * ambiguous.words + first + lane()]
                        : 0;
    while (__any_sync(WHOLE_WARP, word)) {
        int64_t rows[BATCH], row = 0; /* a short batch repeats its last row */
#pragma unroll
        for (int r = 0; r < BATCH; r++) {
            int owner = __ffs(int(__ballot_sync(WHOLE_WARP, word))) - 1;
            if (owner >= 0)
                row = (first + owner) * WARP + __ffs(int(__shfl_sync(WHOLE_WARP, word, owner))) - 1;
            if (lane() == owner) word &= word - 1;
            rows[r] = row;
        }
        recheck_batch<T>(rows, block, pass, pass.sets.list[s], ambiguous.transposed);
    }
}

void recheck_ambiguous(kl_device *device, kl_block block, const kl_assign_pass &pass, AmbiguousRows ambiguous)
{
    const int64_t warps =
                      KL_MIN(kl_divide_up(kl_clusters_in(pass.sets), 2 * WARP * pass.sets.count), MAX_WARPS),
                  blocks_wanted = state_of(device).multiprocessors * 64 / warps,
                  words_a_block =
                      KL_MIN(WARP, kl_divide_up(ambiguous.words * pass.sets.count, blocks_wanted));
    with_float(block.dtype, [&](auto element) {
        launch(device,
               {"confirm", 0, kl_divide_up(ambiguous.words, words_a_block) * pass.sets.count,
                int(warps) * WARP, warps * int64_t{sizeof(Stage)}},
               recheck_kernel<decltype(element)>, block, pass, ambiguous, int(words_a_block));
    });
}

} // namespace

void recheck_top_two(kl_device *device, kl_block block, const kl_assign_pass &pass, const void *origin,
                     TopTwoLists top_two, AmbiguousRows ambiguous)
{
    with_float(block.dtype, [&](auto element) {
        using T = decltype(element);
        const int64_t lists_a_warp =
            KL_MIN(kl_divide_up(top_two.list_count, 128 * state_of(device).multiprocessors), WARP);
        launch(device,
               {"duels", 0, kl_divide_up(kl_divide_up(top_two.list_count, lists_a_warp) * WARP, THREADS),
                THREADS},
               top_two_kernel<T>, block, pass, static_cast<const T *>(origin), top_two, ambiguous);
    });
}

void assign(kl_device *device, kl_block block, const kl_assign_pass *pass)
{
    Scratch scratch(device);
    const int64_t words = kl_divide_up(block.rows, WARP);
    const AmbiguousRows ambiguous = {
        scratch.take<double>(pass->sets.centroids * block.columns),
        scratch.take<float4>(pass->sets.centroids * kl_divide_up(block.columns, 4)),
        scratch.take<uint32_t>(pass->sets.count * words), words};
    (block.columns <= NARROW_COLUMNS ? filter_narrow : filter_gemm)(device, block, *pass, ambiguous);
    recheck_ambiguous(device, block, *pass, ambiguous);
}

} // namespace kl
