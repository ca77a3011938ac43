/* The assignment's low-precision filter, as a GEMM with an argmin epilogue: estimates = |c|^2 - 2 X C^T, for
 * the centroids of every set at once (see assign.cuh).
 *
 * A warp takes 16 rows of X, and a block 64, 128 or 256. B tiles of 64 centroids by 32 columns stream past
 * the block through a 4-stage pipeline (gemm/pipeline.cuh), fed by TMA and multiplied by wgmma on Hopper.
 * Both operands are split into two float16 halves, and three products are kept (Ootomo and Yokota, 2022;
 * gemm/mma.cuh). A warp splits its rows once, and caches the A tiles in shared memory as far as they fit. No
 *  estimate reaches global memory. After the one-product filter or the margins, it takes only the rows that
 * they listed.
 */
#include "kernels/cuda/cluster/assign_epilogue.cuh"
#include "kernels/cuda/cluster/assign_loader.cuh"
#include "kernels/cuda/elements.cuh"
#include "kernels/cuda/gemm/pipeline.cuh"

namespace kl {
namespace {

/* Each warp caches `cached` of its A tiles. `resident_rows` is how many rows the whole device works on at
 * once. With ONE_K_TILE, rows have at most 32 columns, and their one A tile stays in registers. */
template <typename T, bool ONE_K_TILE, bool MARGINS>
__global__ void __launch_bounds__(ONE_K_TILE ? WARPGROUP : 4 * WARPGROUP, ONE_K_TILE ? 5 : 1)
    gemm_kernel(kl_block block, kl_assign_pass pass, PackedCentroids packed,
                const __grid_constant__ EpilogueParams params, FilterRows lists, int cached,
                int64_t resident_rows)
{
    const RowList list = ONE_K_TILE && !MARGINS ? RowList{} : lists.for_three_products();
    const int length = list.length(params.rows);
    if (list.rows && int(blockIdx.x * (blockDim.x / WARP)) * MMA_M >= length) return;
    const int own_rows[] = {list.row_at(place_in_grid(0), length), list.row_at(place_in_grid(1), length)};
    __shared__ BPipeline::Ring ring;
    extern __shared__ StoredATile cached_by_all[];
    StoredATile *const cached_tiles = pin_in_register(cached_by_all + threadIdx.x / WARP * cached);
    const int k_tiles = ONE_K_TILE ? 1 : packed.k_tiles;
    BPipeline pipeline(ring, packed.tiles, unsigned(packed.count * k_tiles));
    ArgminEpilogue<ONE_K_TILE ? FULL : TOP_TWO_OR_FULL, MARGINS> epilogue(params, own_rows,
                                                                          int(grid_thread() / WARP));

    ATile rows;
    Accumulators totals = {};
    auto read_rows = [&](int from, bool is_first_time, auto use) {
        const ALoader<T> source(block, own_rows);
        float parts[2] = {};
#pragma unroll 1
        for (int k_tile = from; k_tile < k_tiles; k_tile++) {
            if (is_first_time) source.prefetch(block, k_tile, k_tiles, list.rows ? 0 : resident_rows);
            rows = source.load(k_tile, pass, packed.origin, parts);
            if (!ONE_K_TILE && k_tile < cached) cached_tiles[k_tile].put(rows);
            use(k_tile);
        }
        for (int r = 0; is_first_time && r < 2; r++)
            epilogue.thresholds[r] = Threshold(params.bound, sum_over_quad(parts[r]));
    };

    if (ONE_K_TILE) read_rows(0, true, [](int) {});
    for (int n_tile = 0; n_tile < packed.count; n_tile++) {
        const float *norms = packed.norms + n_tile * TILE_N;
        const int in_cache = ONE_K_TILE ? 1 : n_tile > 0 ? cached : 0;
        if (!ONE_K_TILE && in_cache > 0) rows = cached_tiles->get();
#pragma unroll 1
        for (int next = 1; next <= in_cache; next++)
            accumulate_tile(totals, rows, pipeline, next == 1, norms, [&] {
                if (next < in_cache) rows = cached_tiles[next].get();
            });
        if (in_cache < k_tiles)
            read_rows(in_cache, n_tile == 0, [&](int k_tile) {
                accumulate_tile(totals, rows, pipeline, k_tile == 0, norms, [] {});
            });
        epilogue.consume(totals);
    }
    epilogue.finish();
}

template <typename T, bool MARGINS>
auto gemm_kernel_for(bool has_one_k_tile)
{
    return has_one_k_tile ? gemm_kernel<T, true, MARGINS> : gemm_kernel<T, false, MARGINS>;
}

void filter_by_three_products(kl_device *device, kl_block block, const kl_assign_pass &pass,
                              const PackedCentroids &packed, const EpilogueParams &params, FilterRows lists)
{
    const bool has_one_k_tile = packed.k_tiles == 1;
    const int64_t capacity = shared_memory(device) - int64_t{sizeof(BPipeline::Ring)},
                  wanted = packed.count > 1 && !has_one_k_tile ? packed.k_tiles : 0;
    auto k_tiles_for = [&](int warpgroups) {
        return capacity / (warpgroups * WARPGROUP / WARP * int64_t{sizeof(StoredATile)});
    };
    /* Two blocks on a multiprocessor hide each other's prologue. Rows too wide to cache need more warps to
     * hide their loads. */
    const int warpgroups = has_one_k_tile ? 1 : wanted <= k_tiles_for(2) ? 2 : 4;
    const int warps = warpgroups * WARPGROUP / WARP, cached = int(KL_MIN(wanted, k_tiles_for(warpgroups)));
    with_float(block.dtype, [&](auto element) {
        using T = decltype(element);
        const auto kernel = lists.due.rows ? gemm_kernel_for<T, true>(has_one_k_tile)
                                           : gemm_kernel_for<T, false>(has_one_k_tile);
        const Launch shape = {"assign", bytes_of(block), kl_divide_up(block.rows, warps * MMA_M),
                              warps * WARP, warps * cached * int64_t{sizeof(StoredATile)}};
        launch(device, shape, kernel, block, pass, packed, params, lists, cached,
               resident_blocks(device, kernel, shape.threads, shape.shared) * warps * MMA_M);
    });
}

} // namespace

void filter_gemm(kl_device *device, kl_block block, const kl_assign_pass &pass, AmbiguousRows ambiguous)
{
    Scratch scratch(device);
    const bool has_one_k_tile = block.columns <= TILE_K, has_first_filter = pass.rounded.data,
               has_margins = pass.row_margins.data;

    /* Each filter has a top-two list for every 16 rows. Their counts and the filters' state start as zeros.
     */
    const int64_t lists = has_one_k_tile ? 0 : kl_round_up(block.rows, 4 * WARPGROUP / WARP * MMA_M) / MMA_M,
                  all_lists = lists * (1 + has_first_filter),
                  words = all_lists + int64_t{sizeof(FilterState) / sizeof(int)};
    int *const counts = has_one_k_tile && !has_margins ? nullptr : scratch.take<int>(words);
    if (counts) fill(device, counts, 0, words * int64_t{sizeof *counts});
    if (device->fault != KL_NO_FAULT) return;
    FilterState *const state = counts ? reinterpret_cast<FilterState *>(counts + all_lists) : nullptr;
    const PackedCentroids packed =
        prepare_filters(device, scratch, block, pass, ambiguous, has_first_filter ? state : nullptr);

    /* Wider rows have a larger error bound, and so more top-two entries. A row that finds its list full is
     * treated as if it had more candidates. Listed rows are the doubtful ones, and have more. */
    TopTwoLists top_two = {nullptr, counts, all_lists,
                           KL_MIN(4 + pass.sets.count / 2 + packed.k_tiles, 2 * pass.sets.count + 6) +
                               8 * has_margins};
    if (!has_one_k_tile) top_two.lists = scratch.take<TopTwo>(all_lists * top_two.capacity);
    const EpilogueParams params = {kl_error_bound_for(block.columns, TILE_ERROR, packed.k_tiles),
                                   packed.segments,
                                   pass.labels.wide,
                                   int(block.rows),
                                   ambiguous,
                                   top_two,
                                   pass.row_margins};

    FilterRows rows = {{}, {}, pass.rounded.account};
    if (has_margins) {
        rows.due = {scratch.take<int32_t>(block.rows), &state->due};
        list_due_rows(device, block, pass, rows.due);
    }
    if (has_first_filter) {
        rows.unsettled = {scratch.take<int32_t>(block.rows), &state->unsettled};
        EpilogueParams first = params;
        first.top_two.lists += lists * top_two.capacity;
        first.top_two.counts += lists;
        filter_rounded(device, block, pass, packed, first, rows);
    }
    filter_by_three_products(device, block, pass, packed, params, rows);
    if (!has_one_k_tile) recheck_top_two(device, block, pass, packed.origin, top_two, ambiguous);
}

} // namespace kl
