/* All-pairs distances summed by cluster, on CUDA cores (see kernels/cluster/pairwise.h).
 *
 * A thread keeps a register tile of 1 to 4 queries by 16 other rows. The whole warp walks the same other
 * rows, staged in shared memory, so their loads are broadcasts, and the branch that flushes a sum never
 * diverges. */
#include "kernels/cuda/cluster/pairwise.cuh"
#include "kernels/cuda/elements.cuh"

namespace kl {
namespace {

constexpr int THREADS = 128, TILE = KL_PAIR_TILE;

/* The tensor cores take Euclidean distances of so many columns. With fewer, near pairs are common and
 * differences cheap. With more, the GEMM's float32 sums would be too long. */
constexpr int MIN_GEMM_COLUMNS = 12, MAX_GEMM_COLUMNS = 1024;

/* One warp's copy of some columns of a tile. */
template <typename T>
struct Stage {
    Values<T, TILE> columns[KL_PAIR_TERMS];

    __device__ void fill(const T *others, int width)
    {
        __syncwarp();
#pragma unroll
        for (int j = lane() / 4; j < KL_PAIR_TERMS; j += WARP / 4)
            if (j < width)
                reinterpret_cast<Values<T, 4> *>(&columns[j])[lane() % 4] =
                    reinterpret_cast<const Values<T, 4> *>(others + j * TILE)[lane() % 4];
        __syncwarp();
    }
};

template <bool CITYBLOCK, int EACH, typename T, typename Real>
__device__ void measure_tile(Real (&sums)[TILE][EACH], Stage<T> &stage, const T *queries, const T *others,
                             int columns)
{
    auto for_each = [](auto visit) {
#pragma unroll
        for (int n = 0; n < TILE * EACH; n++) visit(n % TILE, n / TILE);
    };
    constexpr bool CARRIES = sizeof(Real) == sizeof(float);
    volatile Real totals[TILE][EACH]; /* in local memory, which narrow rows never touch */
    memset(sums, 0, sizeof sums);
    for (int from = 0; from < columns; from += KL_PAIR_TERMS) {
        if (CARRIES && from > 0)
            for_each([&](int i, int q) {
                Real total = from > KL_PAIR_TERMS ? totals[i][q] : 0;
                KL_CARRY(total, sums[i][q]);
                totals[i][q] = total;
            });
        const int width = min(int{KL_PAIR_TERMS}, columns - from);
        stage.fill(others + from * TILE, width);
#pragma unroll 4
        for (int j = 0; j < width; j++, queries += TILE) {
            const Values<T, TILE> other = stage.columns[j];
            const auto own = *reinterpret_cast<const Values<T, EACH> *>(queries);
            for_each([&](int i, int q) {
                const Real difference = own.at[q] - other.at[i];
                sums[i][q] =
                    CITYBLOCK ? sums[i][q] + fabs(difference) : fma(difference, difference, sums[i][q]);
            });
        }
    }
    if (CARRIES && columns > KL_PAIR_TERMS) for_each([&](int i, int q) { sums[i][q] += totals[i][q]; });
    if (!CITYBLOCK) for_each([&](int i, int q) { sums[i][q] = root(sums[i][q]); });
}

/* A thread takes EACH neighbouring queries, and `share` of the other rows.  */
template <typename T, bool CITYBLOCK, int SETS, int EACH>
__global__ void __launch_bounds__(THREADS, 3)
    pairs_kernel(kl_block block, kl_pairwise_pass pass, int64_t share, DistanceSums<Difference<T>> sums)
{
    using Real = Difference<T>;
    const int64_t query_count = block.rows * TILE, across = kl_divide_up(query_count, THREADS * EACH);
    const int64_t wanted = (blockIdx.x % across * THREADS + threadIdx.x) * EACH,
                  begin = blockIdx.x / across * share;
    const int64_t query = min(wanted, query_count - EACH); /* a lane past the end still helps to stage */
    __shared__ Stage<T> stages[THREADS / WARP];
    if (wanted - lane() * EACH >= query_count) return;
    const T *queries = static_cast<const T *>(block.data) + query / TILE * block.columns + query % TILE;

    Real run[EACH] = {}, pending[SETS][EACH] = {};
    auto flush = [&](int64_t other, uint32_t ends) {
#pragma unroll
        for (int s = 0; s < SETS; s++)
            for (int q = 0; q < EACH; q++) pending[s][q] += run[q];
        for (Real &sum : run) sum = 0;
#pragma unroll
        for (int s = 0; s < SETS; s++) {
            if (!(ends >> s & 1)) continue;
            int64_t *total = sums.at(pass.sets.list[s].first + kl_label(pass.other_labels, s, other), query);
            for (int q = 0; q < EACH; q++) {
                if (wanted == query) sums.add(total + q, pending[s][q]);
                pending[s][q] = 0;
            }
        }
    };
    for (int64_t first = begin; first < min(begin + share, pass.other_count); first += TILE) {
        Real distances[TILE][EACH];
        measure_tile<CITYBLOCK>(distances, stages[threadIdx.x / WARP], queries,
                                static_cast<const T *>(pass.others) + first * pass.columns,
                                int(pass.columns));
        uint32_t early_ends = 0, last_ends = 0;
#pragma unroll
        for (int i = 0; i < TILE; i += 4) {
            const uint4 ends = __ldg(reinterpret_cast<const uint4 *>(pass.ends + first + i));
            early_ends |= last_ends | ends.x | ends.y | ends.z;
            last_ends = ends.w;
        }
        if (!early_ends) {
#pragma unroll
            for (int q = 0; q < EACH; q++) {
#pragma unroll
                for (int i = TILE - 1; i > 0; i--)
                    distances[i & (i - 1)][q] += distances[i][q]; /* a pairwise sum */
                run[q] += distances[0][q];
            }
            if (last_ends) flush(first + TILE - 1, last_ends);
            continue;
        }

        Real indexed[TILE][EACH]; /* in local memory, so that the loop below need not be unrolled */
        memcpy(indexed, distances, sizeof indexed);
#pragma unroll 1
        for (int i = 0; i < TILE; i++) {
            uint32_t ends = __ldg(pass.ends + first + i);
            for (int q = 0; q < EACH; q++) run[q] += indexed[i][q];
            if (ends) flush(first + i, ends);
        }
    }
}

__device__ void add_across_warp(kl_fixed_sum *total, kl_fixed_sum own)
{
    own = sum_across_warp(own);
    if (lane() < 2) add_to(lane() ? &total->low : &total->high, lane() ? own.low : own.high);
}

/* A block packs one tile. */
template <typename T>
__global__ void pack_kernel(kl_block block, kl_pack_pass pass)
{
    const int64_t at = int64_t{blockIdx.x} * TILE + threadIdx.x % TILE,
                  row = at < pass.count ? pass.rows[at] : -1;
    T *tile = static_cast<T *>(pass.tiles) + int64_t{blockIdx.x} * TILE * block.columns + threadIdx.x % TILE;
    for (int64_t j = threadIdx.x / TILE; j < block.columns; j += THREADS / TILE)
        tile[j * TILE] =
            row < 0 ? 0 : T(kl_read_real(block.data, block.dtype, row * block.columns + j) * pass.scale);
}

/* Turns the summed distances into doubles, in place, and then into silhouettes. A block serves one set. */
__global__ void silhouette_kernel(kl_pairwise_pass pass, int64_t queries)
{
    const int s = int(blockIdx.x % pass.sets.count);
    const int64_t query = int64_t{blockIdx.x} / pass.sets.count * THREADS + threadIdx.x;
    kl_pair_totals own = {};
    if (query < queries) {
        const DistanceSums<double> sums(pass, queries);
        const kl_set set = pass.sets.list[s];
        for (int32_t c = set.first; c < set.first + set.k; c++)
            pass.sums[c * queries + query] = sums.value(sums.at(c, query));
        kl_silhouette_from_sums(&pass, s, pass.sums + query, queries, query, &own);
    }
    add_across_warp(&pass.totals[s].values, own.values);
    add_across_warp(&pass.totals[s].squares, own.squares);
}

/* Writes tiles of doubles as pairs of floats, about the first row of `origin`, and times `unit`. */
__global__ void split_kernel(const double *tiles, int64_t count, int64_t columns, const double *origin,
                             double unit, FloatPair *pairs)
{
    const int64_t i = grid_thread();
    if (i < count) pairs[i] = FloatPair::of((tiles[i] - origin[i / TILE % columns * TILE]) * unit);
}

template <typename T, int SETS, int EACH>
void sum_by_differences(kl_device *device, kl_block block, const kl_pairwise_pass &pass)
{
    auto kernel = pass.cityblock ? pairs_kernel<T, true, SETS, EACH> : pairs_kernel<T, false, SETS, EACH>;
    int64_t across = kl_divide_up(block.rows * TILE, THREADS * EACH);
    int64_t shares = kl_divide_up(16 * resident_blocks(device, kernel, THREADS, 0), across),
            share = kl_round_up(kl_divide_up(pass.other_count, shares), KL_PAIR_FLUSH_ROWS);
    launch(device, {"pairs", bytes_of(block), across * kl_divide_up(pass.other_count, share), THREADS},
           kernel, block, pass, share, DistanceSums<Difference<T>>(pass, block.rows * TILE));
}

template <typename T>
void sum_pairs(kl_device *device, kl_block block, const kl_pairwise_pass &pass)
{
    if constexpr (!std::is_same_v<T, double>)
        if (!pass.cityblock && pass.columns >= MIN_GEMM_COLUMNS && pass.columns <= MAX_GEMM_COLUMNS)
            return pairwise_gemm<T>(device, block, pass);
    if (pass.sets.count == 1) sum_by_differences<T, 1, 16 / sizeof(T)>(device, block, pass);
    else sum_by_differences<T, KL_PAIR_SETS, 8 / sizeof(T)>(device, block, pass);
}

/* Splits the queries, and the other rows a piece at a time. Both are scaled to the sums' unit, which suits
 * float32's range. */
void sum_as_float_pairs(kl_device *device, kl_block block, const kl_pairwise_pass &pass)
{
    const int64_t columns = pass.columns,
                  piece = kl_round_up(KL_MIN(pass.other_count, 1 + scratch_room(device) / (8 * columns)),
                                      KL_PAIR_FLUSH_ROWS);
    Scratch scratch(device);
    FloatPair *queries = scratch.take<FloatPair>(block.rows * block.columns),
              *others = scratch.take<FloatPair>(piece * columns);
    const double *origin = static_cast<const double *>(block.data);
    auto split = [&](const double *tiles, int64_t rows, FloatPair *pairs) {
        const int64_t count = kl_round_up(rows, TILE) * columns;
        launch(device, {"pack", 16 * count, kl_divide_up(count, THREADS), THREADS}, split_kernel, tiles,
               count, columns, origin, pass.limbs.unit, pairs);
    };
    split(origin, block.rows * TILE, queries);
    block.data = queries;
    for (int64_t first = 0; first < pass.other_count; first += piece) {
        kl_pairwise_pass part = pass;
        part.other_count = KL_MIN(piece, pass.other_count - first);
        part.others = others;
        part.other_labels.data =
            static_cast<char *>(pass.other_labels.data) + first * (pass.other_labels.wide ? 4 : 1);
        part.ends += first;
        part.limbs.unit = 1;
        split(static_cast<const double *>(pass.others) + first * columns, part.other_count, others);
        sum_pairs<FloatPair>(device, block, part);
    }
}

} // namespace

void pack_tiles(kl_device *device, kl_block block, const kl_pack_pass *pass)
{
    launch(device, {"pack", bytes_of(block), kl_divide_up(pass->count, TILE), THREADS},
           pass->dtype == KL_FLOAT32 ? pack_kernel<float> : pack_kernel<double>, block, *pass);
}

void pairwise_sums(kl_device *device, kl_block block, const kl_pairwise_pass *pass)
{
    if (block.dtype == KL_FLOAT32) sum_pairs<float>(device, block, *pass);
    else if (pass->suits_float_pairs && KL_PAIR_FLUSH_ROWS * 8 * pass->columns <= scratch_room(device))
        sum_as_float_pairs(device, block, *pass);
    else sum_pairs<double>(device, block, *pass);
}

void pairwise_silhouette(kl_device *device, int64_t queries, const kl_pairwise_pass *pass)
{
    launch(device, {"score", 0, kl_divide_up(queries, THREADS) * pass->sets.count, THREADS},
           silhouette_kernel, *pass, queries);
}

} // namespace kl
