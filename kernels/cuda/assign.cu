/* Nearest centroids for every set in one read of the rows.
 *
 * A warp takes 32 rows and screens them on the tensor cores against up to 32 centroids at a time. Narrow
 * rows stay in registers for all the sets. Centroids are laid out as the lanes want them and come through
 * the L1 cache, so the kernel needs no shared memory and no barrier. The few rows that the screen leaves
 * open are confirmed on the spot by the whole warp, a centroid a lane. */
#include "kernels/cuda/elements.cuh"
#include "kernels/cuda/tensor.cuh"
#include "kernels/screen.h"

namespace kl {
namespace {

constexpr int THREADS = 128, GROUP_TILES = 4, GROUP = GROUP_TILES * TILE_CENTROIDS;

/* A set, with all that the inner loop would otherwise have to work out. */
struct alignas(16) PlacedSet {
    int32_t k, place;
    char *labels, *before;
};

/* The centroids, each set padded to whole tiles. */
struct Prepared {
    PlacedSet *sets;
    Split *splits;  /* [tile][step][lane]: -2 times the screen's coordinates */
    float *norms;   /* [place] */
    double *turned; /* [column][place]: as given, for confirming */
    int64_t places;
    int steps;
};

__host__ __device__ int32_t places_of(kl_set set)
{
    return int32_t(kl_round_up(set.k, TILE_CENTROIDS));
}

/* A warp prepares one place. */
__global__ void prepare_kernel(kl_assign_pass pass, int64_t columns, Prepared prepared)
{
    int64_t place = grid_thread() / WARP, label = place;
    const kl_set *set = pass.sets.list;
    while (label >= places_of(*set)) label -= places_of(*set++);
    bool real = label < set->k;
    int64_t size = pass.labels.wide ? 4 : 1;
    if (label == 0 && lane() == 0)
        prepared.sets[set - pass.sets.list] = {
            set->k, int32_t(place),
            static_cast<char *>(pass.labels.data) + set->slot * pass.labels.stride * size,
            static_cast<char *>(pass.before.data) + set->slot * pass.before.stride * size};
    const double *centroid = pass.centroids + (set->first + label) * columns;
    auto coordinate = [&](int64_t j) {
        return real && j < columns ? (centroid[j] - pass.centre[j]) * pass.zoom : 0;
    };

    double norm = 0;
    for (int64_t j = lane(); j < columns; j += WARP) {
        norm += coordinate(j) * coordinate(j);
        prepared.turned[j * prepared.places + place] = real ? centroid[j] : 0;
    }
    norm = across_warp(norm, [](double a, double b) { return a + b; });
    bool far = kl_screen_is_far(norm);
    if (lane() == 0) prepared.norms[place] = !real ? KL_SCREEN_NOBODY : far ? KL_SCREEN_FAR : float(norm);

    for (int quarter = lane(); quarter < 4 * prepared.steps; quarter += WARP) {
        float values[4];
        for (int i = 0; i < 4; i++) values[i] = far ? 0 : float(-2 * coordinate(4 * quarter + i));
        int64_t step = place / TILE_CENTROIDS * prepared.steps + quarter / 4;
        prepared.splits[step * WARP + place % TILE_CENTROIDS * 4 + quarter % 4] = split(values);
    }
}

/* A quad of lanes shares the four rows that bear its lanes' numbers, each lane a quarter of their columns. */
template <typename T>
struct QuadRows {
    const T *rows[4];
    int columns;
    bool aligned;
    const double *centre;
    T scale, zoom;

    __device__ QuadRows(kl_block block, int64_t first, const kl_assign_pass &pass)
        : columns(int(block.columns)),
          aligned(columns % 4 == 0 && reinterpret_cast<uintptr_t>(block.data) % 16 == 0), centre(pass.centre),
          scale(T(pass.scale)), zoom(T(pass.zoom))
    {
        for (int r = 0; r < 4; r++)
            rows[r] = static_cast<const T *>(block.data) +
                      min(first + lane() / 4 * 4 + r, block.rows - 1) * block.columns;
    }

    /* Gives this lane's part of one step, and adds to its part of the rows' squared norms. */
    __device__ void load(int step, Split (&halves)[4], float (&norms)[4]) const
    {
        struct alignas(16) Quarter {
            T at[4];
        } x[4];
        int first = step * STEP_COLUMNS + lane() % 4 * 4;
        T origin[4];
#pragma unroll
        for (int i = 0; i < 4; i++) origin[i] = first + i < columns ? T(__ldg(centre + first + i)) : 0;
#pragma unroll
        for (int r = 0; r < 4; r++) {
            if (aligned)
                x[r] = first < columns ? *reinterpret_cast<const Quarter *>(rows[r] + first) : Quarter{};
            else
                for (int i = 0; i < 4; i++) x[r].at[i] = first + i < columns ? __ldg(rows[r] + first + i) : 0;
        }
#pragma unroll
        for (int r = 0; r < 4; r++) {
            float values[4];
            for (int i = 0; i < 4; i++) {
                values[i] = float(fma(x[r].at[i], scale, -origin[i]) * zoom);
                norms[r] = fmaf(values[i], values[i], norms[r]);
            }
            halves[r] = split(values);
        }
    }
};

__device__ void sum_over_quad(float (&norms)[4])
{
    for (float &norm : norms) {
        norm += __shfl_xor_sync(WHOLE_WARP, norm, 1);
        norm += __shfl_xor_sync(WHOLE_WARP, norm, 2);
    }
}

/* With HELD > 0 the rows are that many steps wide and are kept. With 0 they are read for every group. */
template <typename T, int HELD>
struct Rows {
    QuadRows<T> source;
    Split held[KL_MAX(HELD, 1)][4];
    float norms[4] = {};

    __device__ Rows(kl_block block, int64_t first, const kl_assign_pass &pass) : source(block, first, pass)
    {
        if constexpr (HELD > 0) {
#pragma unroll
            for (int step = 0; step < HELD; step++) source.load(step, held[step], norms);
            sum_over_quad(norms);
        }
    }

    template <typename Use>
    __device__ void for_each_step(int steps, Use use)
    {
        if constexpr (HELD > 0) {
#pragma unroll
            for (int step = 0; step < HELD; step++) use(step, held[step]);
        } else {
            for (float &norm : norms) norm = 0;
#pragma unroll 2
            for (int step = 0; step < steps; step++) {
                source.load(step, held[0], norms);
                use(step, held[0]);
            }
            sum_over_quad(norms);
        }
    }

    __device__ float own_norm() const
    {
        return lane() & 2 ? (lane() & 1 ? norms[3] : norms[2]) : (lane() & 1 ? norms[1] : norms[0]);
    }
};

/* The two least estimates. Each carries its centroid's number within the group in its low five bits. */
struct Standing {
    float best, second;

    __device__ Standing with(Standing other) const
    {
        return {fminf(best, other.best), fminf(fminf(second, other.second), fmaxf(best, other.best))};
    }
};

__device__ float numbered(float estimate, unsigned number)
{
    return __uint_as_float((__float_as_uint(estimate) & ~(GROUP - 1U)) | number);
}

/* Two lanes each hold part of two rows' standings, and each ends with the whole of one. */
__device__ Standing trade(Standing first, Standing second, int distance)
{
    bool takes_second = lane() & distance;
    Standing kept = takes_second ? second : first, given = takes_second ? first : second;
    return kept.with({__shfl_xor_sync(WHOLE_WARP, given.best, distance),
                      __shfl_xor_sync(WHOLE_WARP, given.second, distance)});
}

/* The standing of this lane's row among the TILES * 8 centroids from `place` on. */
template <int TILES, typename T, int HELD>
__device__ Standing screen_group(Rows<T, HELD> &rows, const Prepared &prepared, int32_t place)
{
    const int steps = HELD ? HELD : prepared.steps;
    const uint4 *splits = reinterpret_cast<const uint4 *>(prepared.splits) +
                          int64_t{place} * (steps * (WARP / TILE_CENTROIDS)) + lane();
    const float2 *norms = reinterpret_cast<const float2 *>(prepared.norms + place) + lane() % 4;

    float totals[TILES][4][2];
#pragma unroll
    for (int tile = 0; tile < TILES; tile++) {
        float2 norm = __ldg(norms + 4 * tile);
        for (auto &total : totals[tile]) total[0] = norm.x, total[1] = norm.y;
    }
    rows.for_each_step(steps, [&](int step, const Split(&x)[4]) {
#pragma unroll
        for (int tile = 0; tile < TILES; tile++) {
            uint4 words = __ldg(splits + (tile * steps + step) * WARP);
            Split centroid = {{words.x, words.y}, {words.z, words.w}};
            add_step(totals[tile][0], totals[tile][1], x[0], x[1], centroid);
            add_step(totals[tile][2], totals[tile][3], x[2], x[3], centroid);
        }
    });

    Standing standings[4];
#pragma unroll
    for (int r = 0; r < 4; r++) {
#pragma unroll
        for (int tile = 0; tile < TILES; tile++) {
            unsigned number = unsigned(tile * TILE_CENTROIDS + lane() % 4 * 2);
            float a = numbered(totals[tile][r][0] + rows.norms[r], number),
                  b = numbered(totals[tile][r][1] + rows.norms[r], number + 1);
            Standing pair = {fminf(a, b), fmaxf(a, b)};
            standings[r] = tile == 0 ? pair : standings[r].with(pair);
        }
    }
    return trade(trade(standings[0], standings[1], 1), trade(standings[2], standings[3], 1), 2);
}

/* The canonical distance's choice for one row. `turned` starts at the set's first centroid. */
template <typename T>
__device__ __noinline__ int32_t confirm(const T *row, int columns, const double *turned, int64_t places,
                                        int32_t k, double scale)
{
    struct Choice {
        double distance;
        int64_t label;
    } best = {double(INFINITY), INT64_MAX};
    auto nearer = [](Choice a, Choice b) {
        return b.distance < a.distance || (b.distance == a.distance && b.label < a.label) ? b : a;
    };
    for (int32_t label = lane(); label < k; label += WARP) {
        double sum = 0;
#pragma unroll 8
        for (int j = 0; j < columns; j++)
            sum = kl_distance_step(sum, double(__ldg(row + j)), scale, __ldg(turned + j * places + label));
        best = nearer(best, {sum, label});
    }
    best = across_warp(best, nearer);
    return best.label == INT64_MAX ? KL_NO_LABEL : int32_t(best.label);
}

/* `shares` warps take the same rows, and divide the sets among them. */
template <typename T, int HELD>
__global__ void __launch_bounds__(THREADS, 4)
    assign_kernel(kl_block block, kl_assign_pass pass, Prepared prepared, kl_screen screen, int shares)
{
    int64_t warp = grid_thread() / WARP, first = warp / shares * WARP, row = first + lane();
    if (first >= block.rows) return;
    Rows<T, HELD> rows(block, first, pass);

    const bool present = row < block.rows, wide = pass.labels.wide;
    const int64_t at = min(row, block.rows - 1) * (wide ? 4 : 1);
    for (int s = int(warp % shares); s < pass.sets.count; s += shares) {
        const PlacedSet set = prepared.sets[s];
        const int32_t place = set.place;
        /* The old label comes from far away. Nothing may look at it before it is stored again. */
        int32_t before = wide ? *reinterpret_cast<int32_t *>(set.labels + at)
                              : *reinterpret_cast<uint8_t *>(set.labels + at),
                label = 0;

        Standing overall = {KL_SCREEN_NOBODY, KL_SCREEN_NOBODY};
        for (int32_t group = 0; group < set.k; group += GROUP) {
            int32_t left = set.k - group;
            Standing standing = left > 3 * TILE_CENTROIDS   ? screen_group<4>(rows, prepared, place + group)
                                : left > 2 * TILE_CENTROIDS ? screen_group<3>(rows, prepared, place + group)
                                : left > TILE_CENTROIDS     ? screen_group<2>(rows, prepared, place + group)
                                                            : screen_group<1>(rows, prepared, place + group);
            if (standing.best < overall.best) label = group + (__float_as_int(standing.best) & (GROUP - 1));
            overall = overall.with(standing);
        }

        bool open = present && !kl_screen_settles(screen, overall.best, overall.second, rows.own_norm());
        for (unsigned left = __ballot_sync(WHOLE_WARP, open); left; left &= left - 1) {
            int owner = __ffs(int(left)) - 1;
            const T *x = static_cast<const T *>(block.data) + (first + owner) * block.columns;
            int32_t confirmed =
                confirm(x, int(block.columns), prepared.turned + place, prepared.places, set.k, pass.scale);
            if (lane() == owner) label = confirmed;
        }
        if (!present) continue;
        kl_set_label({set.before + at, 0, wide}, 0, 0, before);
        kl_set_label({set.labels + at, 0, wide}, 0, 0, label);
    }
}

} // namespace

void assign(kl_device *device, kl_block block, const kl_assign_pass *pass)
{
    Prepared prepared = {};
    for (int s = 0; s < pass->sets.count; s++) prepared.places += places_of(pass->sets.host_list[s]);
    prepared.steps = int(kl_divide_up(block.columns, STEP_COLUMNS));
    if (prepared.steps == 3) prepared.steps = 4;
    Scratch<Split> splits(device, prepared.places / TILE_CENTROIDS * prepared.steps * WARP);
    Scratch<float> norms(device, prepared.places);
    Scratch<double> turned(device, prepared.places * block.columns);
    Scratch<PlacedSet> sets(device, pass->sets.count);
    prepared.sets = sets.get();
    prepared.splits = splits.get();
    prepared.norms = norms.get();
    prepared.turned = turned.get();
    launch(device, {"prepare", 0, prepared.places / TILE_CENTROIDS, TILE_CENTROIDS * WARP}, prepare_kernel,
           *pass, block.columns, prepared);

    /* Rows too wide to hold are shared out by set, so that their many readings are close in time. */
    int64_t tiles = kl_divide_up(block.rows, WARP),
            warps_wanted = gpu_of(device).multiprocessors * int64_t{32};
    int shares = prepared.steps > 4 ? pass->sets.count
                                    : int(KL_MIN(pass->sets.count, kl_divide_up(warps_wanted, tiles)));
    kl_screen screen = kl_screen_for(block.columns, STEP_ERROR, prepared.steps);
    with_float(block.dtype, [&](auto element) {
        using T = decltype(element);
        auto kernel = prepared.steps == 1   ? assign_kernel<T, 1>
                      : prepared.steps == 2 ? assign_kernel<T, 2>
                      : prepared.steps == 4 ? assign_kernel<T, 4>
                                            : assign_kernel<T, 0>;
        launch(device, {"assign", bytes_of(block), kl_divide_up(tiles * shares * WARP, THREADS), THREADS},
               kernel, block, *pass, prepared, screen, shares);
    });
}

} // namespace kl
