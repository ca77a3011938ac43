/* Prepares for the GEMM filters: groups the sets, writes the B tiles (see assign_pack.cuh), and keeps the old
 * labels. The host and the device run the same grouping, one for the sizes and the other for the layout, so
 * nothing is uploaded. */
#include "kernels/cuda/cluster/assign_pack.cuh"

namespace kl {
namespace {

constexpr int THREADS = MMA_N * WARP, IN_FLIGHT = 16, SPAN = THREADS * IN_FLIGHT;

struct SetGroup {
    int first_set, sets, fragments;
    int32_t first_fragment;

    /* The group after this one; SetGroup{}.next() is the first. It interleaves the next four sets if that
     * takes fewer fragments than splitting each. A group past the last set is empty. */
    __host__ __device__ SetGroup next(const kl_set *list, int count) const
    {
        constexpr int MERGE_COST = 6; /* of merging a split set's lanes, in fragments */
        const int first = first_set + sets, members = KL_MIN(QUAD, count - first);
        int grouped_cost = 0;
        int64_t split_cost = 0;
        for (int s = first; s < first + members; s++) {
            grouped_cost = KL_MAX(grouped_cost, (list[s].k + 1) / 2);
            split_cost += kl_divide_up(list[s].k, MMA_N) + MERGE_COST;
        }
        if (members != 1 && grouped_cost <= split_cost)
            return {first, members, grouped_cost, first_fragment + fragments};
        return {first, 1, int(kl_divide_up(list[first].k, MMA_N)), first_fragment + fragments};
    }

    __device__ LaneSegment segment(const kl_assign_pass &pass, int member) const
    {
        const bool is_split = sets == 1;
        return {member < sets ? labels_of(pass.labels, pass.sets.list[first_set + member]) : nullptr,
                member < sets ? first_set + member : -1,
                is_split ? member * 2 * fragments : 0,
                fragments,
                member < sets ? pass.sets.list[first_set + member].slot : 0,
                is_split};
    }
};

/* A block packs one fragment of 8 centroids, and a warp one centroid. */
template <typename T>
__device__ void pack_fragment(const kl_assign_pass &pass, int64_t columns, const PackedCentroids &packed,
                              AmbiguousRows ambiguous, int fragments)
{
    const int fragment = int(blockIdx.x), place = int(threadIdx.x) / WARP, member = place / 2;
    int number = 0;
    SetGroup group = SetGroup{}.next(pass.sets.list, pass.sets.count);
    for (; group.sets > 0 && fragment >= group.first_fragment + group.fragments; number++)
        group = group.next(pass.sets.list, pass.sets.count);
    const LaneSegment segment = group.segment(pass, member);
    if (fragment == group.first_fragment && threadIdx.x % (2 * WARP) == 0)
        packed.segments[number * QUAD + member] = segment;
    if (fragment == fragments) return; /* the extra block only writes the empty group */
    for (int64_t j = grid_thread(); j < packed.k_tiles * TILE_K; j += fragments * THREADS)
        static_cast<T *>(packed.origin)[j] = j < columns ? T(pass.origin[j]) : 0;

    const int32_t label = segment.first + 2 * (fragment - group.first_fragment) + place % 2;
    const kl_set set = segment.is_split   ? pass.sets.list[group.first_set]
                       : segment.set >= 0 ? pass.sets.list[segment.set]
                                          : kl_set{};
    const int n_tile = fragment / N_FRAGMENTS, n = fragment % N_FRAGMENTS * MMA_N + place;
    const RoundedCentroids &rounded = packed.rounded;
    constexpr int ROUNDED_VEC4S = KL_ROUNDED_COLUMNS / 4;
    kl_rounding own = {};
    const float norm = pack_centroid(
        label < set.k ? set.first + label : -1, pass, columns,
        max(packed.k_tiles * K_VEC4S, rounded.k_tiles * ROUNDED_VEC4S), ambiguous,
        [&](int vec4, const float(&values)[4]) {
            const SplitValues halves = split(values);
            if (n_tile < packed.count && vec4 < packed.k_tiles * K_VEC4S)
                packed.tiles[int64_t{n_tile} * packed.k_tiles + vec4 / K_VEC4S].put(n, vec4 % K_VEC4S,
                                                                                    halves);
            if (!rounded.tiles) return;
            rounded.tiles[int64_t{n_tile / RoundedTile::PARTS} * rounded.k_tiles + vec4 / ROUNDED_VEC4S]
                .parts[n_tile % RoundedTile::PARTS]
                .put(n, vec4 % ROUNDED_VEC4S, halves.high);
            for (float value : values)
                kl_add_rounding(&own, value, value - __half2float(__float2half_rn(value)));
        });
    if (lane() == 0 && n_tile < packed.count) packed.norms[n_tile * TILE_N + n] = norm;
    if (!rounded.tiles) return;
    const double sums[] = {sum_across_warp(own.square), sum_across_warp(own.lost),
                           sum_across_warp(own.along)};
    if (lane() > 0) return;
    atomicMax(reinterpret_cast<int *>(&rounded.state->most.square), __float_as_int(float(sums[0])));
    atomicMax(reinterpret_cast<int *>(&rounded.state->most.lost), __float_as_int(float(sums[1])));
    rounded.norms[n_tile * TILE_N + n] = norm - float(sums[2]) / 2;
}

/* A block takes SPAN rows of one set, from `first` on. A set's labels may start at any byte. */
__device__ void begin_span(const kl_assign_pass &pass, AmbiguousRows ambiguous, int s, int64_t first,
                           int64_t rows)
{
    const int count = int(min(rows - first, int64_t{SPAN})), size = pass.labels.wide ? 4 : 1;
    if (int(threadIdx.x) * WARP < count)
        ambiguous.bitmap[s * ambiguous.words + first / WARP + threadIdx.x] = 0;
    if (pass.row_margins.data) return;
    const char *from = static_cast<char *>(labels_of(pass.labels, pass.sets.list[s])) + first * size;
    char *to = static_cast<char *>(labels_of(pass.previous, pass.sets.list[s])) + first * size;
    for (int at = int(threadIdx.x); at < count * size; at += SPAN) {
        char bytes[IN_FLIGHT];
#pragma unroll
        for (int i = 0; i < IN_FLIGHT; i++)
            bytes[i] = at + i * THREADS < count * size ? from[at + i * THREADS] : 0;
#pragma unroll
        for (int i = 0; i < IN_FLIGHT; i++)
            if (at + i * THREADS < count * size) to[at + i * THREADS] = bytes[i];
    }
}

/* One launch does both jobs, since a short iteration is bound by its launches. */
template <typename T>
__global__ void __launch_bounds__(THREADS)
    prepare_kernel(const __grid_constant__ kl_assign_pass pass, kl_block block,
                   const __grid_constant__ PackedCentroids packed, AmbiguousRows ambiguous, int fragments)
{
    const int span = int(blockIdx.x) - fragments - 1;
    if (span < 0) return pack_fragment<T>(pass, block.columns, packed, ambiguous, fragments);
    begin_span(pass, ambiguous, span % pass.sets.count, int64_t{span / pass.sets.count} * SPAN, block.rows);
}

} // namespace

PackedCentroids prepare_filters(kl_device *device, Scratch &scratch, kl_block block,
                                const kl_assign_pass &pass, AmbiguousRows ambiguous, FilterState *state)
{
    int groups = 0;
    SetGroup last = {};
    for (; groups == 0 || last.sets > 0; groups++) last = last.next(pass.sets.host_list, pass.sets.count);
    const int64_t count = kl_divide_up(last.first_fragment, N_FRAGMENTS),
                  k_tiles = kl_divide_up(block.columns, TILE_K),
                  padded = state ? kl_round_up(count, RoundedTile::PARTS) : count;
    PackedCentroids packed = {scratch.take<BTile>(count * k_tiles),
                              scratch.take<float>(count * TILE_N),
                              scratch.take<double>(k_tiles * TILE_K),
                              scratch.take<LaneSegment>(groups * QUAD),
                              int(count),
                              int(k_tiles),
                              {}};
    if (state) {
        packed.rounded = {nullptr, scratch.take<float>(padded * TILE_N), int(padded / RoundedTile::PARTS),
                          int(kl_divide_up(block.columns, KL_ROUNDED_COLUMNS)), state};
        packed.rounded.tiles =
            scratch.take<RoundedTile>(int64_t{packed.rounded.count} * packed.rounded.k_tiles);
    }
    const int fragments = int(padded) * N_FRAGMENTS;
    launch(device, {"prepare", 0, fragments + 1 + pass.sets.count * kl_divide_up(block.rows, SPAN), THREADS},
           block.dtype == KL_FLOAT32 ? prepare_kernel<float> : prepare_kernel<double>, pass, block, packed,
           ambiguous, fragments);
    return packed;
}

} // namespace kl
