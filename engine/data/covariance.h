/* The scatter matrix X'X of centred rows X, as an operator whose eigenvectors are the principal components.
 */
#pragma once

#include "engine/data/lanczos.h"
#include "engine/data/moments.h"

/* Rows whose columns are centred, and all multiplied by one power of two. */
typedef struct {
    kl_value *array; /* each row is complete, or else wholly missing */
    int64_t columns;
    const kl_moments *moments;
    double unit;             /* under which no column's squares sum to more than 1 */
    kl_column_scale *scales; /* [columns], on the host */
} kl_centred_rows;

kl_centred_rows kl_centre_rows(kl_arena *arena, kl_value *array, const kl_moments *moments);

/* The mean of a column, times the unit. */
static inline double kl_scaled_mean(const kl_centred_rows *rows, int64_t column)
{
    return rows->scales[column].origin + rows->scales[column].rest;
}

/* Returns the operator, which lasts as long as the arena, and writes its trace. Its scale is its own. */
kl_symmetric_operator kl_scatter_operator(kl_arena *arena, const kl_centred_rows *rows, double *trace);
