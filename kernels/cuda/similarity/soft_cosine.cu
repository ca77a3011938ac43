/* The soft cosine's passes (see kernels/similarity/soft_cosine.h). The main one is an SpMM of CSR documents
 * by dense queries, in tiles of 32 documents by 32 queries, with a query in each lane. */
#include <cub/device/device_scan.cuh>

#include "kernels/cuda/cub.cuh"

namespace kl {
namespace {

constexpr int THREADS = 256, WARPS = THREADS / WARP, RECHECKED_A_BLOCK = 4096;
static_assert(KL_QUERY_GROUP == WARP);

__global__ void count_entries(kl_coo_matrix pairs)
{
    if (grid_thread() >= pairs.count) return;
    kl_coo_entry entry = pairs.entries[grid_thread()];
    atomicAdd(&pairs.row_starts[entry.row + 1], 1);
    atomicAdd(&pairs.column_starts[entry.column], 1);
}

/* Scatters the entries' numbers by column. Each column's end offset counts down to its start. */
__global__ void place_entries(kl_coo_matrix pairs)
{
    int64_t i = grid_thread();
    if (i < pairs.count)
        pairs.by_column[atomicSub(&pairs.column_starts[pairs.entries[i].column], 1) - 1] = int32_t(i);
}

/* A warp takes one document, and a lane one of its terms. The terms are added in order, as on the CPU. */
__global__ void inverse_norms_kernel(kl_inverse_norms_pass pass)
{
    int64_t row = pass.first + grid_thread() / WARP;
    if (row >= pass.first + pass.count) return;
    const int32_t *terms = pass.csr.terms + pass.csr.starts[row];
    const double *weights = pass.csr.weights + pass.csr.starts[row];
    int32_t length = int32_t(pass.csr.starts[row + 1] - pass.csr.starts[row]);
    double product = 0;
    for (int32_t first = 0; first < length; first += WARP) {
        int32_t i = first + lane(), count;
        double share = 0;
        if (i < length) {
            const kl_coo_entry *below = kl_lower_entries(&pass.matrix, terms[i], &count);
            share = kl_self_product_term(weights[i], kl_sparse_dot(below, count, terms, weights, i));
        }
        for (int from = 0; from < WARP; from++) product += __shfl_sync(WHOLE_WARP, share, from);
    }
    if (lane() == 0) pass.inverse_norms[row] = kl_inverse_root(product);
}

/* A block expands one query. `expanded` is [group][term][query of the group]. */
__global__ void expand_queries(kl_soft_cosine_pass pass, double *expanded)
{
    const int64_t *starts = pass.queries.starts + pass.first_row + blockIdx.x;
    expanded += int64_t{blockIdx.x} / WARP * WARP * pass.matrix.own.terms + blockIdx.x % WARP;
    for (int64_t at = starts[0]; at < starts[1]; at++) {
        kl_expand_term(&pass.matrix, pass.queries.terms[at], pass.queries.weights[at], expanded, WARP,
                       int(threadIdx.x), THREADS);
        __syncthreads();
    }
}

/* The product of a document with one query, whose expanded terms lie WARP apart. */
__device__ double raw_product(const kl_csr &csr, int64_t document, const double *expanded)
{
    const int32_t *terms = csr.terms + csr.starts[document];
    const double *weights = csr.weights + csr.starts[document];
    const int length = int(csr.starts[document + 1] - csr.starts[document]);
    double sum = 0;
#pragma unroll 8
    for (int at = 0; at < length; at++)
        sum = fma(__ldg(expanded + int64_t{terms[at]} * WARP), weights[at], sum);
    return sum;
}

/* Scores the pairs that have NaN. A block first lists those among its scores, so that its warps are full. */
__global__ void __launch_bounds__(THREADS) recheck_documents(kl_soft_cosine_pass pass, const double *expanded)
{
    __shared__ int listed[RECHECKED_A_BLOCK], count;
    const int64_t first = int64_t{blockIdx.x} * RECHECKED_A_BLOCK, all = pass.rows * pass.documents.count;
    if (threadIdx.x == 0) count = 0;
    __syncthreads();
    for (int i = int(threadIdx.x); i < RECHECKED_A_BLOCK && first + i < all; i += THREADS)
        if (kl_bits_of(pass.scores[first + i]) << 1 > kl_bits_of(double(INFINITY)) << 1)
            listed[atomicAdd(&count, 1)] = i;
    __syncthreads();
    uint32_t clipped = 0;
    for (int i = int(threadIdx.x); i < count; i += THREADS) {
        const int64_t at = first + listed[i], row = at / pass.documents.count,
                      document = at % pass.documents.count;
        const double raw = raw_product(pass.documents, document,
                                       expanded + row / WARP * WARP * pass.matrix.own.terms + row % WARP);
        pass.scores[at] = kl_score_of(&pass, raw, pass.first_row + row, document, &clipped);
    }
    add_to(pass.clipped, clipped);
}

/* A block scores 32 documents against a group of queries, and transposes the tile in shared memory to write
 * it by rows. The blocks of one group run together, which keeps its expanded queries in L2. */
__global__ void __launch_bounds__(THREADS) score_documents(kl_soft_cosine_pass pass, const double *expanded)
{
    __shared__ double raw[WARP][WARP + 1];
    const kl_csr &csr = pass.documents;
    int64_t across = kl_divide_up(csr.count, WARP), first = blockIdx.x % across * WARP,
            row = blockIdx.x / across * WARP;
    int warp = int(threadIdx.x) / WARP;
    expanded += row * pass.matrix.own.terms + lane();
    for (int i = warp; i < KL_MIN(WARP, csr.count - first); i += WARPS)
        raw[lane()][i] = raw_product(csr, first + i, expanded);
    __syncthreads();
    int64_t document = first + lane();
    uint32_t clipped = 0;
    for (int i = warp; document < csr.count && i < KL_MIN(WARP, pass.rows - row); i += WARPS)
        pass.scores[(row + i) * csr.count + document] =
            kl_score_of(&pass, raw[i][lane()], pass.first_row + row + i, document, &clipped);
    uint64_t all = across_warp(uint64_t{clipped}, [](uint64_t x, uint64_t y) { return x + y; });
    if (lane() == 0) add_to(pass.clipped, all);
}

} // namespace

void index_coo(kl_device *device, const kl_coo_matrix *pairs)
{
    cudaStream_t stream = gpu_of(device).stream;
    int64_t bytes = (int64_t{pairs->terms} + 1) * 4;
    Launch shape = {"index", pairs->count * int64_t{sizeof(kl_coo_entry)},
                    kl_divide_up(pairs->count, THREADS), THREADS};
    fill(device, pairs->row_starts, 0, bytes);
    fill(device, pairs->column_starts, 0, bytes);
    launch(device, shape, count_entries, *pairs);
    for (int32_t *starts : {pairs->row_starts, pairs->column_starts})
        run_cub(device, "index", bytes, [&](void *working, size_t &size) {
            return cub::DeviceScan::InclusiveSum(working, size, starts, starts, pairs->terms + 1, stream);
        });
    launch(device, shape, place_entries, *pairs);
}

void inverse_norms(kl_device *device, const kl_inverse_norms_pass *pass)
{
    launch(device, {"units", 0, kl_divide_up(pass->count, WARPS), THREADS}, inverse_norms_kernel, *pass);
}

void soft_cosines(kl_device *device, const kl_soft_cosine_pass *pass)
{
    int64_t groups = kl_divide_up(pass->rows, WARP), size = groups * WARP * pass->matrix.own.terms;
    Scratch scratch(device);
    double *expanded = scratch.take<double>(size);
    fill(device, expanded, 0, size * 8);
    launch(device, {"spread", size * 8, pass->rows, THREADS}, expand_queries, *pass, expanded);
    if (device->has_slow_float64 && pass->query_inverse_norms) { /* raw products are not rounded */
        estimate_soft_cosines(device, *pass, expanded, size);
        return launch(
            device,
            {"products", 0, kl_divide_up(pass->rows * pass->documents.count, RECHECKED_A_BLOCK), THREADS},
            recheck_documents, *pass, expanded);
    }
    launch(device,
           {"products", pass->rows * pass->documents.count * 8,
            groups * kl_divide_up(pass->documents.count, WARP), THREADS},
           score_documents, *pass, expanded);
}

} // namespace kl
