/* The vector passes of the Lanczos iteration. A dot product takes a warp, and a sum of rows takes a thread to
 * a column. The vectors are short, so each kernel is bound by latency, and keeps many loads in flight. */
#include "kernels/cuda/data/rows.cuh"

namespace kl {
namespace {

/* Small thread blocks spread a few warps over all the multiprocessors. */
constexpr int THREADS = 64, IN_FLIGHT = 16;

/* Returns the chain sum = fma(a(i), b(i), sum) over i = first, first + step, ... below `end`. */
template <typename Left, typename Right>
__device__ __forceinline__ double chain(double sum, int64_t first, int64_t end, int step, Left a, Right b)
{
    for (; first < end; first += IN_FLIGHT * step) {
        double x[IN_FLIGHT], y[IN_FLIGHT];
#pragma unroll
        for (int i = 0; i < IN_FLIGHT; i++) {
            x[i] = a(min(first + i * step, end - 1));
            y[i] = b(min(first + i * step, end - 1));
        }
#pragma unroll
        for (int i = 0; i < IN_FLIGHT; i++) sum = first + i * step < end ? fma(x[i], y[i], sum) : sum;
    }
    return sum;
}

__global__ void dot_rows_kernel(const double *matrix, int64_t rows, int64_t size, const double *vector,
                                double *to)
{
    const int64_t row = grid_warp();
    if (row >= rows) return;
    const double sum = sum_across_warp(chain(
        0, lane(), size, WARP, [&](int64_t j) { return matrix[row * size + j]; },
        [&](int64_t j) { return vector[j]; }));
    if (lane() == 0) to[row] = sum;
}

/* Takes off the components that `scratch` holds, along the vectors from `first` on. */
__global__ void subtract_kernel(kl_orthonormalise_pass pass, int64_t first, bool is_again)
{
    const int64_t j = grid_thread();
    if (j >= pass.size) return;
    double &own = pass.basis[pass.count * pass.size + j];
    own = chain(
        own, first, pass.count, 1, [&](int64_t i) { return -pass.scratch[i - first]; },
        [&](int64_t i) { return pass.basis[i * pass.size + j]; });
    if (j == 0)
        pass.coefficients[0] = (is_again ? pass.coefficients[0] : 0) + pass.scratch[pass.count - first - 1];
}

/* Two warps put the squared lengths of the vector, and of its components in `scratch`, after those. */
__global__ void squares_kernel(kl_orthonormalise_pass pass)
{
    const double *from = grid_warp() == 0 ? pass.basis + pass.count * pass.size : pass.scratch;
    auto entry = [&](int64_t j) { return from[j]; };
    const double sum =
        sum_across_warp(chain(0, lane(), grid_warp() == 0 ? pass.size : pass.count, WARP, entry, entry));
    if (lane() == 0) pass.scratch[pass.count + grid_warp()] = sum;
}
__global__ void divide_kernel(kl_orthonormalise_pass pass)
{
    const int64_t j = grid_thread();
    if (j >= pass.size) return;
    const double length = kl_length_left(pass.scratch[pass.count], pass.scratch[pass.count + 1]);
    double &own = pass.basis[pass.count * pass.size + j];
    own = length > 0 ? own / length : 0;
    if (j == 0) pass.coefficients[1] = length;
}

unsigned blocks_for(int64_t threads)
{
    return unsigned(kl_divide_up(threads, THREADS));
}

} // namespace

void matrix_vector(kl_device *device, kl_block matrix, const double *vector, double *to)
{
    launch(device, {"matvec", bytes_of(matrix), blocks_for(matrix.rows * WARP), THREADS}, dot_rows_kernel,
           static_cast<const double *>(matrix.data), matrix.rows, matrix.columns, vector, to);
}

/* Its six launches are timed as one, since a pair of events would take as long as any of them. */
void orthonormalise(kl_device *device, const kl_orthonormalise_pass *pass)
{
    const cudaStream_t stream = gpu_of(device).stream;
    if (device->fault != KL_NO_FAULT) return;
    const int64_t size = pass->size, count = pass->count;
    const double *vector = pass->basis + count * size;
    Span span(device, KL_KERNEL, "orthogonalise", 16 * (2 * count - pass->first_near) * size);
    for (int turn = 0; turn < 2 && count > 0; turn++) {
        const int64_t first = turn ? 0 : pass->first_near;
        dot_rows_kernel<<<blocks_for((count - first) * WARP), THREADS, 0, stream>>>(
            pass->basis + first * size, count - first, size, vector, pass->scratch);
        subtract_kernel<<<blocks_for(size), THREADS, 0, stream>>>(*pass, first, turn > 0);
    }
    squares_kernel<<<1, 2 * WARP, 0, stream>>>(*pass);
    divide_kernel<<<blocks_for(size), THREADS, 0, stream>>>(*pass);
    check(device, cudaGetLastError());
}

} // namespace kl
