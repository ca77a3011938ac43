/* The kernels that centre, scale and split both operands (see pairwise_pack.cuh). */
#include "kernels/cuda/cluster/pairwise_pack.cuh"

namespace kl {
namespace {

/* Sets a group's origin to the mean of 128 of its queries, and finds their radius. A warp takes a column. */
template <typename T>
__global__ void group_origin_kernel(kl_block block, int64_t columns, QueryGroup group)
{
    constexpr int EACH = 4, SAMPLE = EACH * WARP;
    const int64_t j = grid_thread() / WARP;
    if (j >= columns) return;
    T values[EACH];
    float radius = 0;
    double sum = 0;
    for (int i = 0; i < EACH; i++) {
        values[i] =
            query_row<T>(block, columns, group, (i * WARP + lane()) * group.count / SAMPLE)[j * PACKED];
        sum += double(values[i] - 0.0F);
    }
    const float mean = float(sum_across_warp(sum) / SAMPLE);
    for (T value : values) radius = fmaxf(radius, fabsf(value - mean));
    atomicMax(group.radius, __float_as_int(radius));
    if (lane() == 0) group.origin[j] = mean;
}

template <typename T>
__global__ void __launch_bounds__(WARP, 1)
    split_queries_kernel(kl_block block, int64_t columns, QueryGroup group)
{
    const int64_t warp = grid_thread() / WARP, upper = warp * MMA_M + lane() / 4;
    const T *rows[] = {query_row<T>(block, columns, group, upper),
                       query_row<T>(block, columns, group, upper + 8)};
    const float gain = group.gain();
    float norms[2] = {}, parts[2] = {};
    for (int k_tile = 0; k_tile < group.k_tiles; k_tile++) {
        group.halves[warp * group.k_tiles + k_tile].put(split_a_tile(parts, [&](int r, int step, int i) {
            const int j = k_tile * TILE_K + step * MMA_K + lane() % 4 * 4 + i;
            return j < columns ? (load(rows[r] + j * PACKED) - __ldg(group.origin + j)) * (-2 * gain) : 0;
        }));
        for (int r = 0; r < 2; r++) KL_CARRY(norms[r], parts[r]);
    }
    for (int r = 0; r < 2; r++) {
        const float norm = sum_over_quad(norms[r]) / 4;
        if (lane() % 4 == 0) group.norms[upper + 8 * r] = norm;
    }
}

/* A quad of lanes splits one other row. A place past the last repeats the last. */
template <typename T>
__global__ void __launch_bounds__(4 * TILE_N, 4)
    split_others_kernel(kl_pairwise_pass pass, QueryGroup group, PackedOthers others)
{
    const int place = int(grid_thread() / 4), columns = int(pass.columns);
    const T *y = packed_row<T>(pass.others, columns, others.first + min(place, others.count - 1));
    const float gain = group.gain();
    BTile *tiles = others.tiles + int64_t{place / TILE_N} * group.k_tiles;
    float norm = 0, part = 0;
#pragma unroll 4
    for (int vec4 = lane() % 4; vec4 < group.k_tiles * K_VEC4S; vec4 += 4) {
        float values[4];
        for (int i = 0, j = 4 * vec4; i < 4; i++, j++) {
            values[i] = j < columns ? (load(y + j * PACKED) - __ldg(group.origin + j)) * gain : 0;
            part = fmaf(values[i], values[i], part);
        }
        KL_CARRY(norm, part);
        tiles[vec4 / K_VEC4S].put(place % TILE_N, vec4 % K_VEC4S, split(values));
    }
    norm = sum_over_quad(norm);
    if (lane() % 4 == 0) others.norms[place] = norm;
}

} // namespace

template <typename T>
QueryGroup Packer<T>::pack_group(kl_device *device, Scratch &scratch, kl_block block,
                                 const kl_pairwise_pass &pass, int64_t first, int64_t count)
{
    const int64_t padded = kl_round_up(count, MAX_QUERIES), k_tiles = kl_divide_up(pass.columns, TILE_K);
    const QueryGroup group = {first,
                              count,
                              scratch.take<float>(pass.columns),
                              scratch.take<int>(1),
                              scratch.take<float>(padded),
                              scratch.take<StoredATile>(padded / MMA_M * k_tiles),
                              int(k_tiles)};
    fill(device, group.radius, 0, sizeof *group.radius);
    launch(device, {"prepare", 0, kl_divide_up(pass.columns * WARP, WARPGROUP), WARPGROUP},
           group_origin_kernel<T>, block, pass.columns, group);
    launch(device, {"prepare", 0, padded / MMA_M, WARP}, split_queries_kernel<T>, block, pass.columns, group);
    return group;
}

template <typename T>
void Packer<T>::split_others(kl_device *device, const kl_pairwise_pass &pass, const QueryGroup &group,
                             PackedOthers others)
{
    launch(device,
           {"prepare", others.count * pass.columns * 8, kl_divide_up(others.count, TILE_N), 4 * TILE_N},
           split_others_kernel<T>, pass, group, others);
}

template struct Packer<float>;
template struct Packer<FloatPair>;

} // namespace kl
