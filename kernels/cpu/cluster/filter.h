/* The assignment's low-precision filter on the CPU: a float32 GEMM microkernel (see
 * kernels/cluster/error_bound.h).
 *
 * A register tile is TILE_M rows (2 or 4 vectors) by 6 centroids. Rows are packed transposed, so that each
 * lane holds one row. Centroids are then broadcast, and finding the top two needs no work across lanes,
 * whatever k and however few the columns. */
#pragma once

#include "kernels/cluster/error_bound.h"
#include "kernels/cpu/passes.h"
#include "kernels/cpu/simd.h"

enum {
    VECTORS = VECTOR_REGISTERS / 8, /* with TILE_N, fills three quarters of the registers with sums */
    TILE_N = 6,
    TILE_M = VECTORS * FLOAT_LANES
};

/* The sets' centroids end to end. A *place* is a centroid's position among them. */
typedef struct {
    int64_t count, columns;
    float *coordinates; /* [place][column]: -2 times the filter's coordinates */
    float *norms;       /* [place] */
    kl_error_bound bound;
} packed_centroids;

/* The caller frees `coordinates` and `norms`, either of which is NULL after a fault. */
packed_centroids VARIANT(pack_centroids)(kl_device *device, int threads, int64_t columns,
                                         const kl_assign_pass *pass);

typedef struct {
    float *transposed; /* [column][TILE_M] */
    floats norms[VECTORS];
} tile;

/* Packs `count` rows of a block, as `rows` lists them, into a tile. Spare lanes repeat the first row. */
void VARIANT(pack_rows)(tile *packed, kl_block block, const int32_t *rows, int count,
                        const kl_assign_pass *pass);

/* The microkernel: estimates a tile's squared distances to the centroids at `places`. */
void VARIANT(estimate)(floats scores[TILE_N][VECTORS], const tile *rows, const packed_centroids *all,
                       const int32_t places[TILE_N]);

/* The bound on an estimate's error, for a row within KL_FILTER_MAX_NORM. */
KL_INLINE float error_of(kl_error_bound bound, float estimate, float row_norm)
{
    return bound.margin * (row_norm + bound.floor + fabsf(estimate));
}
