/* The assignment's low-precision filter for rows of up to 4 columns, where a tensor core would mostly
 * multiply zeros (see assign.cuh). It uses float32 FMAs. A lane keeps 4 rows in registers, so a warp takes
 * 128 rows by 32 centroids at a time, each centroid's load is a broadcast, and the argmin needs no shuffle.
 * An estimate carries its centroid's index in its low mantissa bits, so that one fminf tracks both. */
#include "kernels/cuda/cluster/assign.cuh"
#include "kernels/cuda/elements.cuh"

namespace kl {
namespace {

constexpr int THREADS = 128, ROWS_EACH = 4, CHUNK = 32;

/* An estimate's relative error, in units of 2^-24, for kl_error_bound_for. Most of it comes from the index in
 * the low bits. */
constexpr int PRODUCT_ERROR = 47;

struct alignas(16) PackedSet {
    void *labels, *previous;
    int32_t k, place;
};

/* The centroids, each set padded to an even number. A *place* is a centroid's position in that order. */
struct PackedNarrow {
    kl_error_bound bound;
    PackedSet *sets;
    float4 *coordinates; /* [place] */
    float *norms;        /* [place] */
};

__host__ __device__ int32_t padded_k(kl_set set)
{
    return set.k + set.k % 2;
}

/* A warp packs one centroid. */
__global__ void pack_kernel(kl_assign_pass pass, int64_t columns, PackedNarrow packed,
                            AmbiguousRows ambiguous)
{
    const int32_t place = int32_t(grid_thread() / WARP);
    int32_t label = place;
    const kl_set *set = pass.sets.list;
    while (label >= padded_k(*set)) label -= padded_k(*set++);
    const float norm = pack_centroid(label < set->k ? set->first + label : -1, pass, columns, 1, ambiguous,
                                     [&](int, const float(&at)[4]) {
                                         packed.coordinates[place] = {at[0], at[1], at[2], at[3]};
                                     });
    if (lane() > 0) return;
    packed.norms[place] = norm;
    if (label == 0)
        packed.sets[set - pass.sets.list] = {labels_of(pass.labels, *set), labels_of(pass.previous, *set),
                                             set->k, place};
}

__device__ float with_index(float estimate, unsigned number)
{
    return __uint_as_float((__float_as_uint(estimate) & ~(CHUNK - 1U)) | number);
}

/* The two smallest estimates. Each has its centroid's index within a chunk in its low five bits. */
struct MinTwo {
    float best, second;

    __device__ MinTwo with(MinTwo other) const
    {
        return {fminf(best, other.best), fminf(fminf(second, other.second), fmaxf(best, other.best))};
    }
};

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
            loaded.at[j] = float(fma(__ldg(x + j), T(pass.scale), -T(pass.origin[j])) * T(pass.gain));
        loaded.norm = fmaf(loaded.at[j], loaded.at[j], loaded.norm);
    }
    return loaded;
}

template <int COLUMNS>
__device__ void filter_chunk(MinTwo (&top_two)[ROWS_EACH], const Row<COLUMNS> (&rows)[ROWS_EACH],
                             const PackedNarrow &packed, int32_t place, unsigned count)
{
    const float4 *centroids = packed.coordinates + place;
    const float2 *norms = reinterpret_cast<const float2 *>(packed.norms + place);
    for (MinTwo &nearest : top_two) nearest = {KL_FILTER_PADDING, KL_FILTER_PADDING};
#pragma unroll 2
    for (unsigned number = 0; number < count; number += 2) {
        const float4 first = __ldg(centroids++), second = __ldg(centroids++);
        const float2 norm = __ldg(norms++);
        for (int r = 0; r < ROWS_EACH; r++) {
            float a = with_index(rows[r].estimate(first, norm.x), number),
                  b = with_index(rows[r].estimate(second, norm.y), number + 1);
            top_two[r] = top_two[r].with({fminf(a, b), fmaxf(a, b)});
        }
    }
}

/* `warps_a_tile` warps take the same rows, and divide the sets among them. Label is uint8_t or int32_t. */
template <typename T, int COLUMNS, typename Label>
__global__ void __launch_bounds__(THREADS, 6)
    narrow_kernel(kl_block block, kl_assign_pass pass, PackedNarrow packed, AmbiguousRows ambiguous,
                  int warps_a_tile)
{
    const int64_t warp = grid_thread() / WARP, first = warp / warps_a_tile * (ROWS_EACH * WARP);
    if (first >= block.rows) return;
    const int count = int(min(block.rows - first, int64_t{ROWS_EACH * WARP}));
    Row<COLUMNS> rows[ROWS_EACH];
    for (int r = 0; r < ROWS_EACH; r++)
        rows[r] = load_row<T, COLUMNS>(block, first + min(r * WARP + lane(), count - 1), pass);

    for (int s = int(warp % warps_a_tile); s < pass.sets.count; s += warps_a_tile) {
        const PackedSet set = packed.sets[s];
        Label *const current = static_cast<Label *>(set.labels) + first + lane();
        Label *const previous = static_cast<Label *>(set.previous) + first + lane();
        int32_t before[ROWS_EACH] = {}, labels[ROWS_EACH] = {};
        MinTwo overall[ROWS_EACH], top_two[ROWS_EACH];
#pragma unroll
        for (int r = 0; r < ROWS_EACH; r++) {
            if (r * WARP + lane() < count) before[r] = current[r * WARP];
            overall[r] = {KL_FILTER_PADDING, KL_FILTER_PADDING};
        }
        for (int32_t chunk = 0; chunk < set.k; chunk += CHUNK) {
            filter_chunk(top_two, rows, packed, set.place + chunk, unsigned(min(set.k - chunk, CHUNK)));
            for (int r = 0; r < ROWS_EACH; r++) {
                if (top_two[r].best < overall[r].best)
                    labels[r] = chunk + (__float_as_int(top_two[r].best) & (CHUNK - 1));
                overall[r] = overall[r].with(top_two[r]);
            }
        }
#pragma unroll
        for (int r = 0; r < ROWS_EACH; r++) {
            const bool present = r * WARP + lane() < count,
                       is_decided = KL_FILTER_IS_DECISIVE(packed.bound, overall[r].best, overall[r].second,
                                                          rows[r].norm);
            const unsigned word = __ballot_sync(WHOLE_WARP, present & !is_decided);
            if (present & (lane() == 0)) ambiguous.bitmap[s * ambiguous.words + first / WARP + r] = word;
            if (present) previous[r * WARP] = Label(before[r]);
            if (present) current[r * WARP] = Label(labels[r]);
        }
    }
}

template <typename T, typename Label>
auto narrow_kernel_for(int64_t columns)
{
    return columns <= 2 ? narrow_kernel<T, 2, Label> : narrow_kernel<T, NARROW_COLUMNS, Label>;
}

} // namespace

void filter_narrow(kl_device *device, kl_block block, const kl_assign_pass &pass, AmbiguousRows ambiguous)
{
    Scratch scratch(device);
    int64_t places = 0;
    for (int s = 0; s < pass.sets.count; s++) places += padded_k(pass.sets.host_list[s]);
    const PackedNarrow packed = {kl_error_bound_for(block.columns, PRODUCT_ERROR, 1),
                                 scratch.take<PackedSet>(pass.sets.count), scratch.take<float4>(places),
                                 scratch.take<float>(places)};
    launch(device, {"prepare", 0, places / 2, 2 * WARP}, pack_kernel, pass, block.columns, packed, ambiguous);

    int64_t tiles = kl_divide_up(block.rows, ROWS_EACH * WARP);
    int warps_a_tile =
        int(KL_MIN(pass.sets.count, kl_divide_up(state_of(device).multiprocessors * int64_t{96}, tiles)));
    with_float(block.dtype, [&](auto element) {
        using T = decltype(element);
        launch(device,
               {"assign", bytes_of(block), kl_divide_up(tiles * warps_a_tile * WARP, THREADS), THREADS},
               pass.labels.wide ? narrow_kernel_for<T, int32_t>(block.columns)
                                : narrow_kernel_for<T, uint8_t>(block.columns),
               block, pass, packed, ambiguous, warps_a_tile);
    });
}

} // namespace kl
