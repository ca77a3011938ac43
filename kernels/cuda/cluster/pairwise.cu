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

/* With fewer columns, near pairs are common and differences cheap. */
constexpr int MIN_FOR_PRODUCTS = 12;

/* What is summed along the columns: absolute differences, squared differences, or dot products. */
enum Form { ABSOLUTES, SQUARES, PRODUCTS };

template <typename T, int COUNT>
struct alignas(sizeof(T) * COUNT < 16 ? sizeof(T) * COUNT : 16) Values {
    T at[COUNT];
};

/* One warp's copy of up to 32 columns of a tile. */
template <typename T>
struct Stage {
    Values<T, TILE> columns[WARP], norms;
};

/* For PRODUCTS, the tile's first row c stays as it is, and each other row y becomes -2 (y - c). A lane stages
 * a quarter of a column at a time, always of the same four rows, and adds their |y - c|^2 to `norms`. */
template <Form FORM, typename T>
__device__ void stage_columns(Stage<T> &stage, const T *others, int width, T (&norms)[4])
{
    __syncwarp();
#pragma unroll
    for (int j = lane() / 4; j < WARP; j += WARP / 4) {
        if (j >= width) break;
        Values<T, 4> part = reinterpret_cast<const Values<T, 4> *>(others + j * TILE)[lane() % 4];
        T first = __ldg(others + j * TILE);
        for (int i = 0; FORM == PRODUCTS && i < 4; i++) {
            T offset = part.at[i] - first;
            norms[i] = fma(offset, offset, norms[i]);
            part.at[i] = i == 0 && lane() % 4 == 0 ? first : -2 * offset;
        }
        reinterpret_cast<Values<T, 4> *>(&stage.columns[j])[lane() % 4] = part;
    }
    __syncwarp();
}

/* For PRODUCTS, sums[0] is |x - c|^2, and the others are -2 (x - c).(y - c). */
template <Form FORM, int EACH, typename T>
__device__ void sum_columns(T (&sums)[TILE][EACH], Stage<T> &stage, const T *queries, const T *others,
                            int columns)
{
    T norms[4] = {};
    memset(sums, 0, sizeof sums);
    for (int from = 0; from < columns; from += WARP) {
        int width = min(WARP, columns - from);
        stage_columns<FORM>(stage, others + from * TILE, width, norms);
#pragma unroll 4
        for (int j = 0; j < width; j++, queries += TILE) {
            const Values<T, TILE> other = stage.columns[j];
            const auto own = *reinterpret_cast<const Values<T, EACH> *>(queries);
#pragma unroll
            for (int q = 0; q < EACH; q++) {
                for (int i = 0; i < TILE; i++) {
                    T difference = own.at[q] - other.at[FORM == PRODUCTS ? 0 : i];
                    sums[i][q] = FORM == ABSOLUTES
                                     ? sums[i][q] + fabs(difference)
                                     : fma(difference, FORM == PRODUCTS && i > 0 ? other.at[i] : difference,
                                           sums[i][q]);
                }
            }
        }
    }
    for (int i = 0; FORM == PRODUCTS && i < 4; i++) {
        for (int distance = 4; distance < WARP; distance *= 2)
            norms[i] += __shfl_xor_sync(WHOLE_WARP, norms[i], distance);
        if (lane() < 4) stage.norms.at[4 * lane() + i] = norms[i];
    }
    __syncwarp();
}

/* Dot products take half the work of differences. Taken about the tile's own first row, which sorting has put
 * near the rest, they seldom cancel. False if any in the warp lost more than three bits. */
template <int EACH, typename T>
__device__ bool squares_by_products(T (&squares)[TILE][EACH], Stage<T> &stage, const T *queries,
                                    const T *others, int columns)
{
    sum_columns<PRODUCTS>(squares, stage, queries, others, columns);
    const Values<T, TILE> norms = stage.norms;
    T least_margin = 0;
#pragma unroll
    for (int i = 1; i < TILE; i++) {
        for (int q = 0; q < EACH; q++) {
            T both_norms = squares[0][q] + norms.at[i];
            squares[i][q] += both_norms;
            least_margin = fmin(least_margin, fma(T{8}, squares[i][q], -both_norms));
        }
    }
    return __all_sync(WHOLE_WARP, least_margin >= 0);
}

template <bool CITYBLOCK, int EACH, typename T>
__device__ void measure_tile(T (&distances)[TILE][EACH], Stage<T> &stage, const T *queries, const T *others,
                             int columns)
{
    constexpr bool IS_FLOAT32 = sizeof(T) == 4; /* whose products are for the tensor cores */
    if (CITYBLOCK || IS_FLOAT32 || columns < MIN_FOR_PRODUCTS ||
        !squares_by_products(distances, stage, queries, others, columns))
        sum_columns<CITYBLOCK ? ABSOLUTES : SQUARES>(distances, stage, queries, others, columns);
#pragma unroll
    for (int i = 0; !CITYBLOCK && i < TILE; i++)
        for (int q = 0; q < EACH; q++) distances[i][q] = root(distances[i][q]);
}

/* A thread takes EACH neighbouring queries, and `share` of the other rows. `sums` is [centroid][query]. */
template <typename T, bool CITYBLOCK, int SETS, int EACH>
__global__ void __launch_bounds__(THREADS, 3)
    pairs_kernel(kl_block block, kl_pairwise_pass pass, int64_t share, double *sums)
{
    const int64_t query_count = block.rows * TILE, across = kl_divide_up(query_count, THREADS * EACH);
    const int64_t wanted = (blockIdx.x % across * THREADS + threadIdx.x) * EACH,
                  begin = blockIdx.x / across * share;
    const int64_t query = min(wanted, query_count - EACH); /* a lane past the end still helps to stage */
    __shared__ Stage<T> stages[THREADS / WARP];
    if (wanted - lane() * EACH >= query_count) return;
    const T *queries = static_cast<const T *>(block.data) + query / TILE * block.columns + query % TILE;

    T run[EACH] = {}, pending[SETS][EACH] = {};
    for (int64_t first = begin; first < min(begin + share, pass.other_count); first += TILE) {
        T distances[TILE][EACH];
        measure_tile<CITYBLOCK>(distances, stages[threadIdx.x / WARP], queries,
                                static_cast<const T *>(pass.others) + first * pass.columns,
                                int(pass.columns));
        uint32_t any_end = 0;
#pragma unroll
        for (int i = 0; i < TILE; i += 4) {
            uint4 ends = __ldg(reinterpret_cast<const uint4 *>(pass.ends + first + i));
            any_end |= ends.x | ends.y | ends.z | ends.w;
        }
        if (!any_end) {
            for (int q = 0; q < EACH; q++) {
                for (int i = 1; i < TILE; i++) distances[0][q] += distances[i][q];
                run[q] += distances[0][q];
            }
            continue;
        }

        T indexed[TILE][EACH]; /* in local memory, so that the loop below need not be unrolled */
        memcpy(indexed, distances, sizeof indexed);
#pragma unroll 1
        for (int i = 0; i < TILE; i++) {
            uint32_t ends = __ldg(pass.ends + first + i);
            for (int q = 0; q < EACH; q++) run[q] += indexed[i][q];
            if (!ends) continue;
#pragma unroll
            for (int s = 0; s < SETS; s++)
                for (int q = 0; q < EACH; q++) pending[s][q] += run[q];
            for (T &sum : run) sum = 0;
#pragma unroll
            for (int s = 0; s < SETS; s++) {
                if (!(ends >> s & 1)) continue;
                double *total =
                    sums +
                    (pass.sets.list[s].first + kl_label(pass.other_labels, s, first + i)) * query_count +
                    query;
                for (int q = 0; q < EACH; q++) {
                    if (wanted == query) atomicAdd(total + q, double(pending[s][q]));
                    pending[s][q] = 0;
                }
            }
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

/* Turns the summed distances into silhouettes. A block serves one set. */
__global__ void silhouette_kernel(kl_pairwise_pass pass, int64_t queries)
{
    const int s = int(blockIdx.x % pass.sets.count);
    const int64_t query = int64_t{blockIdx.x} / pass.sets.count * THREADS + threadIdx.x;
    kl_pair_totals own = {};
    if (query < queries) kl_silhouette_from_sums(&pass, s, pass.sums + query, queries, query, &own);
    add_across_warp(&pass.totals[s].values, own.values);
    add_across_warp(&pass.totals[s].squares, own.squares);
}

template <typename T, int SETS, int EACH>
void sum_pairs(kl_device *device, kl_block block, const kl_pairwise_pass *pass, double *sums)
{
    auto kernel = pass->cityblock ? pairs_kernel<T, true, SETS, EACH> : pairs_kernel<T, false, SETS, EACH>;
    int64_t across = kl_divide_up(block.rows * TILE, THREADS * EACH);
    int64_t shares = kl_divide_up(16 * resident_blocks(device, kernel, THREADS, 0), across),
            share = kl_round_up(kl_divide_up(pass->other_count, shares), KL_PAIR_FLUSH_ROWS);
    launch(device, {"pairs", bytes_of(block), across * kl_divide_up(pass->other_count, share), THREADS},
           kernel, block, *pass, share, sums);
}

} // namespace

void pack_tiles(kl_device *device, kl_block block, const kl_pack_pass *pass)
{
    launch(device, {"pack", bytes_of(block), kl_divide_up(pass->count, TILE), THREADS},
           pass->dtype == KL_FLOAT32 ? pack_kernel<float> : pack_kernel<double>, block, *pass);
}

void pairwise_sums(kl_device *device, kl_block block, const kl_pairwise_pass *pass)
{
    if (block.dtype == KL_FLOAT32 && !pass->cityblock && pass->columns >= MIN_FOR_PRODUCTS)
        return pairwise_gemm(device, block, pass);
    with_float(block.dtype, [&](auto element) {
        using T = decltype(element);
        if (pass->sets.count == 1) sum_pairs<T, 1, 16 / sizeof(T)>(device, block, pass, pass->sums);
        else sum_pairs<T, KL_PAIR_SETS, 8 / sizeof(T)>(device, block, pass, pass->sums);
    });
}

void pairwise_silhouette(kl_device *device, int64_t queries, const kl_pairwise_pass *pass)
{
    launch(device, {"score", 0, kl_divide_up(queries, THREADS) * pass->sets.count, THREADS},
           silhouette_kernel, *pass, queries);
}

} // namespace kl
