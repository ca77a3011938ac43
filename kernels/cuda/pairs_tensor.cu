/* Sums float32 queries' Euclidean distances to the clusters of one set, on the tensor cores (see
 * kernels/pairs.h).
 *
 * A block takes 256 queries. Sorting has put them near one another, so about their own mean, dot products
 * seldom cancel. The block centres and splits 32 others at a time into shared memory, while it multiplies the
 * last. A warp whose tile did cancel, or left float16's range, takes it again by direct differences. */
#include "kernels/cuda/pairs.cuh"
#include "kernels/cuda/tensor.cuh"

namespace kl {
namespace {

constexpr int WARPS = 8, QUERIES = WARPS * WARP, TILES = 4, OTHERS = TILES * TILE_CENTROIDS, STEPS = 2,
              CHUNK = STEPS * STEP_COLUMNS, CHUNK_OPERANDS = STEPS * 4 * WARP, PACKED = KL_PAIR_TILE;
static_assert(WARPS == TILES * STEPS, "a thread stages one Split");

/* Each block's queries, about their centre. Lane l holds a warp's queries from 4(l/4) on. */
struct Frames {
    float *centres;  /* [block][column], padded to whole chunks */
    float *zooms;    /* [block]: powers of two */
    float *norms;    /* [query]: squared and zoomed */
    Operand *halves; /* [warp][step][pair][high, low][lane]: -2 times the zoomed coordinates */
    int chunks;
};

__device__ const float *packed_row(const void *tiles, int64_t columns, int64_t row)
{
    return static_cast<const float *>(tiles) + row / PACKED * PACKED * columns + row % PACKED;
}

__device__ float sum_over_quad(float value)
{
    value += __shfl_xor_sync(WHOLE_WARP, value, 1);
    return value + __shfl_xor_sync(WHOLE_WARP, value, 2);
}

/* Each lane of a quad has a part of four queries' sums, and ends with the whole of one. */
__device__ float own_sum(const float (&parts)[4])
{
    float own = 0;
    for (int r = 0; r < 4; r++) {
        float sum = sum_over_quad(parts[r]);
        if (lane() % 4 == r) own = sum;
    }
    return own;
}

/* Gives the centre's largest difference from a query. A warp takes a column at a time. */
__device__ float find_centre(float *centre, const void *queries, int count, int columns, int width)
{
    __shared__ int widest;
    if (threadIdx.x == 0) widest = 0;
    __syncthreads();
    float reach = 0;
    for (int j = int(threadIdx.x) / WARP; j < width; j += WARPS) {
        float values[WARPS], mean = 0, first = j < columns ? packed_row(queries, columns, 0)[j * PACKED] : 0;
        for (int i = 0; i < WARPS; i++) {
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
__global__ void __launch_bounds__(QUERIES) frame_kernel(kl_block block, kl_pairs_pass pass, Frames frames)
{
    const int columns = int(pass.columns), width = frames.chunks * CHUNK;
    const int count = __syncthreads_count(grid_thread() < block.rows * PACKED &&
                                          kl_label(pass.labels, 0, grid_thread()) != KL_NO_LABEL);
    const float *queries = packed_row(block.data, columns, int64_t{blockIdx.x} * QUERIES);
    float *centre = frames.centres + int64_t{blockIdx.x} * width;
    const float reach = find_centre(centre, queries, count, columns, width);

    /* So that others may be 500 times as far out, and a low half seldom underflows. */
    const float zoom = ldexpf(1, reach > 0 ? max(-100, min(6 - ilogbf(reach), 100)) : -40);
    if (threadIdx.x == 0) frames.zooms[blockIdx.x] = zoom;
    float norms[4] = {};
    Operand *halves = frames.halves + grid_thread() / WARP * frames.chunks * CHUNK_OPERANDS + lane();
    for (int first = lane() % 4 * 4; first < width; first += STEP_COLUMNS) {
        Split splits[4];
        for (int r = 0; r < 4; r++) {
            const float *x = packed_row(queries, columns, min(int(threadIdx.x) / 4 * 4 + r, count - 1));
            float values[4];
            for (int i = 0, j = first; i < 4; i++, j++) {
                values[i] = j < columns ? (x[j * PACKED] - centre[j]) * (-2 * zoom) : 0;
                norms[r] = fmaf(values[i], values[i], norms[r]);
            }
            splits[r] = split(values);
        }
        for (int r = 0; r < 4; r += 2, halves += 2 * WARP) {
            RowPair pair = pair_of(splits[r], splits[r + 1]);
            halves[0] = pair.high;
            halves[WARP] = pair.low;
        }
    }
    frames.norms[grid_thread()] = own_sum(norms) / 4;
}

struct Stage {
    Split splits[TILES][STEPS][WARP];
    float norms[STEPS][OTHERS]; /* the steps' parts, once the last chunk is staged */
};

/* One thread's four columns of one other, on their way to a stage. It goes through the chunks of each 32
 * others in turn. Past the last other it repeats that one. */
struct Stager {
    const float *others, *centre; /* from this thread's first column */
    int columns, last, other, column = 0;
    float zoom, values[4], norm = 0;
    float4 origin;

    static __device__ int tile() { return int(threadIdx.x) / WARP / STEPS; }
    static __device__ int step() { return int(threadIdx.x) / WARP % STEPS; }
    static __device__ int first_column() { return step() * STEP_COLUMNS + lane() % 4 * 4; }

    __device__ Stager(const float *others, int count, int columns, const float *centre, float zoom)
        : others(others + first_column() * PACKED), centre(centre + first_column()), columns(columns),
          last(count - 1), other(tile() * TILE_CENTROIDS + lane() / 4), zoom(zoom)
    {
    }

    __device__ void fetch()
    {
        unsigned row = unsigned(min(other, last));
        const float *y = others + (row / PACKED * int64_t{columns} + column) * PACKED + row % PACKED;
        origin = __ldg(reinterpret_cast<const float4 *>(centre + column));
        for (int i = 0; i < 4; i++)
            values[i] = i < columns - column - first_column() ? __ldg(y + i * PACKED) : 0;
        column += CHUNK;
        if (column >= columns) column = 0, other += OTHERS;
    }

    __device__ void store(Stage &stage, bool is_last_chunk)
    {
        const float origins[] = {origin.x, origin.y, origin.z, origin.w};
        for (int i = 0; i < 4; i++) {
            values[i] = (values[i] - origins[i]) * zoom;
            norm = fmaf(values[i], values[i], norm);
        }
        stage.splits[tile()][step()][lane()] = split(values);
        if (!is_last_chunk) return;
        stage.norms[step()][tile() * TILE_CENTROIDS + lane() / 4] = sum_over_quad(norm);
        norm = 0;
    }
};

using Tile = float[TILES][4][2]; /* a lane's: [tile][query][other] */

/* The tensor core truncates, so it starts from zero in each chunk, and takes the small products first. */
__device__ void add_chunk(Tile &products, const Operand *queries, const Stage &stage)
{
#pragma unroll
    for (int r = 0; r < 4; r += 2) {
        RowPair x[STEPS];
        for (int step = 0; step < STEPS; step++)
            x[step] = {load_words(queries + (step * 4 + r) * WARP),
                       load_words(queries + (step * 4 + r + 1) * WARP)};
#pragma unroll
        for (int tile = 0; tile < TILES; tile++) {
            const Split y[] = {stage.splits[tile][0][lane()], stage.splits[tile][1][lane()]};
            float sums[4] = {};
            for (int step = 0; step < STEPS; step++) {
                multiply_add(sums, x[step].low, y[step].high);
                multiply_add(sums, x[step].high, y[step].low);
            }
            for (int step = 0; step < STEPS; step++) multiply_add(sums, x[step].high, y[step].high);
            for (int i = 0; i < 4; i++) products[tile][r + i / 2][i % 2] += sums[i];
        }
    }
}

/* Turns products into squared distances. False if any in the warp lost more than three bits, or is so small
 * that underflow could have cost it as much. An overflow shows in an other's norm. */
__device__ bool square(Tile &products, const float (&norms)[4], const Stage &stage, float floor)
{
    float least_margin = INFINITY, largest = 0;
#pragma unroll
    for (int tile = 0; tile < TILES; tile++) {
        for (int i = 0; i < 2; i++) {
            int other = tile * TILE_CENTROIDS + lane() % 4 * 2 + i;
            float norm = stage.norms[0][other] + stage.norms[1][other];
            largest = fmaxf(largest, norm);
            for (int r = 0; r < 4; r++) {
                float both = norms[r] + norm;
                products[tile][r][i] += both;
                least_margin = fminf(least_margin, fmaf(8, products[tile][r][i], -both));
            }
        }
    }
    return __all_sync(WHOLE_WARP, least_margin >= floor && largest < 65000.0F * 65000.0F);
}

__device__ void square_directly(Tile &squares, const float *queries, const kl_pairs_pass &pass, int64_t first)
{
    const float *others[TILES];
    for (int tile = 0; tile < TILES; tile++)
        others[tile] =
            packed_row(pass.others, pass.columns,
                       min(first + tile * TILE_CENTROIDS + lane() % 4 * 2, (pass.other_count - 1) / 2 * 2));
    memset(squares, 0, sizeof squares);
#pragma unroll 2
    for (int j = 0; j < int(pass.columns) * PACKED; j += PACKED) {
        const float4 own = __ldg(reinterpret_cast<const float4 *>(queries + j));
        const float x[] = {own.x, own.y, own.z, own.w};
        for (int tile = 0; tile < TILES; tile++) {
            const float2 y = __ldg(reinterpret_cast<const float2 *>(others[tile] + j));
            for (int r = 0; r < 4; r++) {
                squares[tile][r][0] = fmaf(x[r] - y.x, x[r] - y.x, squares[tile][r][0]);
                squares[tile][r][1] = fmaf(x[r] - y.y, x[r] - y.y, squares[tile][r][1]);
            }
        }
    }
}

/* Adds the distances, times `unit`, to a lane's running sums, and hands those on wherever a cluster's run
 * ends. */
__device__ void add_distances(float (&runs)[4], const Tile &distances, float unit, const kl_pairs_pass &pass,
                              int64_t first, unsigned ends, int64_t query, int64_t query_count)
{
    auto add = [&](auto is_wanted) {
        for (int r = 0; r < 4; r++) {
            float sum = 0;
            for (int tile = 0; tile < TILES; tile++)
                for (int i = 0; i < 2; i++)
                    if (is_wanted(tile * TILE_CENTROIDS + lane() % 4 * 2 + i)) sum += distances[tile][r][i];
            runs[r] = fmaf(sum, unit, runs[r]);
        }
    };
    for (int from = 0, last; from < OTHERS; from = last + 1, ends &= ends - 1) {
        last = ends ? __ffs(int(ends)) - 1 : OTHERS - 1;
        if (from == 0 && last == OTHERS - 1) add([](int) { return true; });
        else add([&](int other) { return other >= from && other <= last; });
        if (!ends) return;
        float own = own_sum(runs);
        for (float &run : runs) run = 0;
        if (query < query_count)
            atomicAdd(pass.sums + kl_label(pass.other_labels, 0, first + last) * query_count + query,
                      double(own));
    }
}

/* A block takes one frame, and one share of the others. */
__global__ void __launch_bounds__(QUERIES, 2)
    tensor_pairs_kernel(kl_block block, const __grid_constant__ kl_pairs_pass pass, Frames frames,
                        int64_t share, int shares)
{
    __shared__ Stage stages[2];
    const int64_t frame = blockIdx.x / shares, query = frame * QUERIES + threadIdx.x,
                  query_count = block.rows * PACKED, begin = blockIdx.x % shares * share,
                  end = min(begin + share, pass.other_count);
    const Operand *halves = frames.halves + query / WARP * frames.chunks * CHUNK_OPERANDS + lane();
    const float4 own = reinterpret_cast<const float4 *>(frames.norms)[query / 4];
    const float norms[] = {own.x, own.y, own.z, own.w}, zoom = frames.zooms[frame], per_zoom = 1 / zoom;
    Stager stager(packed_row(pass.others, pass.columns, begin), int(end - begin), int(pass.columns),
                  frames.centres + frame * frames.chunks * CHUNK, zoom);
    stager.fetch();

    float runs[4] = {};
    int turn = 0;
    for (int64_t first = begin; first < end; first += OTHERS) {
        uint32_t is_end = first + lane() < end ? __ldg(pass.ends + first + lane()) : 0;
        Tile tile = {};
        for (int chunk = 0; chunk < frames.chunks; chunk++) {
            stager.store(stages[turn ^= 1], chunk == frames.chunks - 1);
            stager.fetch();
            __syncthreads();
            add_chunk(tile, halves + chunk * CHUNK_OPERANDS, stages[turn]);
        }
        bool holds = square(tile, norms, stages[turn], float(pass.columns));
        if (!holds)
            square_directly(tile, packed_row(block.data, pass.columns, min(query, query_count - 1) / 4 * 4),
                            pass, first);
        for (auto &of_queries : tile)
            for (auto &pair : of_queries)
                for (float &distance : pair) distance = root(distance);
        add_distances(runs, tile, holds ? per_zoom : 1, pass, first, __ballot_sync(WHOLE_WARP, is_end), query,
                      query_count);
    }
}

} // namespace

void pairs_on_tensor_cores(kl_device *device, kl_block block, const kl_pairs_pass *pass)
{
    const int64_t count = kl_divide_up(block.rows * PACKED, QUERIES),
                  chunks = kl_divide_up(pass->columns, CHUNK);
    Scratch scratch(device);
    Frames frames = {scratch.take<float>(count * chunks * CHUNK), scratch.take<float>(count),
                     scratch.take<float>(count * QUERIES),
                     scratch.take<Operand>(count * WARPS * chunks * CHUNK_OPERANDS), int(chunks)};
    launch(device, {"prepare", bytes_of(block), count, QUERIES}, frame_kernel, block, *pass, frames);

    int64_t share = share_of_others(device, tensor_pairs_kernel, QUERIES, count, pass->other_count),
            shares = kl_divide_up(pass->other_count, share);
    launch(device, {"pairs", bytes_of(block), count * shares, QUERIES}, tensor_pairs_kernel, block, *pass,
           frames, share, int(shares));
}

} // namespace kl
