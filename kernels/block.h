/* The rows that a pass reads. */
#pragma once

#include "kernels/dtype.h"

/* Consecutive rows of an array. Clustering passes take float32 or float64; the others take any type. */
typedef struct {
    const void *data; /* [rows][columns] */
    kl_dtype dtype;
    int64_t rows, columns;
    int64_t first_row; /* in the whole array */
} kl_block;

/* Consecutive rows that may be sparse. If they are, the block's `data` holds only their stored entries. */
typedef struct {
    kl_block block;
    int64_t count;          /* of entries */
    const int64_t *starts;  /* [rows + 1]: CSR offsets, counted in the whole array. NULL for dense rows. */
    const int32_t *indices; /* [count]: each entry's column */
} kl_entries;

/* Where a row's entries begin in `data`. */
KL_INLINE int64_t kl_row_start(const kl_entries *rows, int64_t row)
{
    return rows->starts ? rows->starts[row] - rows->starts[0] : row * rows->block.columns;
}

/* A sum along a row has one order on every device. Term i goes to partial sum i % KL_LANES, and the partial
 * sums are then folded in halves, as a warp's butterfly does. */
enum { KL_LANES = 32 };
