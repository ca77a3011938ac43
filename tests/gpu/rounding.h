/* The worst errors that a GPU's approximate instructions make on inputs chosen to be hard, each as a share of
 * the bound that the kernels assume. */
#pragma once

typedef struct {
    double split_tile;   /* the three-product tile, of TILE_ERROR */
    double rounded_tile; /* the one-product tile's accumulation, of ACCUMULATION_ERROR a step */
    double single_mma;   /* the same for mma.sync, which the cosine's filter uses */
    double square_root;
} rounding_errors;

#ifdef __cplusplus
extern "C"
#endif
    rounding_errors
    measure_rounding(void);
