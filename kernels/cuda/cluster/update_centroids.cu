/* The centroid update (see kl_update_pass). A block takes one cluster, and a thread a column. */
#include "kernels/cuda/dot.cuh"

namespace kl {
namespace {

constexpr int MAX_THREADS = 512;

/* Adds term(j) over the columns, in the canonical order. All the threads find the terms, and 16 add them. */
template <typename Term>
__device__ double sum_columns(int64_t columns, Term term)
{
    __shared__ double terms[MAX_THREADS], total;
    double sum = 0;
    for (int64_t first = 0; first < columns; first += blockDim.x) {
        __syncthreads();
        terms[threadIdx.x] = first + threadIdx.x < columns ? term(first + threadIdx.x) : 0;
        __syncthreads();
        if (threadIdx.x < KL_PARTIALS)
            for (unsigned i = threadIdx.x; i < blockDim.x; i += KL_PARTIALS) sum += terms[i];
    }
    if (threadIdx.x < KL_PARTIALS) sum = sum_partials(sum);
    if (threadIdx.x == 0) total = sum;
    __syncthreads();
    return total;
}

__global__ void __launch_bounds__(MAX_THREADS) update_kernel(kl_update_pass pass)
{
    const int32_t c = kl_nth_cluster(pass.sets, int32_t(blockIdx.x));
    for (int64_t j = threadIdx.x; j < pass.columns; j += blockDim.x) kl_find_mean(&pass, c, j);
    const double square =
        pass.spherical
            ? sum_columns(pass.columns, [&](int64_t j) { return kl_mean_square_term(&pass, c, j); })
            : 0;
    const double factor = kl_centroid_factor(&pass, c, square);
    const double shift =
        sum_columns(pass.columns, [&](int64_t j) { return kl_shift_term(&pass, c, j, factor); });
    if (threadIdx.x == 0) pass.shifts[c] = shift;
}

} // namespace

void update_centroids(kl_device *device, const kl_update_pass *pass)
{
    const int threads = int(KL_MIN(kl_round_up(pass->columns, WARP), MAX_THREADS));
    launch(device, {"centre", 0, kl_clusters_in(pass->sets), threads}, update_kernel, *pass);
}

} // namespace kl
