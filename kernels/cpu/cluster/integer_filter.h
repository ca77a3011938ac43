/* The assignment's 16-bit filter on the CPU: the GEMM of filter.h on integers, which multiply twice as fast.
 * Each row and each centroid has a scale of its own. kernels/cluster/rounding_bound.h bounds the error. */
#pragma once

#include "kernels/cluster/rounding_bound.h"
#include "kernels/cpu/cluster/filter.h"

typedef struct {
    int64_t pairs;    /* of columns */
    int32_t *numbers; /* [place][pair]; NULL if the filter would not repay its rounding */
    float *steps;     /* [place]: what 1 stands for */
    float *norms;     /* [place]: squared, with a correction for the rounding */
    kl_rounding most;
} integer_centroids;

/* The caller frees `numbers`, which holds the other arrays too. */
integer_centroids VARIANT(round_centroids)(kl_device *device, int threads, const packed_centroids *all);

typedef struct {
    ints *numbers;                            /* [pair][VECTORS] */
    floats steps[VECTORS], errors[VECTORS];   /* an error is the length of what rounding took from a row */
    floats slopes[VECTORS], offsets[VECTORS]; /* each row's kl_threshold */
} integer_tile;

void VARIANT(round_tile)(integer_tile *rounded, const tile *rows, int64_t columns);

/* Sets a rounded tile's slopes and offsets, which depend on the centroids too. */
void VARIANT(bound_tile)(integer_tile *rounded, const floats norms[VECTORS], const integer_centroids *all);

/* The microkernel: estimates a tile's squared distances to the centroids at `places`, less the rows' norms.
 */
void VARIANT(estimate_in_integers)(floats scores[TILE_N][VECTORS], const integer_tile *rows,
                                   const integer_centroids *all, const int32_t places[TILE_N]);
