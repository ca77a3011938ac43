/* The screen's estimates (see kernels/cluster/error_bound.h), of a tile of rows against a panel of centroids.
 *
 * A tile is turned so that each lane holds one row. Centroids are then broadcast, and finding the two best
 * needs no work across lanes, whatever k and however few the columns. */
#pragma once

#include "kernels/cluster/error_bound.h"
#include "kernels/cpu/passes.h"
#include "kernels/cpu/simd.h"

enum {
    VECTORS = VECTOR_REGISTERS / 8, /* with PANEL, fills three quarters of the registers with sums */
    PANEL = 6,
    TILE = VECTORS * FLOAT_LANES
};

/* The sets' centroids end to end, each at its place. */
typedef struct {
    int64_t count, columns;
    float *doubled; /* [place][column]: -2 times the screen's coordinates */
    float *norms;   /* [place] */
    kl_screen screen;
} screened;

/* Free `doubled` and `norms`, either of which is NULL after a fault. */
screened VARIANT(screen_centroids)(kl_device *device, int threads, int64_t columns,
                                   const kl_assign_pass *pass);

typedef struct {
    float *turned; /* [column][TILE] */
    floats norms[VECTORS];
} tile;

/* Fills a tile with `count` rows of a block, as `rows` lists them. Its other lanes get the first again. */
void VARIANT(stage)(tile *staged, kl_block block, const int32_t *rows, int count, const kl_assign_pass *pass);

void VARIANT(estimate)(floats scores[PANEL][VECTORS], const tile *rows, const screened *all,
                       const int32_t places[PANEL]);

/* The most by which an estimate can be wrong, for a row within the screen's reach. */
KL_INLINE float doubt_of(kl_screen screen, float estimate, float row_norm)
{
    return screen.margin * (row_norm + screen.floor + fabsf(estimate));
}
