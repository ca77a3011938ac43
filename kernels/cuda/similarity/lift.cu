/* Lifts rows onto the sphere, as points or as caps (see kernels/similarity/distance.h). Half a warp takes a
 * row, and reads it a second time from the cache. */
#include "kernels/cuda/dot.cuh"

namespace kl {
namespace {

template <kl_dtype DTYPE>
__global__ void lift_kernel(kl_lift_pass pass)
{
    const int64_t row = grid_thread() / KL_PARTIALS, columns = pass.rows.columns;
    if (row >= pass.rows.count) return;
    const void *data = kl_operand_row(&pass.rows, row);
    double square = 0;
    for (int64_t j = partial(); j < columns; j += KL_PARTIALS) {
        const double value = kl_about_origin(&pass, DTYPE, data, j);
        square = fma(value, value, square);
    }
    const kl_lifting lifting = kl_lifting_of(&pass, row, sum_partials(square));
    float *lifted = pass.lifted + row * (columns + 1);
    for (int64_t j = partial(); j < columns; j += KL_PARTIALS)
        lifted[j] = float(kl_about_origin(&pass, DTYPE, data, j) * lifting.factor);
    if (partial() != 0) return;
    lifted[columns] = float(lifting.last);
    if (pass.bounds) pass.thresholds[row] = lifting.threshold;
}

} // namespace

void lift_rows(kl_device *device, const kl_lift_pass *pass)
{
    const kl_pair_operand &rows = pass->rows;
    launch(device,
           {"lift", rows.count * rows.columns * (kl_dtype_size(rows.dtype) + 4), dot_blocks(rows.count),
            DOT_THREADS},
           rows.dtype == KL_FLOAT32 ? lift_kernel<KL_FLOAT32> : lift_kernel<KL_FLOAT64>, *pass);
}

} // namespace kl
