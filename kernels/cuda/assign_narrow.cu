/* Nearest centroids for rows of up to four columns, which would leave a tensor core mostly multiplying zeros.
 * A lane keeps a few rows in registers, so that each centroid's broadcast serves them all, and no standing
 * has to cross lanes. */
#include "kernels/cuda/assign.cuh"
#include "kernels/cuda/elements.cuh"

namespace kl {
namespace {

constexpr int THREADS = 128, ROWS_EACH = 4;

template <int COLUMNS>
struct Row {
    float at[COLUMNS], norm;

    __device__ float estimate(float4 centroid, float centroid_norm) const
    {
        const float coordinates[] = {centroid.x, centroid.y, centroid.z, centroid.w};
        float sum = norm + centroid_norm;
        for (int j = 0; j < COLUMNS; j++) sum = fmaf(at[j], coordinates[j], sum);
        return sum;
    }
};

template <typename T, int COLUMNS>
__device__ Row<COLUMNS> load_row(kl_block block, int64_t row, const kl_assign_pass &pass)
{
    const T *x = static_cast<const T *>(block.data) + row * block.columns;
    Row<COLUMNS> loaded = {};
    for (int j = 0; j < COLUMNS; j++) {
        if (j < block.columns)
            loaded.at[j] = float(fma(__ldg(x + j), T(pass.scale), -T(pass.centre[j])) * T(pass.zoom));
        loaded.norm = fmaf(loaded.at[j], loaded.at[j], loaded.norm);
    }
    return loaded;
}

/* Sets are padded to whole tiles, so their centroids can be taken two at a time. */
template <int COLUMNS>
__device__ void screen_group(Standing (&standings)[ROWS_EACH], const Row<COLUMNS> (&rows)[ROWS_EACH],
                             const Prepared &prepared, int32_t place, unsigned count)
{
    const float4 *centroids = prepared.narrow + place;
    const float2 *norms = reinterpret_cast<const float2 *>(prepared.norms + place);
    for (Standing &standing : standings) standing = {KL_SCREEN_NOBODY, KL_SCREEN_NOBODY};
#pragma unroll 2
    for (unsigned number = 0; number < count; number += 2) {
        const float4 first = __ldg(centroids++), second = __ldg(centroids++);
        const float2 norm = __ldg(norms++);
        for (int r = 0; r < ROWS_EACH; r++) {
            float a = numbered(rows[r].estimate(first, norm.x), number),
                  b = numbered(rows[r].estimate(second, norm.y), number + 1);
            standings[r] = standings[r].with({fminf(a, b), fmaxf(a, b)});
        }
    }
}

/* `shares` warps take the same rows, and divide the sets among them. */
template <typename T, int COLUMNS>
__global__ void __launch_bounds__(THREADS, 6)
    narrow_kernel(kl_block block, kl_assign_pass pass, Prepared prepared, int shares)
{
    const int64_t warp = grid_thread() / WARP, first = warp / shares * (ROWS_EACH * WARP);
    if (first >= block.rows) return;
    const int count = int(min(block.rows - first, int64_t{ROWS_EACH * WARP}));
    const bool wide = pass.labels.wide;
    Row<COLUMNS> rows[ROWS_EACH];
    for (int r = 0; r < ROWS_EACH; r++)
        rows[r] = load_row<T, COLUMNS>(block, first + min(r * WARP + lane(), count - 1), pass);

    for (int s = int(warp % shares); s < pass.sets.count; s += shares) {
        const PlacedSet set = prepared.sets[s];
        int32_t before[ROWS_EACH] = {}, labels[ROWS_EACH] = {};
        Standing overall[ROWS_EACH], standings[ROWS_EACH];
#pragma unroll
        for (int r = 0; r < ROWS_EACH; r++) {
            if (r * WARP + lane() < count) before[r] = raw_label(set, first + lane() + r * WARP, wide);
            overall[r] = {KL_SCREEN_NOBODY, KL_SCREEN_NOBODY};
        }
        for (int32_t group = 0; group < set.k; group += GROUP) {
            screen_group(standings, rows, prepared, set.place + group, unsigned(min(set.k - group, GROUP)));
            for (int r = 0; r < ROWS_EACH; r++) {
                if (standings[r].best < overall[r].best)
                    labels[r] = group + (__float_as_int(standings[r].best) & (GROUP - 1));
                overall[r] = overall[r].with(standings[r]);
            }
        }
#pragma unroll
        for (int r = 0; r < ROWS_EACH; r++) {
            bool present = r * WARP + lane() < count,
                 open = present &&
                        !kl_screen_settles(prepared.screen, overall[r].best, overall[r].second, rows[r].norm);
            const unsigned word = __ballot_sync(WHOLE_WARP, open);
            if (!present) continue;
            if (lane() == 0) prepared.open[s * prepared.words + first / WARP + r] = word;
            kl_set_label({set.before, 0, wide}, 0, first + lane() + r * WARP, before[r]);
            kl_set_label({set.labels, 0, wide}, 0, first + lane() + r * WARP, labels[r]);
        }
    }
}

} // namespace

void assign_narrow(kl_device *device, kl_block block, const kl_assign_pass &pass, const Prepared &prepared)
{
    int64_t tiles = kl_divide_up(block.rows, ROWS_EACH * WARP);
    int shares =
        int(KL_MIN(pass.sets.count, kl_divide_up(gpu_of(device).multiprocessors * int64_t{96}, tiles)));
    with_float(block.dtype, [&](auto element) {
        using T = decltype(element);
        launch(device, {"assign", bytes_of(block), kl_divide_up(tiles * shares * WARP, THREADS), THREADS},
               block.columns <= 2 ? narrow_kernel<T, 2> : narrow_kernel<T, NARROW_COLUMNS>, block, pass,
               prepared, shares);
    });
}

} // namespace kl
