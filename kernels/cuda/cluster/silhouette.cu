/* The squared Euclidean silhouette, as a float64 GEMM of rows by cluster means (see
 * kernels/cluster/silhouette.h).
 *
 * A warp multiplies 32 rows by 32 means at a time, with m16n8k4 float64 MMAs from sm_90 on and shuffles
 * before. The epilogue transposes the tile through shared memory, so that a lane scans one row, and scores
 * each set as it ends. */
#include "kernels/cuda/elements.cuh"

namespace kl {
namespace {

constexpr int THREADS = 128, TILE_N = 32, MMA_N = 8, N_FRAGMENTS = TILE_N / MMA_N, ROWS_EACH = WARP / MMA_N;

#if __CUDA_ARCH__ >= 900
constexpr bool HAS_TENSOR_CORES = true;
#else
constexpr bool HAS_TENSOR_CORES = false;
#endif

/* One m16n8k4 MMA. Lane l holds column l%4 of two rows and of mean l/4, and receives the rows' products with
 * means 2(l%4) and 2(l%4)+1. */
__device__ void mma(double (&upper)[2], double (&lower)[2], double upper_x, double lower_x, double mean)
{
#if __CUDA_ARCH__ >= 900
    asm("mma.sync.aligned.m16n8k4.row.col.f64.f64.f64.f64 {%0,%1,%2,%3}, {%4,%5}, {%6}, {%0,%1,%2,%3};"
        : "+d"(upper[0]), "+d"(upper[1]), "+d"(lower[0]), "+d"(lower[1])
        : "d"(upper_x), "d"(lower_x), "d"(mean));
#else
    for (int column = 0; column < 4; column++) {
        const double a = __shfl_sync(WHOLE_WARP, upper_x, column, 4),
                     b = __shfl_sync(WHOLE_WARP, lower_x, column, 4);
        for (int i = 0; i < 2; i++) {
            const double m = __shfl_sync(WHOLE_WARP, mean, (lane() % 4 * 2 + i) * 4 + column);
            upper[i] = fma(a, m, upper[i]);
            lower[i] = fma(b, m, lower[i]);
        }
    }
#endif
}

/* A lane's neighbouring columns in one step of 4 * WIDTH. */
template <typename T, int WIDTH>
struct alignas(WIDTH * sizeof(T)) Columns {
    T at[WIDTH];
};

/* The B operand: the means of up to 32 sets, end to end. A *place* is a mean's position among them. */
struct Packed {
    double *means;  /* [n tile][step][fragment][lane][WIDTH]: -2 times the centred means */
    double *biases; /* [place]: the centred mean's squared norm, plus the scatter */
    double *origin; /* padded to whole steps */
    int places, steps;
};

/* A warp packs one mean. */
template <int WIDTH>
__global__ void pack_kernel(kl_silhouette_pass pass, int columns, Packed packed)
{
    const int place = int(grid_thread() / WARP);
    const int64_t c = kl_nth_cluster(pass.sets, min(place, packed.places - 1));
    double square = 0;
    for (int j = lane(); j < packed.steps * 4 * WIDTH; j += WARP) {
        const double offset = j < columns ? kl_centred_mean(pass.means[c * columns + j], pass.origin[j]) : 0;
        const int64_t fragment =
            (int64_t{place / TILE_N} * packed.steps + j / (4 * WIDTH)) * N_FRAGMENTS + place % TILE_N / MMA_N;
        packed.means[(fragment * WARP + place % MMA_N * 4) * WIDTH + j % (4 * WIDTH)] = -2 * offset;
        square += offset * offset;
        if (place == 0) packed.origin[j] = j < columns ? pass.origin[j] : 0;
    }
    square = sum_across_warp(square);
    if (lane() == 0) packed.biases[place] = square + pass.clusters[c].scatter;
}

/* One warp's tile of results, as [mean][row]. */
struct Estimates {
    double at[TILE_N][WARP + 2]; /* without the rows' norms; padded against bank conflicts */
    double norms[WARP];
};

template <typename T, int WIDTH>
__device__ void load_columns(Columns<T, WIDTH> (&loaded)[ROWS_EACH], const T *const (&rows)[ROWS_EACH],
                             int first, int columns, bool aligned)
{
    if (aligned) {
        for (int r = 0; r < ROWS_EACH; r++)
            if (first < columns) loaded[r] = *reinterpret_cast<const Columns<T, WIDTH> *>(rows[r] + first);
        return;
    }
    for (int r = 0; r < ROWS_EACH; r++)
        for (int i = 0; i < WIDTH; i++)
            if (first + i < columns) loaded[r].at[i] = __ldg(rows[r] + first + i);
}

template <typename T, int WIDTH>
__device__ void estimate(Estimates &estimates, kl_block block, int64_t first_row, double scale,
                         const Packed &packed, int place, bool finds_norms)
{
    using Doubles = Columns<double, WIDTH>;
    const int columns = int(block.columns);
    const bool aligned = columns % WIDTH == 0 && reinterpret_cast<uintptr_t>(block.data) % 16 == 0;
    const Doubles *means =
        reinterpret_cast<const Doubles *>(packed.means) + int64_t{place} * packed.steps * 4 + lane();
    const T *rows[ROWS_EACH];
    double sums[N_FRAGMENTS][ROWS_EACH][2], norms[ROWS_EACH] = {};
    for (int r = 0; r < ROWS_EACH; r++) {
        rows[r] = static_cast<const T *>(block.data) +
                  min(first_row + r * MMA_N + lane() / 4, block.rows - 1) * columns;
        for (int fragment = 0; fragment < N_FRAGMENTS; fragment++)
            for (int i = 0; i < 2; i++)
                sums[fragment][r][i] = __ldg(packed.biases + place + fragment * MMA_N + lane() % 4 * 2 + i);
    }
    for (int quarter = lane() % 4; quarter < 4 * packed.steps; quarter += 4, means += N_FRAGMENTS * WARP) {
        const Doubles origin = reinterpret_cast<const Doubles *>(packed.origin)[quarter];
        Doubles x[ROWS_EACH];
        Columns<T, WIDTH> given[ROWS_EACH] = {};
        load_columns(given, rows, quarter * WIDTH, columns, aligned);
        for (int r = 0; r < ROWS_EACH; r++) {
            for (int i = 0; i < WIDTH; i++) {
                x[r].at[i] = fma(double(given[r].at[i]), scale, -origin.at[i]);
                if (finds_norms) norms[r] = fma(x[r].at[i], x[r].at[i], norms[r]);
            }
        }
#pragma unroll
        for (int fragment = 0; fragment < N_FRAGMENTS; fragment++) {
            if (!HAS_TENSOR_CORES && place + fragment * MMA_N >= packed.places) break;
            const Doubles mean = means[fragment * WARP];
            for (int i = 0; i < WIDTH; i++)
                for (int r = 0; r < ROWS_EACH; r += 2)
                    mma(sums[fragment][r], sums[fragment][r + 1], x[r].at[i], x[r + 1].at[i], mean.at[i]);
        }
    }
    __syncwarp();
    for (int r = 0; r < ROWS_EACH; r++) {
        for (int fragment = 0; fragment < N_FRAGMENTS; fragment++)
            for (int i = 0; i < 2; i++)
                estimates.at[fragment * MMA_N + lane() % 4 * 2 + i][r * MMA_N + lane() / 4] =
                    sums[fragment][r][i];
        if (!finds_norms) continue;
        for (int distance = 1; distance < 4; distance *= 2)
            norms[r] += __shfl_xor_sync(WHOLE_WARP, norms[r], distance);
        if (lane() % 4 == 0) estimates.norms[r * MMA_N + lane() / 4] = norms[r];
    }
    __syncwarp();
}

/* Updates a row's nearest clusters from `count` of a set's clusters, from `first` on, whose estimates start
 * at `at`. */
template <bool FINDS_NEXT>
__device__ void scan_clusters(kl_mean_distances &nearest, Estimates &estimates, int at, int count,
                              int32_t first, int32_t label)
{
    if (label >= first && label < first + count) {
        double &own = estimates.at[at + label - first][lane()];
        nearest.own = own;
        own = double(INFINITY);
    }
#pragma unroll 4
    for (int i = 0; i < count; i++) {
        const double other = estimates.at[at + i][lane()];
        if (FINDS_NEXT) nearest.next = fmin(nearest.next, fmax(nearest.other, other));
        if (other < nearest.other) nearest = {nearest.own, other, nearest.next, first + i};
    }
}

/* `shares` blocks take the same rows, and divide the sets. Lane s keeps the warp's sum for set s. */
template <typename T, int WIDTH>
__global__ void __launch_bounds__(THREADS, 3)
    silhouette_kernel(kl_block block, const __grid_constant__ kl_silhouette_pass pass, Packed packed,
                      int shares)
{
    __shared__ Estimates of_warp[THREADS / WARP];
    Estimates &estimates = of_warp[threadIdx.x / WARP];
    const int share = int(blockIdx.x) % shares;
    int first_set = 0, first_place = 0;
    while (first_set < pass.sets.count && first_place < int64_t{packed.places} * share / shares)
        first_place += pass.sets.list[first_set++].k;
    const int end_place = int(int64_t{packed.places} * (share + 1) / shares);

    kl_fixed_sum total = {};
    for (int64_t row = int64_t{blockIdx.x / shares} * THREADS + threadIdx.x; row - lane() < block.rows;
         row += gridDim.x / shares * THREADS) {
        for (int s = first_set, place = first_place; place < end_place; s++) {
            const kl_set set = pass.sets.list[s];
            const int32_t label = row < block.rows ? kl_label(pass.labels, set.slot, row) : KL_NO_LABEL;
            kl_mean_distances nearest = kl_no_distances();
            for (int first = 0, count; first < set.k; first += count, place += count) {
                if (place % TILE_N == 0 || place == first_place)
                    estimate<T, WIDTH>(estimates, block, row - lane(), pass.scale, packed,
                                       place - place % TILE_N, place == first_place);
                count = min(set.k - first, TILE_N - place % TILE_N);
                if (pass.values) scan_clusters<true>(nearest, estimates, place % TILE_N, count, first, label);
                else scan_clusters<false>(nearest, estimates, place % TILE_N, count, first, label);
            }
            kl_fixed_sum sum = {};
            if (row < block.rows)
                kl_silhouette_row_by_products(&pass, set, row,
                                              static_cast<const T *>(block.data) + row * block.columns,
                                              sizeof(T) == 4 ? KL_FLOAT32 : KL_FLOAT64, block.columns,
                                              nearest, estimates.norms[lane()], &sum);
            sum = sum_across_warp(sum);
            if (lane() == s) total = kl_fixed_join(total, sum);
        }
    }
    if (lane() >= pass.sets.count) return;
    add_to(&pass.sums[pass.sets.list[lane()].slot].high, total.high);
    add_to(&pass.sums[pass.sets.list[lane()].slot].low, total.low);
}

template <typename T, int WIDTH>
void score_sets(kl_device *device, kl_block block, const kl_silhouette_pass &pass)
{
    Scratch scratch(device);
    const int64_t places = kl_clusters_in(pass.sets), padded = kl_round_up(places, TILE_N),
                  width = kl_round_up(block.columns, 4 * WIDTH);
    const Packed packed = {scratch.take<double>(padded * width), scratch.take<double>(padded),
                           scratch.take<double>(width), int(places), int(width / (4 * WIDTH))};
    launch(device, {"prepare", 0, padded * WARP / THREADS, THREADS}, pack_kernel<WIDTH>, pass,
           int(block.columns), packed);

    /* Each tile of means reads the rows again, so those that are in use at once should fit in a third of L2.
     * A share wastes part of a tile, and so takes at least three. */
    const auto kernel = silhouette_kernel<T, WIDTH>;
    const int64_t resident = resident_blocks(device, kernel, THREADS, 0),
                  blocks = KL_MIN(kl_divide_up(block.rows, THREADS), 8 * resident),
                  in_use = KL_MIN(blocks, resident) * THREADS * block.columns * int64_t{sizeof(T)};
    const int shares = int(KL_MAX(1, KL_MIN(3 * in_use / state_of(device).l2_bytes, places / (3 * TILE_N))));
    launch(device, {"score", bytes_of(block), blocks * shares, THREADS}, kernel, block, pass, packed, shares);
}

} // namespace

void silhouette(kl_device *device, kl_block block, const kl_silhouette_pass *pass)
{
    for (int first = 0; first < pass->sets.count; first += WARP) {
        kl_silhouette_pass part = *pass;
        part.sets = {pass->sets.list + first, pass->sets.host_list + first,
                     KL_MIN(WARP, pass->sets.count - first), pass->sets.centroids};
        if (device->has_slow_float64) silhouette_in_float32(device, block, part);
        else
            with_float(block.dtype, [&](auto element) {
                using T = decltype(element);
                (block.columns <= 4 ? score_sets<T, 1> : score_sets<T, 2>)(device, block, part);
            });
    }
}

} // namespace kl
