/* Lifts rows onto the sphere, as points or as caps (see kernels/similarity/distance.h). */
#include "kernels/cpu/passes.h"

KL_INLINE void lift_row(kl_dtype dtype, kl_lift_pass pass, int64_t row)
{
    const int64_t columns = pass.rows.columns;
    const void *data = kl_operand_row(&pass.rows, row);
    double square = 0;
#pragma omp simd reduction(+ : square)
    for (int64_t j = 0; j < columns; j++) {
        const double value = kl_about_origin(&pass, dtype, data, j);
        square += value * value;
    }
    const kl_lifting lifting = kl_lifting_of(&pass, row, square);
    float *lifted = pass.lifted + row * (columns + 1);
#pragma omp simd
    for (int64_t j = 0; j < columns; j++)
        lifted[j] = (float)(kl_about_origin(&pass, dtype, data, j) * lifting.factor);
    lifted[columns] = (float)lifting.last;
    if (pass.bounds) pass.thresholds[row] = lifting.threshold;
}

void VARIANT(lift_rows)(kl_device *device, const kl_lift_pass *pass)
{
    const double start = kl_now_ms();
    const kl_pair_operand *rows = &pass->rows;
#pragma omp parallel for num_threads(kl_cpu_threads(device, rows->count * rows->columns))
    for (int64_t row = 0; row < rows->count; row++) {
        if (rows->dtype == KL_FLOAT32) lift_row(KL_FLOAT32, *pass, row);
        else lift_row(KL_FLOAT64, *pass, row);
    }
    kl_cpu_record(device, "lift", start, (kl_block){NULL, rows->dtype, rows->count, rows->columns, 0}, 2);
}
