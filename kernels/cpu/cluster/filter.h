/* The screen's estimates (see kernels/cluster/error_bound.h), of a tile of rows against a panel of centroids.
 *
 * A tile is turned so that each lane holds one row. Centroids are then broadcast, and finding the two best
 * needs no work across lanes, whatever k and however few the columns. */
#pragma once

#include "kernels/cluster/error_bound.h"
#include "kernels/cpu/passes.h"
#include "kernels/cpu/simd.h"

enum {
    VECTORS = VECTOR_REGISTERS / 8, /* with TILE_N, fills three quarters of the registers with sums */
    TILE_N = 6,
    TILE_M = VECTORS * FLOAT_LANES
};

/* The sets' centroids end to end, each at its place. */
typedef struct {
    int64_t count, columns;
    float *coordinates; /* [place][column]: -2 times the screen's coordinates */
    float *norms;       /* [place] */
    kl_error_bound bound;
} packed_centroids;

/* Free `coordinates` and `norms`, either of which is NULL after a fault. */
packed_centroids VARIANT(pack_centroids)(kl_device *device, int threads, int64_t columns,
                                         const kl_assign_pass *pass);

typedef struct {
    float *transposed; /* [column][TILE_M] */
    floats norms[VECTORS];
} tile;

/* Fills a tile with `count` rows of a block, as `rows` lists them. Its other lanes get the first again. */
void VARIANT(pack_rows)(tile *packed, kl_block block, const int32_t *rows, int count,
                        const kl_assign_pass *pass);

void VARIANT(estimate)(floats scores[TILE_N][VECTORS], const tile *rows, const packed_centroids *all,
                       const int32_t places[TILE_N]);

/* The most by which an estimate can be wrong, for a row within the screen's reach. */
KL_INLINE float error_of(kl_error_bound bound, float estimate, float row_norm)
{
    return bound.margin * (row_norm + bound.floor + fabsf(estimate));
}
