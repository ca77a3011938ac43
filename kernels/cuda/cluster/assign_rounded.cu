/* The assignment's one-product filter: the GEMM of assign_gemm.cu with both operands rounded to float16, at a
 * third of the cost. The rows are rounded once for a whole fit, and kept in the MMA's register order.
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

/* A warp's 16 rows in memory. The last A tile is followed by the next group. */
struct RoundedGroup {
    float2 norms[MMA_M]; /* squared: of the row, and of what rounding took from it */

    struct ATile {
        AFragment steps[STEPS][WARP];
    };

    static __device__ RoundedGroup *at(void *rounded, int64_t number, int k_tiles)
    {
        return reinterpret_cast<RoundedGroup *>(static_cast<char *>(rounded) +
                                                number * (sizeof(RoundedGroup) + k_tiles * sizeof(ATile)));
    }

    __device__ ATile *tiles() { return reinterpret_cast<ATile *>(this + 1); }
};

template <typename T>
__global__ void __launch_bounds__(WARPGROUP)
    round_kernel(kl_block block, kl_assign_pass pass, PackedCentroids packed)
{
    if (place_in_grid(0) - lane() / 4 >= block.rows) return;
    RoundedGroup *group = RoundedGroup::at(pass.rounded.data, grid_thread() / WARP, packed.rounded.k_tiles);
    const ALoader<T> source(block, {place_in_grid(0), place_in_grid(1)});
    float norms[2] = {}, lost[2] = {};
#pragma unroll 2
    for (int k_tile = 0; k_tile < packed.rounded.k_tiles * STEPS / K_STEPS; k_tile++) {
        const ATile rows =
            k_tile < packed.k_tiles ? source.load(k_tile, pass, packed.origin, norms) : ATile{};
        for (int i = 0, step = k_tile * K_STEPS; i < K_STEPS; i++, step++) {
            group->tiles()[step / STEPS].steps[step % STEPS][lane()] = rows.steps[i].high;
            for (int word = 0; word < 4; word++)
                lost[word % 2] = add_squares(lost[word % 2], rows.steps[i].low.at[word]);
        }
    }
    for (int r = 0; r < 2; r++) {
        const float2 both = {sum_over_quad(norms[r]), sum_over_quad(lost[r])};
        if (lane() % 4 == 0) group->norms[lane() / 4 + 8 * r] = both;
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
 * together. */
constexpr int AHEAD = 2, MANY_TILES = 6, CACHED = 5;

/* Prefetches an A tile and the 128 bytes before it, which for the first are the norms. */
__device__ void prefetch(RoundedGroup *group, int k_tile)
{
    const char *line = reinterpret_cast<const char *>(group->tiles() + k_tile) + 128 * (lane() - 1);
    if (lane() <= int{sizeof(RoundedGroup::ATile) / 128})
        asm volatile("prefetch.global.L2 [%0];" ::"l"(__cvta_generic_to_global(line)));
}

/* Multiplies a warp's A tile by the pipeline's next B tile. Past CACHED tiles, a row's would drive the rest
 * out of L1. */
template <typename Tiles>
__device__ void multiply(Accumulators (&sums)[RoundedTile::PARTS], const RoundedGroup::ATile *tiles,
                         int k_tile, Tiles &pipeline)
{

    AFragment rows[STEPS];
    for (int step = 0; step < STEPS; step++) {
        const uint4 *from = reinterpret_cast<const uint4 *>(tiles[k_tile].steps[step] + lane());
        const uint4 words = k_tile < CACHED ? __ldg(from) : __ldcg(from);
        rows[step] = {{words.x, words.y, words.z, words.w}};
    }
    const RoundedTile &b = pipeline.await();
    fence_mma();
    for (int step = 0; step < STEPS; step++)
        for (int part = 0; part < RoundedTile::PARTS; part++)
            mma_half<true>(sums[part], rows[step], b.parts[part].halves, step);
    commit_mma();
    for (Accumulators &part : sums) await_mma(part);
    pipeline.finish_tile();
}

/* Appends to the list the warp's rows that have a bit in any lane's `unsettled`. Returns how many. */
__device__ int list_rows(unsigned unsettled, int upper, int32_t *list, FilterState *state)
{
    for (int distance = 1; distance < QUAD; distance *= 2)
        unsettled |= __shfl_xor_sync(WHOLE_WARP, unsettled, distance);
    const bool lists = unsettled >> lane() % QUAD & 1; /* a quad's first two lanes speak for its two rows */
    const unsigned lanes = __ballot_sync(WHOLE_WARP, lists);
    if (!lanes) return 0;
    const int first = __shfl_sync(WHOLE_WARP, lane() == 0 ? atomicAdd(&state->listed, __popc(lanes)) : 0, 0);
    if (lists) list[first + __popc(lanes & ((1U << lane()) - 1))] = upper + 8 * (lane() % QUAD);
    return __popc(lanes);
}

template <unsigned STAGES>
__global__ void __launch_bounds__(THREADS, 1)
    estimate_kernel(kl_rounded_rows rounded, const __grid_constant__ PackedCentroids packed,
                    const __grid_constant__ EpilogueParams params, int32_t *list, int row_cost)
{
    using Tiles = Pipeline<RoundedTile, STAGES>;
    extern __shared__ __align__(128) char ring[];
    if (rounded.account->has_given_up) return;
    const RoundedCentroids &b = packed.rounded;
    const int groups = (params.rows + MMA_M - 1) / MMA_M, stride = int(gridDim.x) * WARPS,
              turns = (groups - int(blockIdx.x) * WARPS + stride - 1) / stride;
    Tiles pipeline(*reinterpret_cast<typename Tiles::Ring *>(ring), b.tiles,
                   unsigned(turns * b.count * b.k_tiles), unsigned(b.count * b.k_tiles));

    for (int own = int(grid_thread() / WARP); own - int(threadIdx.x) / WARP < groups; own += stride) {
        RoundedGroup *group = RoundedGroup::at(rounded.data, min(own, groups - 1), b.k_tiles);
        const int upper = own * MMA_M + lane() / QUAD;
        ArgminEpilogue<TOP_TWO_OR_NONE> epilogue(params, {upper, upper + 8}, own);
        for (int r = 0; r < 2; r++) {
            const float2 norms = group->norms[lane() / QUAD + 8 * r];
            epilogue.thresholds[r] = threshold_for(norms, *b.state, b.k_tiles);
        }
        auto next_group = [&] {
            return RoundedGroup::at(rounded.data, min(own + stride, groups - 1), b.k_tiles);
        };
        for (int n_tile = 0; n_tile < b.count; n_tile++) {
            if (b.count >= MANY_TILES && n_tile + 2 == b.count)
                for (int k_tile = 0; k_tile < min(b.k_tiles, CACHED + 1); k_tile++)
                    prefetch(next_group(), k_tile);
            Accumulators sums[RoundedTile::PARTS];
            for (int part = 0; part < RoundedTile::PARTS; part++)
                start_from(sums[part], b.norms + (n_tile * RoundedTile::PARTS + part) * TILE_N);
            __builtin_assume(b.k_tiles > 0);
#pragma unroll 1
            for (int k_tile = 0; k_tile < b.k_tiles; k_tile++) {
                const int ahead = k_tile + min(AHEAD, b.k_tiles);
                if (b.count < MANY_TILES) {
                    if (ahead < b.k_tiles && n_tile == 0) prefetch(group, ahead);
                    if (ahead >= b.k_tiles && n_tile + 1 == b.count)
                        prefetch(next_group(), ahead - b.k_tiles);
                }
                multiply(sums, group->tiles(), k_tile, pipeline);
            }
#pragma unroll
            for (const Accumulators &part : sums) epilogue.consume(part);
        }
        const int64_t cost = int64_t{TOP_TWO_COST} * epilogue.finish() +
                             int64_t{row_cost} * list_rows(epilogue.unsettled, upper, list, b.state);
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
                    const PackedCentroids &packed, const EpilogueParams &params, ListedRows listed)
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
    launch(device,
           {"estimate", kl_rounded_bytes(block.rows, block.columns),
            KL_MIN(kl_divide_up(groups, WARPS), int64_t{gpu_of(device).multiprocessors}), THREADS,
            is_deep ? DEEP : SHALLOW},
           is_deep ? estimate_kernel<4> : estimate_kernel<2>, pass.rounded, packed, params, listed.rows,
           row_cost);
}

} // namespace kl
