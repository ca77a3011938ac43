#include "kernels/cuda/cluster/assign_pack.cuh"

namespace kl {
namespace {

struct Bundle {
    int first_set, sets, tiles;
    int32_t first_tile;

    /* After {} comes the first. Past the last, a bundle has no sets. */
    __host__ __device__ Bundle next(const kl_set *list, int count) const
    {
        constexpr int TILES_TO_JOIN = 6; /* what ending a bundle of quarters costs */
        const int first = first_set + sets, most = KL_MIN(QUAD, count - first);
        int together = 0;
        int64_t apart = 0;
        for (int s = first; s < first + most; s++) {
            together = KL_MAX(together, (list[s].k + 1) / 2);
            apart += kl_divide_up(list[s].k, TILE_CENTROIDS) + TILES_TO_JOIN;
        }
        if (most != 1 && together <= apart) return {first, most, together, first_tile + tiles};
        return {first, 1, int(kl_divide_up(list[first].k, TILE_CENTROIDS)), first_tile + tiles};
    }

    __device__ Course course(const kl_assign_pass &pass, int member) const
    {
        const bool is_quarter = sets == 1;
        return {member < sets ? LabelRows::of(pass, pass.sets.list[first_set + member]) : LabelRows{},
                member < sets ? first_set + member : -1, is_quarter ? member * 2 * tiles : 0, tiles,
                is_quarter};
    }
};

/* A block prepares one tile, and a warp one place. */
template <typename T>
__global__ void prepare_kernel(kl_assign_pass pass, int64_t columns, Panels panels, Leftovers leftovers)
{
    const int tile = int(blockIdx.x), place = int(threadIdx.x) / WARP, member = place / 2;
    int number = 0;
    Bundle bundle = Bundle{}.next(pass.sets.list, pass.sets.count);
    for (; bundle.sets > 0 && tile >= bundle.first_tile + bundle.tiles; number++)
        bundle = bundle.next(pass.sets.list, pass.sets.count);
    const Course course = bundle.course(pass, member);
    if (tile == bundle.first_tile && threadIdx.x % (2 * WARP) == 0)
        panels.courses[number * QUAD + member] = course;
    if (tile == panels.count * PANEL_TILES) return; /* which is there for the last bundle's sake */
    for (int64_t j = grid_thread(); j < panels.depth * CHUNK; j += grid_threads() - blockDim.x)
        static_cast<T *>(panels.centre)[j] = j < columns ? T(pass.centre[j]) : 0;

    const int32_t label = course.first + 2 * (tile - bundle.first_tile) + place % 2;
    const kl_set set = course.is_quarter ? pass.sets.list[bundle.first_set]
                       : course.set >= 0 ? pass.sets.list[course.set]
                                         : kl_set{};
    PanelChunk *chunks = panels.chunks + int64_t{tile} / PANEL_TILES * panels.depth;
    const float norm =
        prepare_centroid(label < set.k ? set.first + label : -1, pass, columns, panels.depth * CHUNK_QUARTERS,
                         leftovers, [&](int quarter, const float(&values)[4]) {
                             chunks[quarter / CHUNK_QUARTERS].put(tile % PANEL_TILES * TILE_CENTROIDS + place,
                                                                  quarter % CHUNK_QUARTERS, split(values));
                         });
    if (lane() == 0) panels.norms[tile * TILE_CENTROIDS + place] = norm;
}

} // namespace

Panels lay_out_panels(kl_device *device, Scratch &scratch, kl_block block, const kl_assign_pass &pass,
                      Leftovers leftovers)
{
    int bundles = 0;
    Bundle last = {};
    for (; bundles == 0 || last.sets > 0; bundles++) last = last.next(pass.sets.host_list, pass.sets.count);
    const int64_t count = kl_divide_up(last.first_tile, PANEL_TILES),
                  depth = kl_divide_up(block.columns, CHUNK);
    const Panels panels = {scratch.take<PanelChunk>(count * depth),
                           scratch.take<float>(count * PANEL),
                           scratch.take<double>(depth * CHUNK),
                           scratch.take<Course>(bundles * QUAD),
                           int(count),
                           int(depth)};
    launch(device, {"prepare", 0, count * PANEL_TILES + 1, TILE_CENTROIDS * WARP},
           block.dtype == KL_FLOAT32 ? prepare_kernel<float> : prepare_kernel<double>, pass, block.columns,
           panels, leftovers);
    return panels;
}

} // namespace kl
