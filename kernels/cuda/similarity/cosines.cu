/* Canonical cosines: of the pairs that a screen marked, or of every pair. */
#include <cub/device/device_select.cuh>

#include "kernels/cuda/cub.cuh"
#include "kernels/cuda/dot.cuh"

namespace kl {
namespace {

template <kl_dtype DTYPE>
__device__ double dot_of(const kl_window &window, int64_t row, int64_t column)
{
    return strands_dot<DTYPE>(kl_direction(&window.a, row), window.a.lengths[row].scale,
                              kl_direction(&window.b, column), window.b.lengths[column].scale,
                              window.a.columns);
}

/* A warp reads a row's marks 32 words at a time, and each lane writes its own word's pairs. */
__global__ void list_marks(kl_confirm_pass pass)
{
    const kl_window &window = pass.window;
    int64_t place = grid_thread() / WARP, words = kl_mark_words(window.columns);
    if (place >= window.rows) return;
    int listed = pass.offsets[place];
#pragma unroll 4
    for (int64_t word = lane(); word < kl_round_up(words, WARP); word += WARP) {
        uint32_t marks = word < words ? __ldg(&pass.marks[place * words + word]) : 0;
        if (!__any_sync(WHOLE_WARP, marks != 0)) continue;
        int through = __popc(marks);
        for (int distance = 1; distance < WARP; distance *= 2) {
            int before = __shfl_up_sync(WHOLE_WARP, through, distance);
            if (lane() >= distance) through += before;
        }
        kl_link *next = pass.links + listed + through - __popc(marks);
        listed += __shfl_sync(WHOLE_WARP, through, WARP - 1);
        for (; marks; marks &= marks - 1)
            *next++ = {int32_t(window.first_row + place),
                       int32_t(window.first_column + word * 32 + __ffs(int(marks)) - 1), 0};
    }
}

template <kl_dtype DTYPE>
__global__ void confirm_pairs(kl_confirm_pass pass)
{
    int64_t i = grid_thread() / KL_STRANDS;
    if (i >= pass.count) return;
    kl_link pair = pass.links[i];
    double dot = dot_of<DTYPE>(pass.window, pair.row, pair.column);
    if (strand() == 0) pass.links[i] = kl_confirmed(&pass, pair, dot);
}

struct IsKept {
    __device__ bool operator()(const kl_link &link) const { return link.row >= 0; }
};

/* A block takes a square of pairs, so that it reads each row from the cache. */
constexpr int SIDE = DOT_THREADS / KL_STRANDS;

template <kl_dtype DTYPE>
__global__ void score_pairs(kl_window window, double *scores)
{
    int64_t down = kl_divide_up(window.rows, SIDE), i = blockIdx.x % down * SIDE + threadIdx.x / KL_STRANDS,
            first = blockIdx.x / down * SIDE, row = window.first_row + i;
    if (i >= window.rows) return;
    double own = 0;
    for (int j = 0; j < KL_MIN(SIDE, window.columns - first); j++) {
        double dot = dot_of<DTYPE>(window, row, window.first_column + first + j);
        if (j == strand()) own = dot;
    }
    int64_t j = first + strand();
    if (j < window.columns)
        scores[i * window.columns + j] = kl_rounded_score(
            kl_cosine(own, window.a.lengths[row], window.b.lengths[window.first_column + j]));
}

} // namespace

void confirm(kl_device *device, const kl_confirm_pass *pass)
{
    const kl_window &window = pass->window;
    cudaStream_t stream = gpu_of(device).stream;
    launch(
        device,
        {"list", window.rows * kl_mark_words(window.columns) * 4, kl_divide_up(window.rows * WARP, 256), 256},
        list_marks, *pass);
    launch(device,
           {"confirm", 2 * (pass->count * window.a.columns) * kl_dtype_size(window.a.dtype),
            dot_blocks(pass->count), DOT_THREADS},
           window.a.dtype == KL_FLOAT32 ? confirm_pairs<KL_FLOAT32> : confirm_pairs<KL_FLOAT64>, *pass);
    run_cub(device, "list", pass->count * int64_t{sizeof(kl_link)}, [&](void *working, size_t &size) {
        return cub::DeviceSelect::If(working, size, pass->links, pass->kept, pass->count, IsKept{}, stream);
    });
}

void cosines(kl_device *device, const kl_window *window, double *scores)
{
    launch(device,
           {"cosines", window->rows * window->columns * 8,
            kl_divide_up(window->rows, SIDE) * kl_divide_up(window->columns, SIDE), DOT_THREADS},
           window->a.dtype == KL_FLOAT32 ? score_pairs<KL_FLOAT32> : score_pairs<KL_FLOAT64>, *window,
           scores);
}

} // namespace kl
