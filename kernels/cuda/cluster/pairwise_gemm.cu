/* Sums float32 queries' Euclidean distances to each cluster, on the tensor cores (see
 * kernels/cluster/pairwise.h and pairs_frames.cuh). A pair whose dot product cancelled, or left float16's
 * range, is taken again by direct differences. */
#include "kernels/cuda/cluster/pairwise.cuh"
#include "kernels/cuda/cluster/pairwise_pack.cuh"
#include "kernels/cuda/gemm/pipeline.cuh"

namespace kl {
namespace {

constexpr int MOST_THREADS = MOST_QUERIES / WARP_ROWS * WARP;

__device__ float distance_by_differences(const float *x, const float *y, int columns)
{
    float sum = 0;
#pragma unroll 8
    for (int j = 0; x != y && j < columns * PACKED; j += PACKED) {
        const float difference = __ldg(x + j) - __ldg(y + j);
        sum = fmaf(difference, difference, sum);
    }
    return root(sum);
}

/* Within its panel, the one that a lane's product is with. */
__device__ int other_of(int tile, int i)
{
    return tile * TILE_CENTROIDS + lane() % 4 * 2 + i % 2;
}

__device__ void square_all_by_differences(Products &squares, const float *const (&queries)[2],
                                          const float *others, int count, int columns)
{
    int places[PANEL_TILES];
    for (int tile = 0; tile < PANEL_TILES; tile++)
        places[tile] = int(packed_row(others, columns, min(other_of(tile, 0), (count - 1) / 2 * 2)) - others);
    memset(squares, 0, sizeof squares);
#pragma unroll 2
    for (int j = 0; j < columns * PACKED; j += PACKED) {
        const float x[] = {__ldg(queries[0] + j), __ldg(queries[1] + j)};
        for (int tile = 0; tile < PANEL_TILES; tile++) {
            const float2 y = __ldg(reinterpret_cast<const float2 *>(others + j + places[tile]));
            for (int i = 0; i < 4; i++) {
                const float difference = x[i / 2] - (i % 2 ? y.y : y.x);
                squares[tile][i] = fmaf(difference, difference, squares[tile][i]);
            }
        }
    }
}

/* A lane's part of two queries' running sums, and their open sums in EACH of the sets. */
template <int EACH>
class Runs {
  public:
    __device__ Runs(const kl_block &block, const kl_pairs_pass &pass, const Frame &frame, int upper)
        : block(block), pass(pass), frame(frame), upper(upper),
          per_zoom(1 / frame.zoom()), norms{frame.norms[upper], frame.norms[upper + 8]}
    {
    }

    /* `squares` lack the queries' norms. Bit i of `ends` is for other `first` + i. */
    __device__ void add(Products &squares, int64_t first, uint64_t ends)
    {
        float least[] = {INFINITY, INFINITY}, parts[4] = {};
#pragma unroll
        for (auto &of_tile : squares) {
            for (int i = 0; i < 4; i++) {
                of_tile[i] += norms[i / 2];
                least[i / 2] = fminf(least[i / 2], of_tile[i]);
                parts[i] += root(of_tile[i]);
            }
        }
        const float sums[] = {parts[0] + parts[1], parts[2] + parts[3]};
        const bool all_hold = holds(least[0], 0) & holds(least[1], 1) & (sums[0] + sums[1] < INFINITY);
        if (!__all_sync(WHOLE_WARP, all_hold) || ends << 1) return add_with_care(squares, first, ends);
        for (int r = 0; r < 2; r++) runs[r] = fmaf(sums[r], per_zoom, runs[r]);
        if (ends) hand_on(first + PANEL - 1);
    }

  private:
    static constexpr int MOST_ONE_BY_ONE = 3;
    const kl_block &block;
    const kl_pairs_pass &pass;
    const Frame &frame;
    const int upper;
    const float per_zoom, norms[2];
    float runs[2] = {}, open[EACH][2] = {};

    /* The other is no further out than the query and their distance, so such a square has lost under four
     * bits to cancellation, and none to underflow. */
    __device__ bool holds(float square, int r) const
    {
        return (square >= norms[r] / 4 + float(pass.columns) / 8) & (square < INFINITY);
    }

    __device__ void hand_on(int64_t other)
    {
        const float sums[] = {sum_over_quad(runs[0]), sum_over_quad(runs[1])};
        const uint32_t ends = __ldg(pass.ends + other) >> lane() % 4;
        int32_t clusters[EACH];
        runs[0] = runs[1] = 0;
#pragma unroll
        for (int i = 0, s = lane() % 4; i < EACH; i++, s += 4)
            if (ends >> 4 * i & 1)
                clusters[i] = pass.sets.list[s].first + kl_label(pass.other_labels, s, other);
#pragma unroll
        for (int i = 0; i < EACH; i++) {
            for (int r = 0; r < 2; r++) open[i][r] += sums[r];
            if (!(ends >> 4 * i & 1)) continue;
            double *total = pass.sums + clusters[i] * block.rows * PACKED + frame.first + upper;
            for (int r = 0; r < 2; r++) {
                if (upper + 8 * r < frame.count) atomicAdd(total + 8 * r, double(open[i][r]));
                open[i][r] = 0;
            }
        }
    }

    __device__ void add_with_care(Products &squares, int64_t first, uint64_t ends)
    {
        float distances[4 * PANEL_TILES]; /* in local memory */
        unsigned doubtful = 0;
#pragma unroll
        for (int at = 0; at < 4 * PANEL_TILES; at++) {
            distances[at] = root(squares[at / 4][at % 4]) * per_zoom;
            doubtful |= unsigned{!holds(squares[at / 4][at % 4], at % 4 / 2)} << at;
        }
        const float *queries[] = {query_row(block, pass.columns, frame, upper),
                                  query_row(block, pass.columns, frame, upper + 8)},
                    *others = packed_row(pass.others, pass.columns, first);
        const int count = int(min(pass.other_count - first, int64_t{PANEL}));
        if (__any_sync(WHOLE_WARP, __popc(doubtful) > MOST_ONE_BY_ONE)) {
            square_all_by_differences(squares, queries, others, count, int(pass.columns));
#pragma unroll
            for (int at = 0; at < 4 * PANEL_TILES; at++) distances[at] = root(squares[at / 4][at % 4]);
            doubtful = 0;
        }
        for (; doubtful; doubtful &= doubtful - 1) {
            const int at = __ffs(int(doubtful)) - 1;
            distances[at] = distance_by_differences(
                at % 4 / 2 ? queries[1] : queries[0],
                packed_row(others, pass.columns, min(other_of(at / 4, at), count - 1)), int(pass.columns));
        }
        for (int from = 0, last; from < PANEL; from = last + 1, ends &= ends - 1) {
            last = ends ? __ffsll(int64_t(ends)) - 1 : PANEL - 1;
            for (int tile = from / TILE_CENTROIDS; tile <= last / TILE_CENTROIDS; tile++)
                for (int i = 0; i < 4; i++)
                    if (other_of(tile, i) >= from && other_of(tile, i) <= last)
                        runs[i / 2] += distances[4 * tile + i];
            if (ends) hand_on(first + last);
        }
    }
};

/* A block takes some of the frame, and one share of the others. */
template <int EACH>
__global__ void __launch_bounds__(MOST_THREADS, 1)
    tensor_pairs_kernel(const __grid_constant__ kl_block block, const __grid_constant__ kl_pairs_pass pass,
                        const __grid_constant__ Frame frame, Others others, int share, int across)
{
    constexpr int CACHED = 5; /* so many chunks of the queries stay in the L1 cache, if the rest go past it */
    __shared__ PanelFeed::Ring ring;
    const int begin = int(blockIdx.x) / across * share, count = min(share, others.count - begin);
    const int warp = int((blockIdx.x % across * blockDim.x + threadIdx.x) / WARP);
    PanelFeed feed(ring, others.chunks + int64_t{begin / PANEL} * frame.chunks,
                   unsigned((count + PANEL - 1) / PANEL * frame.chunks));
    Runs<EACH> runs(block, pass, frame, warp * WARP_ROWS + lane() / 4);
    const StoredRows *halves = frame.halves + int64_t{warp} * frame.chunks;
    const uint32_t *is_end = pass.ends + others.first + lane();

    RowChunk rows = halves->get();
    for (int first = begin; first < begin + count; first += PANEL) {
        const uint32_t ends[] = {first + lane() < others.count ? __ldg(is_end + first) : 0,
                                 first + WARP + lane() < others.count ? __ldg(is_end + first + WARP) : 0};
        Products totals;
#pragma unroll 1
        for (int next = 1; next <= frame.chunks; next++)
            add_chunk(totals, rows, feed, next == 1, others.norms + first, [&] {
                if (next >= CACHED && next < frame.chunks) rows = halves[next].get_past_cache();
                else if (frame.chunks > 1) rows = halves[next < frame.chunks ? next : 0].get();
            });
        runs.add(totals, others.first + first,
                 uint64_t{__ballot_sync(WHOLE_WARP, ends[1])} << WARP | __ballot_sync(WHOLE_WARP, ends[0]));
    }
}

void meet_others(kl_device *device, kl_block block, const kl_pairs_pass &pass, const Frame &frame)
{
    const auto kernel = pass.sets.count <= 4 ? tensor_pairs_kernel<1> : tensor_pairs_kernel<KL_PAIR_SETS / 4>;
    /* Wide rows need the others fetched less often. With narrow ones, one block's roots hide another's
     * products. */
    const int threads = frame.chunks > 4 ? MOST_THREADS : frame.chunks > 1 ? 2 * WARPGROUP : WARPGROUP;
    const int64_t room = device->memory_limit ? device->memory_limit / 16 : device->memory / 128,
                  piece = kl_round_up(KL_MIN(pass.other_count, 1 + room / (frame.chunks * CHUNK * 4)),
                                      KL_PAIR_STRETCH),
                  across = kl_divide_up(frame.count, threads / WARP * WARP_ROWS),
                  shares = KL_MAX(1, 4 * resident_blocks(device, kernel, threads, 0) / across);
    Scratch scratch(device);
    Others others = {scratch.take<PanelChunk>(piece / PANEL * frame.chunks), scratch.take<float>(piece), 0,
                     0};
    for (; others.first < pass.other_count; others.first += piece) {
        others.count = int(KL_MIN(piece, pass.other_count - others.first));
        const int64_t share = kl_round_up(kl_divide_up(others.count, shares), KL_PAIR_STRETCH);
        split_others(device, pass, frame, others);
        launch(device, {"pairs", 0, across * kl_divide_up(others.count, share), threads}, kernel, block, pass,
               frame, others, int(share), int(across));
    }
}

} // namespace

/* Frames follow the last set, which has the most clusters. Each costs a reading of the others. But clusters
 * that share one may cancel among their own rows, which should be a small part of all the pairs. */
void pairs_on_tensor_cores(kl_device *device, kl_block block, const kl_pairs_pass *pass)
{
    const int64_t queries = block.rows * PACKED, large = KL_MAX(MOST_QUERIES, pass->other_count / 64);
    auto label = [&](int64_t query) {
        return query < queries ? kl_label(pass->host_labels, pass->sets.count - 1, query) : KL_NO_LABEL;
    };
    for (int64_t first = 0, end = 0; label(first) != KL_NO_LABEL; first = end) {
        while (label(end) != KL_NO_LABEL && end - first < large) {
            int64_t next = end;
            while (label(next) == label(end)) next++;
            if (end > first && next - end >= large) break;
            end = next;
        }
        Scratch scratch(device);
        meet_others(device, block, *pass, make_frame(device, scratch, block, *pass, first, end - first));
    }
}

} // namespace kl
