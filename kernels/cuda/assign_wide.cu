/* The screen on the tensor cores, for every set in one read of the rows.
 *
 * A warp takes 16 rows, and all the sets' centroids pass the block in panels. The rows are split into halves
 * once, and kept in shared memory as far as it holds them. */
#include "kernels/cuda/assign.cuh"
#include "kernels/cuda/elements.cuh"
#include "kernels/cuda/feed.cuh"
#include <cstdlib>

namespace kl {
namespace {

constexpr int MOST_THREADS = 4 * WARPGROUP;

using CentroidFeed = Feed<PanelChunk, 4>;

/* A quad of lanes shares two rows, each lane a quarter of their columns. */
template <typename T>
struct Rows {
    const T *rows[2];
    int columns;
    bool aligned;

    __device__ Rows(kl_block block, int64_t first)
        : columns(int(block.columns)),
          aligned(columns % 4 == 0 && reinterpret_cast<uintptr_t>(block.data) % 16 == 0)
    {
        for (int r = 0; r < 2; r++)
            rows[r] = static_cast<const T *>(block.data) +
                      min(first + lane() / 4 + 8 * r, block.rows - 1) * block.columns;
    }

    struct alignas(16) Quarter {
        T at[4];
    };

    __device__ Quarter quarter(const T *row, int first) const
    {
        if (aligned) return first < columns ? *reinterpret_cast<const Quarter *>(row + first) : Quarter{};
        Quarter loaded;
        for (int i = 0; i < 4; i++) loaded.at[i] = first + i < columns ? __ldg(row + first + i) : 0;
        return loaded;
    }

    /* Gives this lane's part of one chunk, and adds to its part of the rows' squared norms. */
    __device__ RowChunk load(int chunk, const kl_assign_pass &pass, const Prepared &prepared,
                             float (&norms)[2]) const
    {
        const int first = chunk * CHUNK + lane() % 4 * 4;
        Quarter x[CHUNK_STEPS][2];
        for (int step = 0; step < CHUNK_STEPS; step++)
            for (int r = 0; r < 2; r++) x[step][r] = quarter(rows[r], first + step * STEP_COLUMNS);
        RowChunk loaded;
        for (int step = 0; step < CHUNK_STEPS; step++) {
            const Quarter origin =
                static_cast<const Quarter *>(prepared.centre)[(first + step * STEP_COLUMNS) / 4];
            Split halves[2];
            for (int r = 0; r < 2; r++) {
                float values[4];
                for (int i = 0; i < 4; i++) {
                    values[i] = float(fma(x[step][r].at[i], T(pass.scale), -origin.at[i]) * T(pass.zoom));
                    norms[r] = fmaf(values[i], values[i], norms[r]);
                }
                halves[r] = split(values);
            }
            loaded.steps[step] = pair_of(halves[0], halves[1]);
        }
        return loaded;
    }
};

/* A standing, and what no other estimate is less than. */
struct Podium {
    float best, second, rest;

    __device__ Podium with(Podium other) const
    {
        const Standing two = Standing{best, second}.with({other.best, other.second});
        return {two.best, two.second,
                fminf(fminf(rest, other.rest), fminf(fmaxf(second, other.best), fmaxf(best, other.second)))};
    }
};

template <typename Floats>
__device__ Floats from_lane(Floats own, int distance)
{
    float parts[sizeof own / sizeof(float)];
    memcpy(parts, &own, sizeof own);
    for (float &part : parts) part = __shfl_xor_sync(WHOLE_WARP, part, distance);
    memcpy(&own, parts, sizeof own);
    return own;
}

/* Goes through the tiles in order, and labels the warp's rows at the end of each set. Estimates lack the
 * row's norm until then. Even lanes speak for a quad's upper row, and odd lanes for its lower. */
class Judge {
  public:
    float norm = 0;

    __device__ Judge(int64_t first_row, kl_block block, const kl_assign_pass &pass, const Prepared &prepared)
        : pass(pass), prepared(prepared), row(int(first_row) + lane() / 4 + lane() % 2 * 8),
          speaks(lane() % 4 < 2 && row < block.rows)
    {
        begin_set();
    }

    __device__ void take(const float (&estimates)[4], int tile)
    {
        const unsigned number = unsigned(tile % GROUP_TILES * TILE_CENTROIDS + lane() % 4 * 2);
        for (int r = 0; r < 2; r++) {
            float a = numbered(estimates[2 * r], number), b = numbered(estimates[2 * r + 1], number + 1);
            standings[r] = standings[r].with({fminf(a, b), fmaxf(a, b)});
        }
        if (--tiles_left == 0) end_group();
    }

    __device__ void finish() const
    {
        if (lane() == 0) prepared.duel_counts[grid_thread() / WARP] = min(duels, prepared.duels_a_warp);
    }

  private:
    const kl_assign_pass &pass;
    const Prepared &prepared;
    const int row;
    const bool speaks;
    int s = 0, duels = 0, tiles_left;
    int32_t k, group, groups[2]; /* their first labels: the one in hand, the best's and the second's */
    Standing standings[2];
    Podium overall;

    __device__ void begin_group()
    {
        tiles_left = min((k - group + TILE_CENTROIDS - 1) / TILE_CENTROIDS, GROUP_TILES);
        for (Standing &standing : standings) standing = {KL_SCREEN_NOBODY, KL_SCREEN_NOBODY};
    }

    __device__ void begin_set()
    {
        k = s < pass.sets.count ? __ldg(&prepared.sets[s].k) : 0; /* and then no group ends */
        group = 0;
        begin_group();
    }

    __device__ void end_group()
    {
        const Standing kept = lane() % 2 ? standings[1] : standings[0],
                       given = from_lane(lane() % 2 ? standings[0] : standings[1], 1),
                       both = kept.with(given);
        const Podium half = {both.best, both.second, fminf(kept.second, given.second)},
                     whole = half.with(from_lane(half, 2));
        if (group == 0) {
            overall = whole;
            groups[0] = groups[1] = 0;
        } else {
            const bool leads = whole.best < overall.best;
            if (leads) groups[1] = overall.best <= whole.second ? groups[0] : group;
            else if (whole.best < overall.second) groups[1] = group;
            if (leads) groups[0] = group;
            overall = overall.with(whole);
        }
        group += GROUP;
        if (group < k) return begin_group();
        end_set();
        s++;
        begin_set();
    }

    __device__ int32_t label_of(float estimate, int32_t its_group) const
    {
        return its_group + ((__float_as_int(estimate) - __ldg(&prepared.sets[s].place)) & (GROUP - 1));
    }

    __device__ bool rules_out(float estimate) const
    {
        return kl_screen_settles(prepared.screen, overall.best + norm, estimate + norm, norm);
    }

    __device__ void end_set()
    {
        const int32_t label = label_of(overall.best, groups[0]);
        const bool open = speaks && !rules_out(overall.second);
        if (speaks) kl_set_label({prepared.sets[s].labels, 0, pass.labels.wide}, 0, row, label);
        if (!__any_sync(WHOLE_WARP, open)) return;

        const bool has_two = open && rules_out(overall.rest);
        const unsigned lanes = __ballot_sync(WHOLE_WARP, has_two);
        const int place = duels + __popc(lanes & ((1U << lane()) - 1));
        duels += __popc(lanes);
        if (has_two && place < prepared.duels_a_warp)
            prepared.duels[grid_thread() / WARP * prepared.duels_a_warp + place] = {
                row, s, {label, label_of(overall.second, groups[1])}};
        else if (open) leave_open(prepared, s, row);
    }
};

/* For the warp's rows in every set. */
__device__ void keep_labels(int64_t first_row, kl_block block, const kl_assign_pass &pass,
                            const Prepared &prepared)
{
    constexpr int AT_ONCE = 8, SETS = WARP / WARP_ROWS;
    const int64_t row = first_row + lane() % WARP_ROWS;
    const bool wide = pass.labels.wide;
    for (int first = lane() / WARP_ROWS; row < block.rows && first < pass.sets.count;
         first += AT_ONCE * SETS) {
        int32_t labels[AT_ONCE];
        for (int i = 0; i < AT_ONCE; i++)
            if (first + i * SETS < pass.sets.count)
                labels[i] = raw_label(prepared.sets[first + i * SETS], row, wide);
        for (int i = 0; i < AT_ONCE; i++)
            if (first + i * SETS < pass.sets.count)
                kl_set_label({prepared.sets[first + i * SETS].before, 0, wide}, 0, row, labels[i]);
    }
    __syncwarp();
}

/* Each warp keeps `kept` chunks of its rows. */
template <typename T>
__global__ void __launch_bounds__(MOST_THREADS, 1)
    wide_kernel(kl_block block, const __grid_constant__ kl_assign_pass pass,
                const __grid_constant__ Prepared prepared, int kept)
{
    __shared__ CentroidFeed::Ring ring;
    extern __shared__ StoredRows stored_by_all[];
    StoredRows *stored = stored_by_all + threadIdx.x / WARP * kept;
    const int64_t first_row = grid_thread() / WARP * WARP_ROWS;
    const int panels = int(prepared.places / PANEL);
    CentroidFeed feed(ring, prepared.panels, unsigned(panels * prepared.chunks));
    keep_labels(first_row, block, pass, prepared);
    Judge judge(first_row, block, pass, prepared);

    Products sums = {};
    for (int panel = 0; panel < panels; panel++) {
        Products totals;
        const float2 *norms =
            reinterpret_cast<const float2 *>(prepared.norms) + panel * (PANEL / 2) + lane() % 4;
        for (int tile = 0; tile < PANEL_TILES; tile++) {
            const float2 norm = __ldg(norms + 4 * tile);
            for (int r = 0; r < 4; r += 2) totals[tile][r] = norm.x, totals[tile][r + 1] = norm.y;
        }
        float row_norms[2] = {};
        for (int chunk = 0; chunk < prepared.chunks; chunk++) {
            RowChunk rows;
            if (panel > 0 && chunk < kept) {
                rows = stored[chunk].get();
            } else {
                rows = Rows<T>(block, first_row).load(chunk, pass, prepared, row_norms);
                if (chunk < kept) stored[chunk].put(rows);
            }
            start_products(sums, rows, feed.await());
            await_products(sums);
            feed.release();
            add_products(totals, sums);
        }
        if (panel == 0) {
            const float upper = sum_over_quad(row_norms[0]), lower = sum_over_quad(row_norms[1]);
            judge.norm = lane() % 2 ? lower : upper;
        }
#pragma unroll
        for (int tile = 0; tile < PANEL_TILES; tile++) judge.take(totals[tile], tile);
    }
    judge.finish();
}

} // namespace

void assign_wide(kl_device *device, kl_block block, const kl_assign_pass &pass, Prepared prepared)
{
    const int64_t room = shared_memory(device) - int64_t{sizeof(CentroidFeed::Ring)},
                  wanted = prepared.places > PANEL ? prepared.chunks : 0;
    auto chunks_for = [&](int threads) { return room / (threads / WARP * int64_t{sizeof(StoredRows)}); };
    /* More rows to a block need the centroids fetched less often, but two blocks hide each other's start. */
    const bool halves =
        wanted <= 2 || (wanted > chunks_for(MOST_THREADS) && wanted <= chunks_for(MOST_THREADS / 2));
    int threads = halves ? MOST_THREADS / 2 : MOST_THREADS;
    if (getenv("WG")) threads = atoi(getenv("WG")) * WARPGROUP;
    const int warps = threads / WARP, kept = int(KL_MIN(wanted, chunks_for(threads)));
    const int64_t blocks = kl_divide_up(block.rows, warps * WARP_ROWS);

    prepared.duels_a_warp = 2 + pass.sets.count / (block.columns < 256 ? 2 : 1);
    Scratch scratch(device);
    prepared.duels = scratch.take<Duel>(blocks * warps * prepared.duels_a_warp);
    prepared.duel_counts = scratch.take<int>(blocks * warps);
    fill(device, prepared.open, 0, pass.sets.count * prepared.words * int64_t{sizeof *prepared.open});
    with_float(block.dtype, [&](auto element) {
        launch(device,
               {"assign", bytes_of(block), blocks, threads, warps * kept * int64_t{sizeof(StoredRows)}},
               wide_kernel<decltype(element)>, block, pass, prepared, kept);
    });
    settle_duels(device, block, pass, prepared);
}

} // namespace kl
