/* A rank's rows, sorted and packed as kernels/cluster/pairwise.h takes them. Rows here count from the rank's
 * first. */
#pragma once

#include "engine/cluster/label_store.h"

typedef struct {
    const kl_label_store *labels;
    const void *rows; /* this rank's rows, on the host */
    kl_dtype dtype;   /* of the tiles */
    double scale;
    kl_set chosen[KL_PAIR_SETS];
    int count;
} kl_tiling;

/* Reads this rank's rows and labels into host memory. The caller then sets `chosen` and `count`. */
kl_tiling kl_tiling_for(kl_arena *arena, kl_label_store *labels, kl_sets sets);

int64_t *kl_labelled_rows(kl_arena *arena, const kl_tiling *tiling, int64_t *count);

/* Returns a copy of `rows`, sorted by their labels in every chosen set. */
int64_t *kl_sorted_by_labels(kl_arena *arena, const kl_tiling *tiling, const int64_t *rows, int64_t count);

typedef struct {
    kl_value *packed; /* [tile][column x KL_PAIR_TILE] */
    kl_value *labels; /* [set][padded row] */
    kl_value *ends;   /* [padded row] */
    kl_value *rows;   /* a scalar: the number of rows, without the padding */
} kl_tiles;

kl_tiles kl_pack_tiles(const kl_tiling *tiling, const int64_t *rows, int64_t count);

kl_tiles kl_retain_tiles(kl_tiles tiles);
void kl_release_tiles(kl_tiles tiles);

/* Applies kl_ring_shift to each of the tiles' arrays. */
kl_tiles kl_ring_shift_tiles(kl_job *job, kl_tiles tiles);

static inline int64_t kl_tiled_rows(kl_tiles tiles)
{
    return kl_integer_at(tiles.rows, 0);
}

static inline int64_t kl_tiles_bytes(kl_tiles tiles)
{
    return kl_bytes(tiles.packed) + kl_bytes(tiles.labels) + kl_bytes(tiles.ends);
}

typedef struct {
    kl_block block;
    kl_labels labels, host_labels;
    const uint32_t *ends;
} kl_placed_tiles;

/* Puts `count` rows on the device, from `first`, which must start a tile. With `is_cached`, all the tiles are
 * uploaded, and stay there. */
kl_placed_tiles kl_place_tiles(kl_arena *arena, kl_tiles tiles, int64_t first, int64_t count, bool is_cached);
