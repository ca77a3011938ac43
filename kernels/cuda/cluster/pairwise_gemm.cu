/* All-pairs Euclidean distances, summed by cluster, as a GEMM whose epilogue takes square
 * roots and sums them (see kernels/cluster/pairwise.h).
 *
 * A warp takes 16 queries, and a block 64, 128 or 256. B tiles of 64 other rows by 32 columns come through
 * gemm/pipeline.cuh, in split float16 (Ootomo and Yokota, 2022). A pair whose dot product cancelled, or left
 * float16's range, is recomputed by direct differences. */
#include "kernels/cuda/cluster/pairwise.cuh"
#include "kernels/cuda/cluster/pairwise_pack.cuh"
#include "kernels/cuda/gemm/pipeline.cuh"

namespace kl {
namespace {

constexpr int MAX_THREADS = MAX_QUERIES / MMA_M * WARP;

template <typename T>
__device__ float distance_by_differences(const T *x, const T *y, int columns)
{
    float total = 0, part = 0;
    for (int from = 0; x != y && from < columns; from += KL_PAIR_TERMS) {
#pragma unroll 8
        for (int j = from; j < min(from + KL_PAIR_TERMS, columns); j++) {
            const float difference = load(x + j * PACKED) - load(y + j * PACKED);
            part = fmaf(difference, difference, part);
        }
        KL_CARRY(total, part);
    }
    return root(total);
}

/* The row of the B tile that accumulator i of a fragment belongs to. */
__device__ int other_of(int fragment, int i)
{
    return fragment * MMA_N + lane() % 4 * 2 + i % 2;
}

/* Writes a lane's squared distances in one tile to `totals`, in the accumulators' order. `parts` is working
 * space. */
template <typename T>
__device__ void square_all_by_differences(float *totals, Accumulators &parts, const T *const (&queries)[2],
                                          const T *others, int count, int columns)
{
    int places[N_FRAGMENTS];
    for (int fragment = 0; fragment < N_FRAGMENTS; fragment++)
        places[fragment] =
            int(packed_row<T>(others, columns, min(other_of(fragment, 0), (count - 1) / 2 * 2)) - others);
    memset(parts, 0, sizeof parts);
    for (int from = 0; from < columns; from += KL_PAIR_TERMS) {
#pragma unroll 2
        for (int j = from * PACKED; j < min(from + KL_PAIR_TERMS, columns) * PACKED; j += PACKED) {
            const T x[] = {load(queries[0] + j), load(queries[1] + j)};
            for (int fragment = 0; fragment < N_FRAGMENTS; fragment++) {
                const auto y = *reinterpret_cast<const Values<T, 2> *>(others + j + places[fragment]);
                for (int i = 0; i < 4; i++) {
                    const float difference = x[i / 2] - y.at[i % 2];
                    parts[fragment][i] = fmaf(difference, difference, parts[fragment][i]);
                }
            }
        }
#pragma unroll
        for (int at = 0; at < 4 * N_FRAGMENTS; at++) {
            volatile float &stored = totals[at]; /* registers are too few for these as well */
            float total = from > 0 ? stored : 0;
            KL_CARRY(total, parts[at / 4][at % 4]);
            stored = total;
        }
    }
}

/* One lane's part of two queries' running sums, and of their pending sums in EACH of the sets. Those are
 * in units of the first limb. */
template <typename T, int EACH>
class SumEpilogue {
  public:
    __device__ SumEpilogue(const kl_block &block, const kl_pairwise_pass &pass, const QueryGroup &group,
                           const DistanceSums<float> &totals, int upper)
        : block(block), pass(pass), group(group), totals(totals), upper(upper),
          inverse_gain(1 / group.gain()), norms{group.norms[upper], group.norms[upper + 8]}
    {
    }

    /* Adds one tile's distances. `squares` lack the queries' norms. Bit i of `ends` is set if a sum is
     * flushed after other row `first` + i. */
    __device__ void add(Accumulators &squares, int64_t first, uint64_t ends)
    {
        float least[] = {INFINITY, INFINITY}, parts[4] = {};
#pragma unroll
        for (auto &of_fragment : squares) {
            for (int i = 0; i < 4; i++) {
                of_fragment[i] += norms[i / 2];
                least[i / 2] = fminf(least[i / 2], of_fragment[i]);
                parts[i] += root(of_fragment[i]);
            }
        }
        const float sums[] = {parts[0] + parts[1], parts[2] + parts[3]};
        const bool all_accurate =
            is_accurate(least[0], 0) & is_accurate(least[1], 1) & (sums[0] + sums[1] < INFINITY);
        if (!__all_sync(WHOLE_WARP, all_accurate) || ends << 1) return add_checked(squares, first, ends);
        for (int r = 0; r < 2; r++) runs[r] = fmaf(sums[r], inverse_gain, runs[r]);
        if (ends) flush(first + TILE_N - 1);
    }

  private:
    static constexpr int MAX_ONE_BY_ONE = 3;
    const kl_block &block;
    const kl_pairwise_pass &pass;
    const QueryGroup &group;
    const DistanceSums<float> &totals;
    const int upper;
    const float inverse_gain, norms[2];
    float runs[2] = {}, pending[EACH][2] = {};

    /* Whether a squared distance from the GEMM can be trusted. The other row's norm is at most the query's
     * plus their distance, so a square this large has lost under four bits to cancellation, and none to
     * underflow. */
    __device__ bool is_accurate(float square, int r) const
    {
        return (square >= norms[r] / 4 + float(pass.columns) / 8) & (square < INFINITY);
    }

    /* Adds the running sums to every set's pending sums, and stores those of the sets whose cluster ends at
     * row `other`. */
    __device__ void flush(int64_t other)
    {
        float sums[] = {sum_over_quad(runs[0]) * totals.unit, sum_over_quad(runs[1]) * totals.unit};
        runs[0] = runs[1] = 0;
        for (int r = 0; r < 2 && totals.limbs > 1; r++) store_if_small(sums[r], r, other);
        const uint32_t ends = __ldg(pass.ends + other) >> lane() % 4;
        int32_t clusters[EACH];
#pragma unroll
        for (int i = 0; i < EACH; i++)
            if (ends >> 4 * i & 1) clusters[i] = cluster_of(other, 4 * i + lane() % 4);
#pragma unroll
        for (int i = 0; i < EACH; i++) {
            for (int r = 0; r < 2; r++) pending[i][r] += sums[r];
            if (!(ends >> 4 * i & 1)) continue;
            int64_t *total = totals.at(clusters[i], group.first + upper);
            for (int r = 0; r < 2; r++) {
                if (upper + 8 * r < group.count) totals.add_to_limb(total + 8 * r, 0, pending[i][r]);
                pending[i][r] = 0;
            }
        }
    }

    __device__ int32_t cluster_of(int64_t other, int s) const
    {
        return pass.sets.list[s].first + kl_label(pass.other_labels, s, other);
    }

    /* A float from 2^23 up is a whole number. The rare run that is less goes to every set's limbs at once, so
     * that a pending sum needs only the first. The whole warp goes through these loops together: one that
     * lanes left singly would cost the kernel its uniform registers. */
    __device__ void store_if_small(float &sum, int r, int64_t other) const
    {
        const bool is_small = sum > 0 && sum < 0x1p23F && upper + 8 * r < group.count;
        if (!__any_sync(WHOLE_WARP, is_small)) return;
#pragma unroll 1
        for (int first = 0; first < pass.sets.count; first += 4) {
            float rest = is_small && first + lane() % 4 < pass.sets.count ? sum : 0;
#pragma unroll 1
            for (int limb = 0; limb < totals.limbs; limb++, rest = totals.next_rest(rest))
                if (rest != 0)
                    totals.add_to_limb(
                        totals.at(cluster_of(other, first + lane() % 4), group.first + upper + 8 * r), limb,
                        rest);
        }
        if (is_small) sum = 0;
    }

    /* The slow path of `add`, for a tile with an inaccurate square, or with a flush before its last row. */
    __device__ void add_checked(Accumulators &squares, int64_t first, uint64_t ends)
    {
        float distances[4 * N_FRAGMENTS]; /* in local memory */
        unsigned cancelled = 0;
#pragma unroll
        for (int at = 0; at < 4 * N_FRAGMENTS; at++) {
            distances[at] = root(squares[at / 4][at % 4]) * inverse_gain;
            cancelled |= unsigned{!is_accurate(squares[at / 4][at % 4], at % 4 / 2)} << at;
        }
        const T *queries[] = {query_row<T>(block, pass.columns, group, upper),
                              query_row<T>(block, pass.columns, group, upper + 8)},
                *others = packed_row<T>(pass.others, pass.columns, first);
        const int count = int(min(pass.other_count - first, int64_t{TILE_N}));
        if (__any_sync(WHOLE_WARP, __popc(cancelled) > MAX_ONE_BY_ONE)) {
            square_all_by_differences(distances, squares, queries, others, count, int(pass.columns));
#pragma unroll
            for (int at = 0; at < 4 * N_FRAGMENTS; at++) distances[at] = root(distances[at]);
            cancelled = 0;
        }
        for (; cancelled; cancelled &= cancelled - 1) {
            const int at = __ffs(int(cancelled)) - 1;
            distances[at] = distance_by_differences(
                at % 4 / 2 ? queries[1] : queries[0],
                packed_row<T>(others, pass.columns, min(other_of(at / 4, at), count - 1)), int(pass.columns));
        }
        for (int from = 0, last; from < TILE_N; from = last + 1, ends &= ends - 1) {
            last = ends ? __ffsll(int64_t(ends)) - 1 : TILE_N - 1;
            float parts[2] = {};
            for (int fragment = from / MMA_N; fragment <= last / MMA_N; fragment++)
                for (int i = 0; i < 4; i++)
                    if (other_of(fragment, i) >= from && other_of(fragment, i) <= last)
                        parts[i / 2] += distances[4 * fragment + i];
            for (int r = 0; r < 2; r++) runs[r] += parts[r];
            if (ends) flush(first + last);
        }
    }
};

/* A block takes some of a group's queries, and `share` of the other rows. */
template <typename T, int EACH>
__global__ void __launch_bounds__(MAX_THREADS, 1)
    gemm_kernel(const __grid_constant__ kl_block block, const __grid_constant__ kl_pairwise_pass pass,
                const __grid_constant__ QueryGroup group, const __grid_constant__ DistanceSums<float> sums,
                PackedOthers others, int share, int across)
{
    constexpr int CACHED = 5; /* so many A tiles stay in L1, if the rest bypass it */
    __shared__ BPipeline::Ring ring;
    const int begin = int(blockIdx.x) / across * share, count = min(share, others.count - begin);
    const int warp = int((blockIdx.x % across * blockDim.x + threadIdx.x) / WARP);
    BPipeline pipeline(ring, others.tiles + int64_t{begin / TILE_N} * group.k_tiles,
                       unsigned((count + TILE_N - 1) / TILE_N * group.k_tiles));
    SumEpilogue<T, EACH> runs(block, pass, group, sums, warp * MMA_M + lane() / 4);
    const StoredATile *halves = group.halves + int64_t{warp} * group.k_tiles;
    const uint32_t *is_end = pass.ends + others.first + lane();

    ATile rows = halves->get();
    for (int first = begin; first < begin + count; first += TILE_N) {
        const uint32_t ends[] = {first + lane() < others.count ? __ldg(is_end + first) : 0,
                                 first + WARP + lane() < others.count ? __ldg(is_end + first + WARP) : 0};
        Accumulators totals;
#pragma unroll 1
        for (int next = 1; next <= group.k_tiles; next++)
            accumulate_tile(totals, rows, pipeline, next == 1, others.norms + first, [&] {
                if (next >= CACHED && next < group.k_tiles) rows = halves[next].get_uncached();
                else if (group.k_tiles > 1) rows = halves[next < group.k_tiles ? next : 0].get();
            });
        runs.add(totals, others.first + first,
                 uint64_t{__ballot_sync(WHOLE_WARP, ends[1])} << WARP | __ballot_sync(WHOLE_WARP, ends[0]));
    }
}

template <typename T>
void sum_against_others(kl_device *device, kl_block block, const kl_pairwise_pass &pass,
                        const QueryGroup &group)
{
    const auto kernel = pass.sets.count <= 4 ? gemm_kernel<T, 1> : gemm_kernel<T, KL_PAIR_SETS / 4>;
    /* Wide rows take large blocks, which fetch B less often. With narrow rows, one block's square roots hide
     * another's MMAs. */
    const int threads = group.k_tiles > 4 ? MAX_THREADS : group.k_tiles > 1 ? 2 * WARPGROUP : WARPGROUP;
    const int64_t piece = kl_round_up(
                      KL_MIN(pass.other_count, 1 + scratch_room(device) / (group.k_tiles * TILE_K * 4)),
                      KL_PAIR_FLUSH_ROWS),
                  across = kl_divide_up(group.count, threads / WARP * MMA_M),
                  shares = KL_MAX(1, 4 * resident_blocks(device, kernel, threads, 0) / across);
    Scratch scratch(device);
    PackedOthers others = {scratch.take<BTile>(piece / TILE_N * group.k_tiles), scratch.take<float>(piece), 0,
                           0};
    for (; others.first < pass.other_count; others.first += piece) {
        others.count = int(KL_MIN(piece, pass.other_count - others.first));
        const int64_t share = kl_round_up(kl_divide_up(others.count, shares), KL_PAIR_FLUSH_ROWS);
        Packer<T>::split_others(device, pass, group, others);
        launch(device, {"pairs", 0, across * kl_divide_up(others.count, share), threads}, kernel, block, pass,
               group, DistanceSums<float>(pass, block.rows * PACKED), others, int(share), int(across));
    }
}

} // namespace

/* Query groups follow the clusters of the last set, which has the most. Each group costs one read of the
 * other rows. But clusters that share a group may cancel among their own rows, so those pairs should be a
 * small part of all. */
template <typename T>
void pairwise_gemm(kl_device *device, kl_block block, const kl_pairwise_pass &pass)
{
    const int64_t queries = block.rows * PACKED, large = KL_MAX(MAX_QUERIES, pass.other_count / 64);
    auto label = [&](int64_t query) {
        return query < queries ? kl_label(pass.host_labels, pass.sets.count - 1, query) : KL_NO_LABEL;
    };
    for (int64_t first = 0, end = 0; label(first) != KL_NO_LABEL; first = end) {
        while (label(end) != KL_NO_LABEL && end - first < large) {
            int64_t next = end;
            while (label(next) == label(end)) next++;
            if (end > first && next - end >= large) break;
            end = next;
        }
        Scratch scratch(device);
        sum_against_others<T>(device, block, pass,
                              Packer<T>::pack_group(device, scratch, block, pass, first, end - first));
    }
}

template void pairwise_gemm<float>(kl_device *, kl_block, const kl_pairwise_pass &);
template void pairwise_gemm<FloatPair>(kl_device *, kl_block, const kl_pairwise_pass &);

} // namespace kl
