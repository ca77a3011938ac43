/* Finds clusters' means, and moves their centroids. A warp takes a cluster. */
#include "kernels/cuda/runtime.cuh"

namespace kl {
namespace {

constexpr int THREADS = 128;

__global__ void __launch_bounds__(THREADS) centre_kernel(kl_centre_pass pass, int64_t clusters)
{
    int64_t label = grid_thread() / WARP;
    if (label >= clusters) return;
    const kl_set *set = pass.sets.list;
    while (label >= set->k) label -= set++->k;
    const int32_t c = set->first + int32_t(label);

    for (int64_t j = lane(); j < pass.columns; j += WARP) kl_find_mean(&pass, c, j);
    __syncwarp();
    double stretch = __shfl_sync(WHOLE_WARP, lane() == 0 ? kl_find_shift(&pass, c) : 0, 0);
    __syncwarp();
    for (int64_t j = lane(); stretch > 0 && j < pass.columns; j += WARP)
        kl_move_centroid(&pass, c, j, stretch);
}

} // namespace

void centre(kl_device *device, const kl_centre_pass *pass)
{
    int64_t clusters = kl_clusters_in(pass->sets);
    launch(device, {"centre", 0, kl_divide_up(clusters * WARP, THREADS), THREADS}, centre_kernel, *pass,
           clusters);
}

} // namespace kl
