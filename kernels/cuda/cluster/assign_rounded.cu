/* The assignment's one-product filter: the GEMM of assign_gemm.cu with both operands rounded to float16, at a
 * third of the cost. The rows are rounded once for many assignments.
 *
 * A block of 16 warps stays on its multiprocessor, and takes 256 rows at a time. B tiles of 128 centroids by
 * 64 columns stream past it through gemm/pipeline.cuh, and A comes from L1.
 *
 * The error bound (kernels/cluster/rounding_bound.h) is some ten times the three-product one. Where clusters
 * are far apart and each is cut in pieces, it leaves too many rows ambiguous. So the filter keeps an account
 * of what it saves, and gives up once that is overdrawn. */
#include "kernels/cuda/cluster/assign_epilogue.cuh"
#include "kernels/cuda/cluster/assign_loader.cuh"
#include "kernels/cuda/elements.cuh"
#include "kernels/cuda/gemm/pipeline.cuh"

namespace kl {
namespace {

constexpr int THREADS = 4 * WARPGROUP, WARPS = THREADS / WARP, STEPS = RoundedTile::K_STEPS;
static_assert(KL_ROUNDED_ROWS == MMA_M);

/* Costs for the account, in units of one row and centroid in the three-product filter. That one is bound by
 * reading the rows when it has fewer than MIN_PLACES centroids. */
constexpr int MIN_PLACES = 256, TOP_TWO_COST = 400;

/* The rounded rows lie in groups of 16. A group has their squared norms, and those of what rounding took from
 * them, and then *pieces* of 16 bytes: [32 columns][row][lane of a quad]. A lane's two pieces of 32 columns
 * are its two A fragments as they are. With margins, rows are read singly, so each piece then has only its
 * own row's columns. */
struct RoundedMatrix {
    static constexpr unsigned NORM_PIECES = MMA_M * sizeof(float2) / sizeof(uint4),
                              PIECE_STRIDE = MMA_M * QUAD;
    uint4 *pieces;
    int k_tiles;

    __device__ unsigned group_at(unsigned row) const
    {
        return row / MMA_M * (NORM_PIECES + 2 * k_tiles * PIECE_STRIDE);
    }
    __device__ float2 &norms(unsigned row) const
    {
        return reinterpret_cast<float2 *>(pieces + group_at(row))[row % MMA_M];
    }

    /* The number of this lane's first piece of a row. Its next is PIECE_STRIDE on. */
    __device__ unsigned first_piece(unsigned row) const
    {
        return group_at(row) + NORM_PIECES + row % MMA_M * QUAD + lane() % QUAD;
    }
};

template <typename T>
__global__ void __launch_bounds__(WARPGROUP)
    round_kernel(kl_block block, kl_assign_pass pass, PackedCentroids packed)
{
    if (place_in_grid(0) - lane() / 4 >= block.rows) return;
    const RoundedMatrix rounded = {static_cast<uint4 *>(pass.rounded.data), packed.rounded.k_tiles};
    const ALoader<T> source(block, {place_in_grid(0), place_in_grid(1)});
    float norms[2] = {}, lost[2] = {};
#pragma unroll 2
    for (int k_tile = 0; k_tile < packed.rounded.k_tiles * STEPS / K_STEPS; k_tile++) {
        const ATile rows =
            k_tile < packed.k_tiles ? source.load(k_tile, pass, packed.origin, norms) : ATile{};
        const uint32_t *even = rows.steps[0].high.at, *odd = rows.steps[1].high.at;
        for (int r = 0; r < 2; r++) {
            const uint32_t *whole = rows.steps[r].high.at;
            rounded.pieces[rounded.first_piece(place_in_grid(r)) + k_tile * rounded.PIECE_STRIDE] =
                pass.row_margins.data ? uint4{even[r], even[r + 2], odd[r], odd[r + 2]}
                                      : uint4{whole[0], whole[1], whole[2], whole[3]};
        }
        for (const SplitAFragment &step : rows.steps)
            for (int word = 0; word < 4; word++)
                lost[word % 2] = add_squares(lost[word % 2], step.low.at[word]);
    }
    for (int r = 0; r < 2; r++) {
        const float2 both = {sum_over_quad(norms[r]), sum_over_quad(lost[r])};
        if (lane() % 4 == 0) rounded.norms(place_in_grid(r)) = both;
    }
}

/* The low halves that measure dx are rounded too, by 2^-11 of themselves or by 2^-25 an element. */
__device__ Threshold threshold_for(float2 norms, const FilterState &state, int k_tiles)
{
    const float dx = sqrtf(norms.y) + sqrtf(float(k_tiles * KL_ROUNDED_COLUMNS)) * 0x1p-25F,
                relative = float(ACCUMULATION_ERROR * STEPS * k_tiles + 8) * 0x1p-24F;
    const kl_threshold line = kl_rounding_threshold(norms.x, dx, state.most, relative);
    return Threshold(line.slope, line.offset, norms.x);
}

/* With few centroids the kernel is bound by reading, and the warps' whole rows would not fit in L2 twice. So
 * A tiles go there only AHEAD of their first use. With MANY_TILES of B, a warp's next rows go early and
 * together. Past CACHED tiles, a row's would drive the rest out of L1. */
constexpr int AHEAD = 3, MANY_TILES = 6, CACHED = 5;

/* A lane's two rows in the `group`-th 16 of a list. In place of one that is past its end, it reads some
 * other. */
struct OwnRows {
    static constexpr int STRIDE = RoundedMatrix::PIECE_STRIDE;
    int numbers[2];
    unsigned read[2];
    const uint4 *upper, *lower;

    __device__ OwnRows(RoundedMatrix matrix, RowList list, int length, int group)
    {
        for (int r = 0; r < 2; r++) {
            numbers[r] = list.row_at(group * MMA_M + lane() / QUAD + 8 * r, length);
            read[r] = !list.rows ? min(group, (length - 1) / MMA_M) * MMA_M + lane() / QUAD + 8 * r
                      : numbers[r] < INT32_MAX ? numbers[r]
                                               : 0;
        }
        upper = matrix.pieces + matrix.first_piece(read[0]);
        lower = list.rows ? matrix.pieces + matrix.first_piece(read[1]) : upper + 8 * QUAD;
    }

    /* A quad's lanes share the four runs of pieces that its rows have in a k tile. */
    __device__ void prefetch(int k_tile) const
    {
        prefetch_to_l2((lane() % 2 ? lower : upper) + (2 * k_tile + lane() % QUAD / 2) * STRIDE);
    }
};

/* Multiplies a warp's A tile by the pipeline's next B tile. */
template <bool MARGINS, bool IS_CACHED, typename Tiles>
__device__ void multiply(Accumulators (&sums)[RoundedTile::PARTS], const OwnRows &own, int k_tile,
                         Tiles &pipeline)
{
    uint4 pieces[STEPS];
    for (int i = 0; i < STEPS; i++) {
        const uint4 *from = (i % 2 ? own.lower : own.upper) + 2 * k_tile * own.STRIDE + i / 2 * own.STRIDE;
        pieces[i] = IS_CACHED ? __ldg(from) : __ldcg(from);
    }
    const RoundedTile &b = pipeline.await();
    AFragment rows[STEPS];
    for (int step = 0; step < STEPS; step += 2) {
        const uint4 u = pieces[step], l = pieces[step + 1];
        rows[step] = MARGINS ? AFragment{{u.x, l.x, u.y, l.y}} : AFragment{{u.x, u.y, u.z, u.w}};
        rows[step + 1] = MARGINS ? AFragment{{u.z, l.z, u.w, l.w}} : AFragment{{l.x, l.y, l.z, l.w}};
    }
    fence_mma();
    for (int step = 0; step < STEPS; step++)
        for (int part = 0; part < RoundedTile::PARTS; part++)
            mma_half<true>(sums[part], rows[step], b.parts[part].halves, step);
    commit_mma();
    for (Accumulators &part : sums) await_mma(part);
    pipeline.finish_tile();
}

/* Appends to the list the warp's rows that have a bit in any lane's `unsettled`. Returns how many. */
__device__ int list_rows(unsigned unsettled, const int (&rows)[2], RowList list)
{
    for (int distance = 1; distance < QUAD; distance *= 2)
        unsettled |= __shfl_xor_sync(WHOLE_WARP, unsettled, distance);
    const bool lists = unsettled >> lane() % QUAD & 1; /* a quad's first two lanes speak for its two rows */
    const unsigned lanes = __ballot_sync(WHOLE_WARP, lists);
    if (!lanes) return 0;
    const int first = __shfl_sync(WHOLE_WARP, lane() == 0 ? atomicAdd(list.count, __popc(lanes)) : 0, 0);
    if (lists) list.rows[first + __popc(lanes & ((1U << lane()) - 1))] = lane() % 2 ? rows[1] : rows[0];
    return __popc(lanes);
}

template <unsigned STAGES, bool MARGINS>
__global__ void __launch_bounds__(THREADS, 1)
    estimate_kernel(kl_rounded_rows rounded, const __grid_constant__ PackedCentroids packed,
                    const __grid_constant__ EpilogueParams params, FilterRows lists, int row_cost)
{
    using Tiles = Pipeline<RoundedTile, STAGES>;
    extern __shared__ __align__(128) char ring[];
    if (rounded.account->has_given_up) return;
    const RoundedCentroids &b = packed.rounded;
    const RoundedMatrix matrix = {static_cast<uint4 *>(rounded.data), b.k_tiles};
    const RowList due = MARGINS ? lists.due : RowList{};
    const int length = due.length(params.rows), groups = (length + MMA_M - 1) / MMA_M,
              stride = int(gridDim.x) * WARPS,
              turns = (groups - int(blockIdx.x) * WARPS + stride - 1) / stride;
    Tiles pipeline(*reinterpret_cast<typename Tiles::Ring *>(ring), b.tiles,
                   unsigned(turns * b.count * b.k_tiles), unsigned(b.count * b.k_tiles));

    for (int own = int(grid_thread() / WARP); own - int(threadIdx.x) / WARP < groups; own += stride) {
        const OwnRows rows(matrix, due, length, own);
        ArgminEpilogue<TOP_TWO_OR_NONE, MARGINS> epilogue(params, rows.numbers, own);
        for (int r = 0; r < 2; r++)
            epilogue.thresholds[r] = threshold_for(matrix.norms(rows.read[r]), *b.state, b.k_tiles);
        auto prefetch_next_rows = [&](int k_tiles) {
            const OwnRows next(matrix, due, length, own + stride);
            prefetch_to_l2(&matrix.norms(lane() % 2 ? next.read[1] : next.read[0]));
#pragma unroll 1
            for (int k_tile = 0; k_tile < min(b.k_tiles, k_tiles); k_tile++) next.prefetch(k_tile);
        };
        for (int n_tile = 0; n_tile < b.count; n_tile++) {
            if (b.count >= MANY_TILES && n_tile + 2 == b.count) prefetch_next_rows(CACHED + 1);
            Accumulators sums[RoundedTile::PARTS];
            for (int part = 0; part < RoundedTile::PARTS; part++)
                start_from(sums[part], b.norms + (n_tile * RoundedTile::PARTS + part) * TILE_N);
            const int prefetched = b.count < MANY_TILES && n_tile == 0 ? b.k_tiles - AHEAD : 0;
            int k_tile = 0;
#pragma unroll 1
            do {
                if (k_tile < prefetched) rows.prefetch(k_tile + AHEAD);
                multiply<MARGINS, true>(sums, rows, k_tile, pipeline);
            } while (++k_tile < min(b.k_tiles, CACHED));
#pragma unroll 1
            for (; k_tile < b.k_tiles; k_tile++) {
                if (k_tile < prefetched) rows.prefetch(k_tile + AHEAD);
                multiply<MARGINS, false>(sums, rows, k_tile, pipeline);
            }
            if (b.count < MANY_TILES && n_tile + 1 == b.count) prefetch_next_rows(AHEAD);
            epilogue.consume(sums);
        }
        const int64_t cost = int64_t{TOP_TWO_COST} * epilogue.finish() +
                             int64_t{row_cost} * list_rows(epilogue.unsettled, rows.numbers, lists.unsettled);
        if (lane() == 0) add_to(&rounded.account->balance, -cost);
    }
}

/* Credits the account with what this assignment should save. Little is carried over, so that it reacts soon.
 */
__global__ void credit_kernel(kl_filter_account *account, int64_t saving)
{
    account->has_given_up |= account->balance < 0;
    account->balance = min(account->balance, saving / 2) + saving;
}

} // namespace

void filter_rounded(kl_device *device, kl_block block, const kl_assign_pass &pass,
                    const PackedCentroids &packed, const EpilogueParams &params, FilterRows rows)
{
    const int64_t groups = kl_divide_up(block.rows, MMA_M);
    if (!pass.rounded.is_filled)
        launch(device, {"round", bytes_of(block), kl_divide_up(groups * WARP, WARPGROUP), WARPGROUP},
               block.dtype == KL_FLOAT32 ? round_kernel<float> : round_kernel<double>, block, pass, packed);
    const int row_cost = KL_MAX(packed.count * TILE_N, MIN_PLACES);
    launch(device, {"prepare", 0, 1, 1}, credit_kernel, pass.rounded.account, block.rows * row_cost * 3 / 5);

    constexpr int64_t DEEP = sizeof(Pipeline<RoundedTile, 4>::Ring),
                      SHALLOW = sizeof(Pipeline<RoundedTile, 2>::Ring);
    const bool is_deep = shared_memory(device) >= DEEP;
    const auto kernel = rows.due.rows ? (is_deep ? estimate_kernel<4, true> : estimate_kernel<2, true>)
                                      : (is_deep ? estimate_kernel<4, false> : estimate_kernel<2, false>);
    launch(device,
           {"estimate", kl_rounded_bytes(block.rows, block.columns),
            KL_MIN(kl_divide_up(groups, WARPS), int64_t{state_of(device).multiprocessors}), THREADS,
            is_deep ? DEEP : SHALLOW},
           kernel, pass.rounded, packed, params, rows, row_cost);
}

} // namespace kl
