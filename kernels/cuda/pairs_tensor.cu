/* Sums float32 queries' Euclidean distances to the clusters of one set, on the tensor cores (see
 * kernels/pairs.h).
 *
 * A block takes 256 queries. Sorting has put them near one another, so about their own mean, dot products
 * seldom cancel. The block centres and splits a chunk of a panel of others into shared memory, while it
 * multiplies the last. A warp whose panel did cancel, or left float16's range, takes it again by direct
 * differences. */
#include "kernels/cuda/pairs.cuh"
#include "kernels/cuda/panel.cuh"

namespace kl {
namespace {

constexpr int WARPS = PANEL_TILES * CHUNK_STEPS, THREADS = WARPS * WARP; /* a thread stages one Split */
constexpr int QUERIES = WARPS * WARP_ROWS, PACKED = KL_PAIR_TILE;
static_assert(PACKED == WARP_ROWS);

/* Each block's queries, about their centre. */
struct Frames {
    float *centres;     /* [block][column], padded to whole chunks */
    float *zooms;       /* [block]: powers of two */
    float *norms;       /* [query]: squared and zoomed */
    StoredRows *halves; /* [warp][chunk]: -2 times the zoomed coordinates */
    int chunks;
};

__device__ const float *packed_row(const void *tiles, int64_t columns, int64_t row)
{
    return static_cast<const float *>(tiles) + row / PACKED * PACKED * columns + row % PACKED;
}

/* Within its block, the upper or the lower of a lane's two. */
__device__ int own_query(int r)
{
    return int(threadIdx.x) / WARP * WARP_ROWS + lane() / 4 + 8 * r;
}

/* Gives the centre's largest difference from a query. A warp takes a column at a time. */
__device__ float find_centre(float *centre, const void *queries, int count, int columns, int width)
{
    __shared__ int widest;
    if (threadIdx.x == 0) widest = 0;
    __syncthreads();
    float reach = 0;
    for (int j = int(threadIdx.x) / WARP; j < width; j += WARPS) {
        float values[QUERIES / WARP], mean = 0,
                                      first = j < columns ? packed_row(queries, columns, 0)[j * PACKED] : 0;
        for (int i = 0; i < QUERIES / WARP; i++) {
            values[i] =
                j < columns ? packed_row(queries, columns, min(i * WARP + lane(), count - 1))[j * PACKED] : 0;
            mean += values[i] - first;
        }
        for (int distance = 1; distance < WARP; distance *= 2)
            mean += __shfl_xor_sync(WHOLE_WARP, mean, distance);
        mean = first + mean / QUERIES;
        for (float value : values) reach = fmaxf(reach, fabsf(value - mean));
        if (lane() == 0) centre[j] = mean;
    }
    atomicMax(&widest, __float_as_int(reach));
    __syncthreads();
    return __int_as_float(widest);
}

/* A place past the last query, or in a tile's padding, holds that query again. */
__global__ void __launch_bounds__(THREADS) frame_kernel(kl_block block, kl_pairs_pass pass, Frames frames)
{
    const int64_t first_query = int64_t{blockIdx.x} * QUERIES;
    const int columns = int(pass.columns), width = frames.chunks * CHUNK;
    const int count =
        __syncthreads_count(threadIdx.x < QUERIES && first_query + threadIdx.x < block.rows * PACKED &&
                            kl_label(pass.labels, 0, first_query + threadIdx.x) != KL_NO_LABEL);
    const float *queries = packed_row(block.data, columns, first_query);
    float *centre = frames.centres + int64_t{blockIdx.x} * width;
    const float reach = find_centre(centre, queries, count, columns, width);

    /* So that others may be 100 times as far out, and a low half seldom underflows. */
    const float zoom = ldexpf(1, reach > 0 ? max(-100, min(6 - ilogbf(reach), 100)) : -40);
    if (threadIdx.x == 0) frames.zooms[blockIdx.x] = zoom;
    float norms[2] = {};
    for (int chunk = 0; chunk < frames.chunks; chunk++)
        frames.halves[grid_thread() / WARP * frames.chunks + chunk].put(
            split_chunk(norms, [&](int r, int step, int i) {
                const int j = chunk * CHUNK + step * STEP_COLUMNS + lane() % 4 * 4 + i;
                const float *x = packed_row(queries, columns, min(own_query(r), count - 1));
                return j < columns ? (x[j * PACKED] - centre[j]) * (-2 * zoom) : 0;
            }));
    for (int r = 0; r < 2; r++) {
        const float norm = sum_over_quad(norms[r]) / 4;
        if (lane() % 4 == 0) frames.norms[first_query + own_query(r)] = norm;
    }
}

struct Stage {
    PanelChunk others;
    float norms[CHUNK_STEPS][PANEL]; /* the steps' parts, once the last chunk is staged */
};

/* One thread's four columns of one other, on their way to a stage. It goes through the chunks of each panel
 * in turn. Past the last other it repeats that one. */
class Stager {
  public:
    __device__ Stager(const float *others, int count, int columns, const float *centre, float zoom)
        : others(others + 4 * quarter() * PACKED), centre(centre + 4 * quarter()), columns(columns),
          last(count - 1), other(place()), zoom(zoom)
    {
        fetch();
    }

    __device__ void fill(Stage &stage)
    {
        const float origins[] = {origin.x, origin.y, origin.z, origin.w};
        for (int i = 0; i < 4; i++) {
            values[i] = (values[i] - origins[i]) * zoom;
            norm = fmaf(values[i], values[i], norm);
        }
        stage.others.put(place(), quarter(), split(values));
        publish_panel();
        column += CHUNK;
        if (column >= columns) {
            norm = sum_over_quad(norm);
            if (lane() % 4 == 0) stage.norms[quarter() / 4][place()] = norm;
            norm = 0, column = 0, other += PANEL;
        }
        fetch();
    }

  private:
    const float *others, *centre; /* from this thread's first column */
    int columns, last, other, column = 0;
    float zoom, values[4], norm = 0;
    float4 origin;

    static __device__ int place()
    {
        return int(threadIdx.x) / WARP / CHUNK_STEPS * TILE_CENTROIDS + lane() / 4;
    }
    static __device__ int quarter() { return int(threadIdx.x) / WARP % CHUNK_STEPS * 4 + lane() % 4; }

    /* Past the L1 cache, which is for the queries. */
    __device__ void fetch()
    {
        const unsigned row = unsigned(min(other, last));
        const float *y = others + (row / PACKED * int64_t{columns} + column) * PACKED + row % PACKED;
        origin = __ldg(reinterpret_cast<const float4 *>(centre + column));
        for (int i = 0; i < 4; i++)
            values[i] = i < columns - column - 4 * quarter() ? __ldcg(y + i * PACKED) : 0;
    }
};

__device__ int other_of(int tile, int i)
{
    return tile * TILE_CENTROIDS + lane() % 4 * 2 + i % 2;
}

/* Turns products into squared distances. False if any in the warp lost more than three bits, or is so small
 * that underflow could have cost it as much. An overflow shows in the others' norms. */
__device__ bool square(Products &products, const float (&norms)[2], const Stage &stage, float floor)
{
    float least_margin = INFINITY, all_norms = 0;
#pragma unroll
    for (int tile = 0; tile < PANEL_TILES; tile++) {
        for (int i = 0; i < 4; i++) {
            const float norm = stage.norms[0][other_of(tile, i)] + stage.norms[1][other_of(tile, i)],
                        both = norms[i / 2] + norm;
            if (i < 2) all_norms += norm;
            products[tile][i] += both;
            least_margin = fminf(least_margin, fmaf(8, products[tile][i], -both));
        }
    }
    return __all_sync(WHOLE_WARP, least_margin >= floor && all_norms < 65000.0F * 65000.0F);
}

/* `queries` is the lane's upper one. */
__device__ void square_directly(Products &squares, const float *queries, const kl_pairs_pass &pass,
                                int64_t first)
{
    const int last = int(min(pass.other_count - 1 - first, int64_t{PANEL})) / 2 * 2,
              columns = int(pass.columns);
    const float *others = packed_row(pass.others, columns, first);
    int places[PANEL_TILES];
    for (int tile = 0; tile < PANEL_TILES; tile++)
        places[tile] = int(packed_row(others, columns, min(other_of(tile, 0), last)) - others);
    memset(squares, 0, sizeof squares);
#pragma unroll 1
    for (int j = 0; j < columns; j++, queries += PACKED, others += PACKED) {
        const float x[] = {__ldg(queries), __ldg(queries + 8)};
        for (int tile = 0; tile < PANEL_TILES; tile++) {
            const float2 y = __ldg(reinterpret_cast<const float2 *>(others + places[tile]));
            for (int i = 0; i < 4; i++) {
                const float difference = x[i / 2] - (i % 2 ? y.y : y.x);
                squares[tile][i] = fmaf(difference, difference, squares[tile][i]);
            }
        }
    }
}

/* Adds the distances, times `unit`, to a lane's running sums, and calls hand_on(other) wherever a cluster's
 * run ends. */
template <typename HandOn>
__device__ void add_distances(float (&runs)[2], const Products &distances, float unit, uint64_t ends,
                              HandOn hand_on)
{
    auto add = [&](auto is_wanted) {
        float sums[4] = {};
        for (int tile = 0; tile < PANEL_TILES; tile++)
            for (int i = 0; i < 4; i++)
                if (is_wanted(other_of(tile, i))) sums[i] += distances[tile][i];
        for (int r = 0; r < 2; r++) runs[r] = fmaf(sums[2 * r] + sums[2 * r + 1], unit, runs[r]);
    };
    for (int from = 0, last; from < PANEL; from = last + 1, ends &= ends - 1) {
        last = ends ? __ffsll(int64_t(ends)) - 1 : PANEL - 1;
        if (from == 0 && last == PANEL - 1) add([](int) { return true; });
        else add([&](int other) { return other >= from && other <= last; });
        if (!ends) return;
        hand_on(last);
    }
}

/* A block takes one frame, and one share of the others. */
__global__ void __launch_bounds__(THREADS, 1)
    tensor_pairs_kernel(kl_block block, const __grid_constant__ kl_pairs_pass pass, Frames frames,
                        int64_t share, int shares)
{
    __shared__ Stage stages[2];
    const int64_t frame = blockIdx.x / shares, query_count = block.rows * PACKED,
                  begin = blockIdx.x % shares * share;
    const int count = int(min(share, pass.other_count - begin));
    auto query = [&](int r) { return frame * QUERIES + own_query(r); };
    const StoredRows *halves = frames.halves + (frame * WARPS + threadIdx.x / WARP) * frames.chunks;
    const float norms[] = {frames.norms[query(0)], frames.norms[query(1)]}, zoom = frames.zooms[frame],
                per_zoom = 1 / zoom;
    Stager stager(packed_row(pass.others, pass.columns, begin), count, int(pass.columns),
                  frames.centres + frame * frames.chunks * CHUNK, zoom);
    stager.fill(stages[0]);

    RowChunk rows = halves->get();
    float runs[2] = {};
    for (int first = 0, turn = 0; first < count; first += PANEL) {
        uint32_t is_end[2];
        for (int i = 0; i < 2; i++)
            is_end[i] =
                first + i * WARP + lane() < count ? __ldg(pass.ends + begin + first + i * WARP + lane()) : 0;
        Products totals = {};
#pragma unroll 1
        for (int chunk = 1; chunk <= frames.chunks; chunk++) {
            Products sums;
            __syncthreads();
            start_products(sums, rows, stages[turn].others);
            stager.fill(stages[turn ^= 1]);
            await_products(sums);
            if (frames.chunks > 1) rows = halves[chunk < frames.chunks ? chunk : 0].get();
            add_products(totals, sums);
        }
        const bool holds = square(totals, norms, stages[turn ^ 1], float(pass.columns));
        if (!holds)
            square_directly(totals,
                            packed_row(block.data, pass.columns, query(0) < query_count ? query(0) : 0), pass,
                            begin + first);
        for (auto &of_tile : totals)
            for (float &distance : of_tile) distance = root(distance);
        const uint64_t ends =
            uint64_t{__ballot_sync(WHOLE_WARP, is_end[1])} << WARP | __ballot_sync(WHOLE_WARP, is_end[0]);
        add_distances(runs, totals, holds ? per_zoom : 1, ends, [&](int other) {
            const float upper = sum_over_quad(runs[0]), lower = sum_over_quad(runs[1]);
            runs[0] = runs[1] = 0;
            if (lane() % 4 < 2 && query(0) < query_count)
                atomicAdd(pass.sums + kl_label(pass.other_labels, 0, begin + first + other) * query_count +
                              query(lane() % 2),
                          double(lane() % 2 ? lower : upper));
        });
    }
}

} // namespace

void pairs_on_tensor_cores(kl_device *device, kl_block block, const kl_pairs_pass *pass)
{
    const int64_t count = kl_divide_up(block.rows * PACKED, QUERIES),
                  chunks = kl_divide_up(pass->columns, CHUNK);
    Scratch scratch(device);
    const Frames frames = {scratch.take<float>(count * chunks * CHUNK), scratch.take<float>(count),
                           scratch.take<float>(count * QUERIES),
                           scratch.take<StoredRows>(count * WARPS * chunks), int(chunks)};
    launch(device, {"prepare", bytes_of(block), count, THREADS}, frame_kernel, block, *pass, frames);

    int64_t share = share_of_others(device, tensor_pairs_kernel, THREADS, count, pass->other_count),
            shares = kl_divide_up(pass->other_count, share);
    launch(device, {"pairs", bytes_of(block), count * shares, THREADS}, tensor_pairs_kernel, block, *pass,
           frames, share, int(shares));
}

} // namespace kl
