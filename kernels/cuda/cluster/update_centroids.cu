/* The centroid update (see kl_update_pass). A block takes one cluster: a thread to a column for the mean, and
 * then 16 lanes for the shift's partial sums. */
#include "kernels/cuda/dot.cuh"

namespace kl {
namespace {

__global__ void update_kernel(kl_update_pass pass)
{
    const int32_t c = kl_nth_cluster(pass.sets, int32_t(blockIdx.x));
    for (int64_t j = threadIdx.x; j < pass.columns; j += blockDim.x) kl_find_mean(&pass, c, j);
    __syncthreads();
    if (threadIdx.x >= KL_PARTIALS) return;
    const double factor =
                     kl_centroid_factor(&pass, c, sum_partials(kl_mean_square_partial(&pass, c, partial()))),
                 shift = sum_partials(kl_shift_partial(&pass, c, partial(), factor));
    if (partial() == 0) pass.shifts[c] = shift;
}

} // namespace

void update_centroids(kl_device *device, const kl_update_pass *pass)
{
    const int threads = int(KL_MIN(kl_round_up(pass->columns, WARP), 256));
    launch(device, {"centre", 0, kl_clusters_in(pass->sets), threads}, update_kernel, *pass);
}

} // namespace kl
