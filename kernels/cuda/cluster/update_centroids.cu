/* Finds clusters' means, and moves their centroids. A block takes a cluster. */
#include "kernels/cuda/dot.cuh"

namespace kl {
namespace {

__global__ void centre_kernel(kl_centre_pass pass)
{
    const int32_t c = kl_nth_cluster(pass.sets, int32_t(blockIdx.x));
    for (int64_t j = threadIdx.x; j < pass.columns; j += blockDim.x) kl_find_mean(&pass, c, j);
    __syncthreads();
    if (threadIdx.x >= KL_STRANDS) return;
    const double stretch = kl_stretch_of(&pass, c, sum_strands(kl_mean_square(&pass, c, strand()))),
                 shift = sum_strands(kl_shift_strand(&pass, c, strand(), stretch));
    if (strand() == 0) pass.shifts[c] = shift;
}

} // namespace

void centre(kl_device *device, const kl_centre_pass *pass)
{
    const int threads = int(KL_MIN(kl_round_up(pass->columns, WARP), 256));
    launch(device, {"centre", 0, kl_clusters_in(pass->sets), threads}, centre_kernel, *pass);
}

} // namespace kl
