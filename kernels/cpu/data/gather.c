/* Gathering, a row at a time, and transposing, in square tiles that both sides can keep in the cache. */
#include "kernels/cpu/passes.h"

enum { SIDE = 32 };

KL_INLINE void gather_row(kl_dtype dtype, const char *from, const kl_gather_pass *pass, char *to)
{
    const int64_t size = kl_dtype_size(dtype);
    if (!pass->columns) memcpy(to, from, (size_t)(pass->column_count * size));
    for (int64_t j = 0; pass->columns && j < pass->column_count; j++)
        memcpy(to + j * size, from + pass->columns[j] * size, (size_t)size);
}

void VARIANT(gather)(kl_device *device, kl_block block, const kl_gather_pass *pass)
{
    const double start = kl_now_ms();
    const int64_t size = kl_dtype_size(block.dtype);
#pragma omp parallel for num_threads(kl_cpu_threads(device, pass->row_count * pass->column_count))
    for (int64_t i = 0; i < pass->row_count; i++) {
        const char *from =
            (const char *)block.data + kl_gathered_row(pass, block.first_row, i) * block.columns * size;
        KL_SPECIALISE(block.dtype, gather_row, from, pass, (char *)pass->to + i * pass->column_count * size)
    }
    kl_cpu_record(device, "gather", start,
                  (kl_block){NULL, block.dtype, pass->row_count, pass->column_count, 0}, 2);
}

KL_INLINE void transpose_tile(kl_dtype dtype, kl_block block, kl_transpose_pass pass, int64_t top,
                              int64_t left)
{
    const int64_t size = kl_dtype_size(dtype);
    const char *from = (const char *)block.data + pass.first_column * size;
    for (int64_t i = top; i < KL_MIN(top + SIDE, block.rows); i++)
        for (int64_t j = left; j < KL_MIN(left + SIDE, pass.column_count); j++)
            memcpy((char *)pass.to + (j * pass.pitch + i) * size, from + (i * block.columns + j) * size,
                   (size_t)size);
}

void VARIANT(transpose)(kl_device *device, kl_block block, const kl_transpose_pass *pass)
{
    const double start = kl_now_ms();
    const int64_t down = kl_divide_up(block.rows, SIDE), across = kl_divide_up(pass->column_count, SIDE);
#pragma omp parallel for num_threads(kl_cpu_threads(device, block.rows * pass->column_count))
    for (int64_t tile = 0; tile < down * across; tile++) {
        KL_SPECIALISE(block.dtype, transpose_tile, block, *pass, tile % down * SIDE, tile / down * SIDE)
    }
    kl_cpu_record(device, "transpose", start,
                  (kl_block){NULL, block.dtype, block.rows, pass->column_count, 0}, 2);
}
