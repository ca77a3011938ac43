/* Gathers rows, a thread to an element, so that both the reads along a row and the writes coalesce. */
#include "kernels/cuda/elements.cuh"

namespace kl {
namespace {

constexpr int THREADS = 256;

template <typename Word>
__global__ void gather_kernel(kl_block block, kl_gather_pass pass)
{
    const int64_t i = grid_thread(), row = i / block.columns;
    if (row >= pass.count) return;
    static_cast<Word *>(pass.to)[i] =
        static_cast<const Word *>(block.data)[pass.rows[row] * block.columns + (i - row * block.columns)];
}

} // namespace

void gather_rows(kl_device *device, kl_block block, const kl_gather_pass *pass)
{
    const int64_t count = pass->count * block.columns;
    with_width(block.dtype, [&](auto type) {
        using T = typename decltype(type)::Element;
        launch(device, {"gather", 2 * count * int64_t{sizeof(T)}, kl_divide_up(count, THREADS), THREADS},
               gather_kernel<T>, block, *pass);
    });
}

} // namespace kl
