/* The assignment's low-precision filter, as a GEMM with an argmin epilogue: estimates = |c|^2 - 2 X C^T, for
 * the centroids of every set at once (see assign.cuh).
 *
 * A warp takes 16 rows of X, and a block 64, 128 or 256. B tiles of 64 centroids by 32 columns stream past
 * the block through a 4-stage pipeline (gemm/pipeline.cuh), fed by TMA and multiplied by wgmma on Hopper.
 * Both operands are split into two float16 halves, and three products are kept (Ootomo and Yokota, 2022;
 * gemm/mma.cuh). A warp splits its rows once, and caches the A tiles in shared memory as far as they fit. No
 * estimate reaches global memory. */
#include "kernels/cuda/cluster/assign_epilogue.cuh"
#include "kernels/cuda/elements.cuh"
#include "kernels/cuda/gemm/pipeline.cuh"

namespace kl {
namespace {

/* Loads a warp's A tiles from the rows. A quad of lanes shares two rows, and each lane reads 4 columns of
 * every 16. */
template <typename T>
struct ALoader {
    struct alignas(16) Vec4 {
        T at[4];
    };

    const T *rows[2];
    int columns;
    bool aligned;

    __device__ explicit ALoader(kl_block block)
        : columns(int(block.columns)),
          aligned(columns % 4 == 0 && reinterpret_cast<uintptr_t>(block.data) % 16 == 0)
    {
        for (int r = 0; r < 2; r++)
            rows[r] =
                static_cast<const T *>(block.data) +
                int64_t{min(int(grid_thread() / WARP) * MMA_M + lane() / 4 + 8 * r, int(block.rows) - 1)} *
                    columns;
    }

    /* Returns this lane's part of one A tile, in the filter's coordinates, and adds its squares to `norms`.
     */
    __device__ ATile load(int k_tile, const kl_assign_pass &pass, const void *origin, float (&norms)[2]) const
    {
        const int first = k_tile * TILE_K + lane() % 4 * 4;
        Vec4 x[K_STEPS][2] = {};
        const T *const from[] = {rows[0] + first, rows[1] + first};
        const int left = columns - first;
        if (aligned) {
            for (int j = 0; j < TILE_K; j += MMA_K)
                for (int r = 0; r < 2; r++)
                    if (j < left) x[j / MMA_K][r] = load_words(reinterpret_cast<const Vec4 *>(from[r] + j));
        } else {
            for (int j = 0; j < TILE_K; j += MMA_K)
                for (int i = 0; i < 8; i++)
                    if (j + i / 2 < left) x[j / MMA_K][i % 2].at[i / 2] = __ldg(from[i % 2] + j + i / 2);
        }
        const Vec4 *origins = static_cast<const Vec4 *>(origin) + first / 4;
        const Vec4 offset[] = {load_words(origins), load_words(origins + MMA_K / 4)};
        return split_a_tile(norms, [&](int r, int step, int i) {
            return float(fma(x[step][r].at[i], T(pass.scale), -offset[step].at[i]) * T(pass.gain));
        });
    }

    /* Prefetches into L2 the A tile that is up to four ahead. Past the rows' last tile it takes the rows that
     * are `resident_rows` further on, which the next wave of blocks will want. */
    __device__ void prefetch(kl_block block, int k_tile, int k_tiles, int64_t resident_rows) const
    {
        k_tile += min(k_tiles, 4);
        const T *wanted =
            (lane() % 2 ? rows[1] : rows[0]) + lane() % 4 / 2 * (TILE_K / 2) +
            (k_tile < k_tiles ? k_tile * TILE_K : resident_rows * columns + (k_tile - k_tiles) * TILE_K);
        if (wanted < static_cast<const T *>(block.data) + block.rows * columns)
            asm volatile("prefetch.global.L2 [%0];" ::"l"(__cvta_generic_to_global(wanted)));
    }
};

/* Each warp caches `cached` of its A tiles. `resident_rows` is how many rows the whole device works on at
 * once. With ONE_K_TILE, rows have at most 32 columns, and their one A tile stays in registers. */
template <typename T, bool ONE_K_TILE>
__global__ void __launch_bounds__(ONE_K_TILE ? WARPGROUP : 4 * WARPGROUP, ONE_K_TILE ? 5 : 1)
    gemm_kernel(kl_block block, kl_assign_pass pass, PackedCentroids packed,
                const __grid_constant__ EpilogueParams params, int cached, int64_t resident_rows)
{
    __shared__ BPipeline::Ring ring;
    extern __shared__ StoredATile cached_by_all[];
    StoredATile *const cached_tiles = pin_in_register(cached_by_all + threadIdx.x / WARP * cached);
    const int k_tiles = ONE_K_TILE ? 1 : packed.k_tiles;
    BPipeline pipeline(ring, packed.tiles, unsigned(packed.count * k_tiles));
    ArgminEpilogue<!ONE_K_TILE> epilogue(params);

    ATile rows;
    Accumulators totals = {};
    auto read_rows = [&](int from, bool is_first_time, auto use) {
        const ALoader<T> source(block);
        float parts[2] = {};
#pragma unroll 1
        for (int k_tile = from; k_tile < k_tiles; k_tile++) {
            if (is_first_time) source.prefetch(block, k_tile, k_tiles, resident_rows);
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

} // namespace

void filter_gemm(kl_device *device, kl_block block, const kl_assign_pass &pass, AmbiguousRows ambiguous)
{
    Scratch scratch(device);
    const PackedCentroids packed = pack_centroids(device, scratch, block, pass, ambiguous);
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
    const int64_t blocks = kl_divide_up(block.rows, warps * MMA_M);

    /* Wider rows have a larger error bound, and so more top-two entries. A row that finds its list full gets
     * the full recheck. */
    TopTwoLists top_two = {nullptr, nullptr, blocks * warps,
                           KL_MIN(4 + pass.sets.count / 2 + packed.k_tiles, 2 * pass.sets.count + 6)};
    if (!has_one_k_tile) {
        top_two.lists = scratch.take<TopTwo>(top_two.list_count * top_two.capacity);
        top_two.counts = scratch.take<int>(top_two.list_count);
    }
    const EpilogueParams params = {kl_error_bound_for(block.columns, TILE_ERROR, packed.k_tiles),
                                   packed.segments,
                                   pass.labels.wide,
                                   int(block.rows),
                                   ambiguous,
                                   top_two};
    fill(device, ambiguous.bitmap, 0, pass.sets.count * ambiguous.words * int64_t{sizeof *ambiguous.bitmap});
    with_float(block.dtype, [&](auto element) {
        using T = decltype(element);
        const auto kernel = has_one_k_tile ? gemm_kernel<T, true> : gemm_kernel<T, false>;
        const Launch shape = {"assign", bytes_of(block), blocks, warps * WARP,
                              warps * cached * int64_t{sizeof(StoredATile)}};
        launch(device, shape, kernel, block, pass, packed, params, cached,
               resident_blocks(device, kernel, shape.threads, shape.shared) * warps * MMA_M);
    });
    if (!has_one_k_tile) recheck_top_two(device, block, pass, top_two, ambiguous);
}

} // namespace kl
