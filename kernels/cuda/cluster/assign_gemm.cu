/* The screen on the tensor cores, for every set in one read of the rows.
 *
 * A warp takes 16 rows, and all the sets' centroids pass the block in panels. The rows are split into halves
 * once, and kept in shared memory as far as it holds them. */
#include "kernels/cuda/cluster/assign_epilogue.cuh"
#include "kernels/cuda/elements.cuh"
#include "kernels/cuda/gemm/pipeline.cuh"

namespace kl {
namespace {

/* A quad of lanes shares two rows, each lane a quarter of their columns. */
template <typename T>
struct Rows {
    struct alignas(16) Quarter {
        T at[4];
    };

    const T *rows[2];
    int columns;
    bool aligned;

    __device__ explicit Rows(kl_block block)
        : columns(int(block.columns)),
          aligned(columns % 4 == 0 && reinterpret_cast<uintptr_t>(block.data) % 16 == 0)
    {
        for (int r = 0; r < 2; r++)
            rows[r] = static_cast<const T *>(block.data) +
                      int64_t{min(int(grid_thread() / WARP) * WARP_ROWS + lane() / 4 + 8 * r,
                                  int(block.rows) - 1)} *
                          columns;
    }

    /* Gives this lane's part of one chunk, and adds to its part of the rows' squared norms. */
    __device__ RowChunk load(int chunk, const kl_assign_pass &pass, const void *centre,
                             float (&norms)[2]) const
    {
        const int first = chunk * CHUNK + lane() % 4 * 4;
        Quarter x[CHUNK_STEPS][2] = {};
        const T *const from[] = {rows[0] + first, rows[1] + first};
        const int left = columns - first;
        if (aligned) {
            for (int j = 0; j < CHUNK; j += STEP_COLUMNS)
                for (int r = 0; r < 2; r++)
                    if (j < left)
                        x[j / STEP_COLUMNS][r] = load_words(reinterpret_cast<const Quarter *>(from[r] + j));
        } else {
            for (int j = 0; j < CHUNK; j += STEP_COLUMNS)
                for (int i = 0; i < 8; i++)
                    if (j + i / 2 < left)
                        x[j / STEP_COLUMNS][i % 2].at[i / 2] = __ldg(from[i % 2] + j + i / 2);
        }
        const Quarter *origins = static_cast<const Quarter *>(centre) + first / 4;
        const Quarter origin[] = {load_words(origins), load_words(origins + STEP_COLUMNS / 4)};
        return split_chunk(norms, [&](int r, int step, int i) {
            return float(fma(x[step][r].at[i], T(pass.scale), -origin[step].at[i]) * T(pass.zoom));
        });
    }

    /* Asks for a chunk that is some way ahead: past these rows' last, one of the rows `further` on. */
    __device__ void prefetch(kl_block block, int chunk, int depth, int64_t further) const
    {
        chunk += min(depth, 4);
        const T *wanted = (lane() % 2 ? rows[1] : rows[0]) + lane() % 4 / 2 * (CHUNK / 2) +
                          (chunk < depth ? chunk * CHUNK : further * columns + (chunk - depth) * CHUNK);
        if (wanted < static_cast<const T *>(block.data) + block.rows * columns)
            asm volatile("prefetch.global.L2 [%0];" ::"l"(__cvta_generic_to_global(wanted)));
    }
};

/* Each warp keeps `kept` chunks of its rows. The device works on `at_once` rows. SLIM rows are one chunk,
 * which stays in registers. */
template <typename T, bool SLIM>
__global__ void __launch_bounds__(SLIM ? WARPGROUP : 4 * WARPGROUP, SLIM ? 5 : 1)
    wide_kernel(kl_block block, kl_assign_pass pass, Panels panels, const __grid_constant__ Court court,
                int kept, int64_t at_once)
{
    __shared__ PanelFeed::Ring ring;
    extern __shared__ StoredRows stored_by_all[];
    StoredRows *const stored = found_once(stored_by_all + threadIdx.x / WARP * kept);
    const int depth = SLIM ? 1 : panels.depth;
    PanelFeed feed(ring, panels.chunks, unsigned(panels.count * depth));
    Judge<!SLIM> judge(court);

    RowChunk rows;
    Products totals = {};
    auto read_rows = [&](int from, bool is_first_time, auto use) {
        const Rows<T> source(block);
        float parts[2] = {};
#pragma unroll 1
        for (int chunk = from; chunk < depth; chunk++) {
            if (is_first_time) source.prefetch(block, chunk, depth, at_once);
            rows = source.load(chunk, pass, panels.centre, parts);
            if (!SLIM && chunk < kept) stored[chunk].put(rows);
            use(chunk);
        }
        for (int r = 0; is_first_time && r < 2; r++)
            judge.bars[r] = Bar(court.screen, sum_over_quad(parts[r]));
    };

    if (SLIM) read_rows(0, true, [](int) {});
    for (int panel = 0; panel < panels.count; panel++) {
        const float *norms = panels.norms + panel * PANEL;
        const int ready = SLIM ? 1 : panel > 0 ? kept : 0;
        if (!SLIM && ready > 0) rows = stored->get();
#pragma unroll 1
        for (int next = 1; next <= ready; next++)
            add_chunk(totals, rows, feed, next == 1, norms, [&] {
                if (next < ready) rows = stored[next].get();
            });
        if (ready < depth)
            read_rows(ready, panel == 0,
                      [&](int chunk) { add_chunk(totals, rows, feed, chunk == 0, norms, [] {}); });
        judge.take(totals);
    }
    judge.finish();
}

} // namespace

void screen_wide(kl_device *device, kl_block block, const kl_assign_pass &pass, Leftovers leftovers)
{
    Scratch scratch(device);
    const Panels panels = lay_out_panels(device, scratch, block, pass, leftovers);
    const bool is_slim = panels.depth == 1;
    const int64_t room = shared_memory(device) - int64_t{sizeof(PanelFeed::Ring)},
                  wanted = panels.count > 1 && !is_slim ? panels.depth : 0;
    auto chunks_for = [&](int groups) {
        return room / (groups * WARPGROUP / WARP * int64_t{sizeof(StoredRows)});
    };
    /* Two blocks hide each other's start. Rows too wide to be kept need more warps to hide their loads. */
    const int groups = is_slim ? 1 : wanted <= chunks_for(2) ? 2 : 4;
    const int warps = groups * WARPGROUP / WARP, kept = int(KL_MIN(wanted, chunks_for(groups)));
    const int64_t blocks = kl_divide_up(block.rows, warps * WARP_ROWS);

    /* Wider rows have more duels. One that finds no room is left open. */
    Duels duels = {nullptr, nullptr, blocks * warps,
                   KL_MIN(4 + pass.sets.count / 2 + panels.depth, 2 * pass.sets.count + 6)};
    if (!is_slim) {
        duels.lists = scratch.take<Duel>(duels.list_count * duels.room);
        duels.counts = scratch.take<int>(duels.list_count);
    }
    const Court court = {kl_screen_for(block.columns, CHUNK_ERROR, panels.depth),
                         panels.courses,
                         pass.labels.wide,
                         int(block.rows),
                         leftovers,
                         duels};
    fill(device, leftovers.open, 0, pass.sets.count * leftovers.words * int64_t{sizeof *leftovers.open});
    with_float(block.dtype, [&](auto element) {
        using T = decltype(element);
        const auto kernel = is_slim ? wide_kernel<T, true> : wide_kernel<T, false>;
        const Launch shape = {"assign", bytes_of(block), blocks, warps * WARP,
                              warps * kept * int64_t{sizeof(StoredRows)}};
        launch(device, shape, kernel, block, pass, panels, court, kept,
               resident_blocks(device, kernel, shape.threads, shape.shared) * warps * WARP_ROWS);
    });
    if (!is_slim) settle_duels(device, block, pass, duels, leftovers);
}

} // namespace kl
