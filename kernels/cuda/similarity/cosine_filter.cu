/* The cosine's low-precision filter (see kernels/similarity/cosine.h): a float16 GEMM of unit rows, whose
 * epilogue lists each pair that reaches its row's threshold.
 *
 * A block of 16 warps takes 256 rows, and a warp 16. B tiles of 128 columns by up to 5 k steps stream past it
 * through gemm/pipeline.cuh, and are multiplied by wgmma on Hopper. A stays in registers if it is one k tile,
 * and else comes from L1. Both operands are packed as B, in the order [128 rows][k step][64 rows]. */
#include <type_traits>

#include "kernels/cuda/dot.cuh"
#include "kernels/cuda/gemm/pipeline.cuh"

namespace kl {
namespace {

constexpr int THREADS = 4 * WARPGROUP, BLOCK_M = THREADS / WARP * MMA_M, PARTS = 2, BLOCK_N = PARTS * TILE_N;
static_assert(BLOCK_M == KL_PACKED_ROWS && MMA_K == KL_PARTIALS);

/* A unit row's length when packed, which keeps its small elements clear of float16's subnormals. */
constexpr double UNIT = 1024;

template <int STEPS>
struct alignas(128) PackedTile {
    BHalf halves[STEPS * PARTS];
};

__host__ __device__ int steps_in(const kl_pair_operand &rows)
{
    return int(kl_packed_columns(rows.columns) / MMA_K);
}

/* The word that has a row's first two columns. The next k step's is STEP_WORDS on. */
constexpr int STEP_WORDS = PARTS * sizeof(BHalf) / sizeof(uint32_t);

__device__ uint32_t *first_word(const kl_pair_operand &rows, int64_t row)
{
    return static_cast<uint32_t *>(rows.packed) + row / BLOCK_N * steps_in(rows) * STEP_WORDS +
           row % BLOCK_N / MMA_N * 2 * WARP + row % MMA_N * 4;
}

template <kl_dtype DTYPE>
__global__ void prepare_rows(kl_pair_operand rows)
{
    int64_t row = grid_thread() / KL_PARTIALS;
    if (row >= rows.count) return;
    const void *data = kl_operand_row(&rows, row);
    double scale = 1;
    if (DTYPE == KL_FLOAT64) {
        double largest = 0;
        for (int64_t j = partial(); j < rows.columns; j += KL_PARTIALS)
            largest = fmax(largest, fabs(kl_scaled(DTYPE, data, j, 1)));
        scale = kl_scale_for(across_partials(largest, [](double x, double y) { return fmax(x, y); }));
    }
    double length = sqrt(canonical_dot<DTYPE>(data, scale, data, scale, rows.columns));
    if (partial() == 0) rows.lengths[row] = {scale, length};
    if (!rows.packed || !(length > 0) || isinf(length)) return;

    __half *packed =
        reinterpret_cast<__half *>(first_word(rows, row) + partial() % 4 / 2 * WARP + partial() / 4) +
        partial() % 2;
    for (int64_t j = partial(); j < rows.columns; j += KL_PARTIALS, packed += 2 * STEP_WORDS)
        *packed = __double2half(kl_scaled(DTYPE, data, j, scale) * (UNIT / length));
}

/* A warp's way into the list of candidates. It stages them in shared memory, so that one atomic claims room
 * for many. All its lanes make every call. */
class Appender {
  public:
    static constexpr int STAGED = WARP;

    __device__ Appender(const kl_candidate_list &list, uint64_t *staged) : list(list), staged(staged) {}

    /* Returns where this lane is to write its `own` pairs, or null if the list is full. */
    __device__ uint64_t *room_for(int own)
    {
        int through = own;
        for (int distance = 1; distance < WARP; distance *= 2) {
            const int earlier = __shfl_up_sync(WHOLE_WARP, through, distance);
            if (lane() >= distance) through += earlier;
        }
        const int total = __shfl_sync(WHOLE_WARP, through, WARP - 1);
        if (total > STAGED) {
            uint64_t *const claimed = claim(total);
            return claimed ? claimed + through - own : nullptr;
        }
        if (count + total > STAGED) flush();
        count += total;
        return staged + count - total + through - own;
    }

    __device__ void flush()
    {
        if (count == 0) return;
        __syncwarp();
        uint64_t *const claimed = claim(count);
        if (claimed && lane() < count) claimed[lane()] = staged[lane()];
        count = 0;
        __syncwarp();
    }

  private:
    const kl_candidate_list &list;
    uint64_t *const staged;
    int count = 0;

    __device__ uint64_t *claim(int wanted) const
    {
        const uint64_t first =
            __shfl_sync(WHOLE_WARP, lane() == 0 ? atomicAdd(atomic(list.found), wanted) : 0, 0);
        return int64_t(first) + wanted <= list.capacity ? list.pairs + first : nullptr;
    }
};

/* A lane has 32 of a tile's columns, in pairs 8 apart. Returns a mask of those that are under `end` columns
 * past its first. */
__device__ uint32_t columns_under(int64_t end)
{
    const int count = int(KL_MAX(0, KL_MIN(end, BLOCK_N)));
    return kl_low_bits(count / MMA_N * 2 + min(count % MMA_N, 2));
}

/* The same mask, of the columns that a row is paired with. `column` is the lane's first. */
__device__ uint32_t columns_in_range(const kl_pair_range &range, int64_t row, int64_t column)
{
    const int64_t end = range.first_column + range.columns;
    const uint32_t mask = columns_under((range.below_diagonal ? KL_MIN(end, row) : end) - column) &
                          ~columns_under(range.first_column - column);
    if (!range.excluded) return mask;
    const kl_column_span span = range.excluded[row];
    return mask & (columns_under(span.first - column) | ~columns_under(span.end - column));
}

/* Whether any of a lane's products for its upper (r = 0) or lower row may reach the threshold. Floats compare
 * with a positive one as their bits do, and Hopper takes the greatest of three integers in one instruction.
 */
__device__ bool may_reach(const Accumulators &sums, int r, float threshold)
{
    int most = threshold > 0 ? 0 : INT32_MAX;
#pragma unroll
    for (const auto &fragment : sums)
        most = __vimax3_s32(most, __float_as_int(fragment[2 * r]), __float_as_int(fragment[2 * r + 1]));
    return most >= __float_as_int(threshold);
}

/* Lists a tile's pairs that reach their thresholds. Most tiles have none. `row` is the lane's upper. */
__device__ void threshold_epilogue(const kl_pair_range &range, const Accumulators (&sums)[PARTS],
                                   const float (&thresholds)[2], int64_t row, int64_t column,
                                   Appender &appender)
{
    bool may[PARTS][2], any = false;
    for (int part = 0; part < PARTS; part++)
        for (int r = 0; r < 2; r++) any |= may[part][r] = may_reach(sums[part], r, thresholds[r]);
    if (!__any_sync(WHOLE_WARP, any)) return;

    uint32_t masks[2] = {};
#pragma unroll
    for (int r = 0; r < 2; r++) {
#pragma unroll
        for (int part = 0; part < PARTS; part++) {
            if (!__any_sync(WHOLE_WARP, may[part][r])) continue;
#pragma unroll
            for (int i = 0; i < 2 * N_FRAGMENTS; i++)
                if (sums[part][i / 2][2 * r + i % 2] >= thresholds[r])
                    masks[r] |= 1U << (part * 2 * N_FRAGMENTS + i);
        }
        if (masks[r]) masks[r] &= columns_in_range(range, row + 8 * r, column);
    }
    uint64_t *to = appender.room_for(__popc(masks[0]) + __popc(masks[1]));
    for (uint64_t left = to ? uint64_t{masks[1]} << 32 | masks[0] : 0; left; left &= left - 1) {
        const int bit = __ffsll(int64_t(left)) - 1;
        *to++ = kl_pair_key(&range, row + bit / 32 * 8, column + bit % 32 / 2 * MMA_N + bit % 2);
    }
}

/* The tiles of columns that one block takes. Neighbouring blocks take the same, and find them in L2. */
struct Chunk {
    int first, end;

    __device__ Chunk(const kl_pair_range &range, int64_t first_row, int number, int length)
    {
        const int64_t last = range.first_column + range.columns;
        first = int(range.first_column / BLOCK_N) + number * length;
        end =
            min(first + length,
                int(kl_divide_up(range.below_diagonal ? KL_MIN(last, first_row + BLOCK_M) : last, BLOCK_N)));
        const kl_column_span skipped = kl_excluded_by_all(&range, first_row, first_row + BLOCK_M);
        if (int64_t{first} * BLOCK_N >= skipped.first) first = max(first, skipped.end / BLOCK_N);
        if (int64_t{end} * BLOCK_N <= skipped.end) end = min(end, int(kl_divide_up(skipped.first, BLOCK_N)));
    }
};

/* Past so many k steps, A would drive itself out of L1. */
constexpr int CACHED_STEPS = 15;

template <int STEPS>
__device__ void load_a_tile(AFragment (&rows)[STEPS], const uint32_t *own, int first_step)
{
    own += int64_t{first_step} * STEP_WORDS;
    auto load_by = [&](auto load) {
#pragma unroll
        for (int step = 0; step < STEPS; step++)
            for (int i = 0; i < 4; i++)
                rows[step].at[i] = load(own + (step * STEP_WORDS + (i % 2 * 2 + i / 2) * WARP));
    };
    if (first_step < CACHED_STEPS) load_by([](const uint32_t *word) { return __ldg(word); });
    else load_by([](const uint32_t *word) { return __ldcg(word); });
}

template <int STEPS, unsigned STAGES>
__global__ void __launch_bounds__(THREADS, 1)
    filter_kernel(const __grid_constant__ kl_cosine_filter_pass pass, int slabs, int chunk_length,
                  double margin)
{
    using Tiles = Pipeline<PackedTile<STEPS>, STAGES>;
    extern __shared__ __align__(128) char ring[];
    __shared__ uint64_t staged[THREADS / WARP][Appender::STAGED];
    const kl_pair_range &range = pass.range;
    const int64_t first_row = (range.first_row / BLOCK_M + blockIdx.x % slabs) * BLOCK_M,
                  row = first_row + threadIdx.x / WARP * MMA_M + lane() / 4;
    const Chunk chunk(range, first_row, int(blockIdx.x) / slabs, chunk_length);
    if (chunk.first >= chunk.end) return;
    const int k_tiles = steps_in(range.a) / STEPS;
    Tiles pipeline(*reinterpret_cast<typename Tiles::Ring *>(ring),
                   static_cast<const PackedTile<STEPS> *>(range.b.packed) + int64_t{chunk.first} * k_tiles,
                   unsigned((chunk.end - chunk.first) * k_tiles));
    Appender appender(pass.list, staged[threadIdx.x / WARP]);
    float thresholds[2];
    for (int r = 0; r < 2; r++)
        thresholds[r] = __double2float_rd((kl_threshold_of(&pass, row + 8 * r) - margin) * UNIT * UNIT);

    const uint32_t *const own = first_word(range.a, row) + lane() % 4;
    AFragment rows[STEPS];
    load_a_tile(rows, own, 0);
    for (int tile = chunk.first; tile < chunk.end; tile++) {
        Accumulators sums[PARTS];
        auto multiply = [&](auto adds, int next_k_tile) {
            const BHalf *b = pipeline.await().halves;
            fence_mma();
            for (int part = 0; part < PARTS; part++)
                mma_half<decltype(adds)::value>(sums[part], rows[0], b, part);
            for (int half = PARTS; half < STEPS * PARTS; half++)
                mma_half<true>(sums[half % PARTS], rows[half / PARTS], b, half);
            commit_mma();
            for (Accumulators &part : sums) await_mma(part);
            if (k_tiles > 1) load_a_tile(rows, own, next_k_tile < k_tiles ? next_k_tile * STEPS : 0);
            pipeline.finish_tile();
        };
        multiply(std::false_type{}, 1);
#pragma unroll 1
        for (int k_tile = 1; k_tile < k_tiles; k_tile++) multiply(std::true_type{}, k_tile + 1);
        threshold_epilogue(range, sums, thresholds, row, int64_t{tile} * BLOCK_N + lane() % 4 * 2, appender);
    }
    appender.flush();
}

/* A block's chunk is long enough to hide its start, unless multiprocessors would then be idle. */
template <int STEPS>
void filter_by(kl_device *device, const kl_cosine_filter_pass &pass)
{
    constexpr int64_t STEPS_A_BLOCK = 1024, STAGED_BYTES = THREADS * sizeof(uint64_t),
                      DEEP = sizeof(typename Pipeline<PackedTile<STEPS>, 4>::Ring),
                      SHALLOW = sizeof(typename Pipeline<PackedTile<STEPS>, 2>::Ring);
    const kl_pair_range &range = pass.range;
    const int64_t slabs = kl_divide_up(range.first_row + range.rows, BLOCK_M) - range.first_row / BLOCK_M,
                  tiles = kl_divide_up(range.first_column + range.columns, BLOCK_N) -
                          range.first_column / BLOCK_N,
                  length = KL_MAX(1, KL_MIN(slabs * tiles / (8 * state_of(device).multiprocessors),
                                            STEPS_A_BLOCK / steps_in(range.a))),
                  chunks = kl_divide_up(tiles, length);

    /* Each operand is rounded to 11 bits, and each k step's accumulation is truncated (see MMA_ERROR). */
    const double margin = 1e-3 + steps_in(range.a) * MMA_ERROR * 0x1p-24;
    const bool is_deep = shared_memory(device) >= DEEP + STAGED_BYTES;
    launch(device,
           {"screen", (range.rows + range.columns) * range.a.columns * 2, slabs * chunks, THREADS,
            is_deep ? DEEP : SHALLOW},
           is_deep ? filter_kernel<STEPS, 4> : filter_kernel<STEPS, 2>, pass, int(slabs),
           int(kl_divide_up(tiles, chunks)), margin);
}

} // namespace

void pack_unit_rows(kl_device *device, const kl_pair_operand *rows)
{
    if (rows->packed) fill(device, rows->packed, 0, kl_packed_bytes(rows->count, rows->columns));
    launch(device,
           {"directions", rows->count * rows->columns * kl_dtype_size(rows->dtype), dot_blocks(rows->count),
            DOT_THREADS},
           rows->dtype == KL_FLOAT32 ? prepare_rows<KL_FLOAT32> : prepare_rows<KL_FLOAT64>, *rows);
}

void cosine_filter(kl_device *device, const kl_cosine_filter_pass *pass)
{
    static_assert(KL_PACKED_STEPS == 5);
    constexpr decltype(&filter_by<1>) BY_STEPS[] = {filter_by<1>, filter_by<2>, filter_by<3>, filter_by<4>,
                                                    filter_by<5>};
    const int steps = steps_in(pass->range.a);
    BY_STEPS[steps / kl_divide_up(steps, KL_PACKED_STEPS) - 1](device, *pass);
}

} // namespace kl
