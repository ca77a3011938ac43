/* The passes that only move elements: gathering and transposing. */
#pragma once

#include "kernels/dtype.h"

typedef struct {
    const int64_t
        *rows; /* [row_count], counted in the whole array, and in the block; or NULL for its first so many */
    const int64_t *columns; /* [column_count], or NULL for the first so many */
    int64_t row_count, column_count;
    void *to; /* [row_count][column_count], in the block's type */
} kl_gather_pass;

KL_INLINE int64_t kl_gathered_row(const kl_gather_pass *pass, int64_t first_row, int64_t index)
{
    return pass->rows ? pass->rows[index] - first_row : index;
}

/* Writes column `first_column + j` of the block to `to`, from element j * `pitch` on. */
typedef struct {
    int64_t first_column, column_count;
    void *to;
    int64_t pitch;
} kl_transpose_pass;
