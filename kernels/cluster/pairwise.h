/* The pass over all pairs of rows, for the silhouettes that clusters' means cannot give.
 *
 * Distances are computed by direct differences wherever dot products would cancel, and none is stored. The
 * rows are sorted by their labels in all the sets, so most neighbours agree in every set. A distance is
 * therefore added to one running sum, which is flushed to the sets only where some label changes. That is how
 * one pass serves every set.
 *
 * Rounding errors of equal terms do not cancel: a float32 sum of n of them errs by up to n/3 units in its
 * last place. So no float32 sum here is long. A row's columns are summed KL_PAIR_TERMS at a time, with
 * compensation. Distances are summed by tile, and tiles only up to a flush. */
#pragma once

#include "kernels/cluster/silhouette.h"

enum {
    KL_PAIR_TILE = 16, /* rows are packed [tile][column][KL_PAIR_TILE], and a block's "row" is a tile */
    KL_PAIR_SETS = 32, /* the most sets in one pass */
    KL_PAIR_TERMS = 16,
    KL_PAIR_FLUSH_ROWS = 256, /* every set is flushed after so many rows, */
    KL_PAIR_FLUSH_RUNS = 32   /* and after so many flushes of other sets */
};

/* Moves `part` into `total`, and leaves in `part` what rounding lost (Dekker's fast two-sum). It takes
 * floats, or vectors of them. */
#define KL_CARRY(total, part)                                                                                \
    do {                                                                                                     \
        const __typeof__(part) carried = (total) + (part);                                                   \
        (part) -= carried - (total);                                                                         \
        (total) = carried;                                                                                   \
    } while (0)

/* Gathers the listed rows of the block into tiles, padded with zeros. */
typedef struct {
    const int64_t *rows;
    int64_t count;
    double scale;
    kl_dtype dtype; /* of the tiles */
    void *tiles;
} kl_pack_pass;

typedef struct {
    kl_fixed_sum values, squares;
} kl_pair_totals;

/* `pairwise_sums` adds to `sums` the distances from the block's rows, the queries, to some other rows. Once
 * all the rows have been added, `pairwise_silhouette` scores the queries. The sets' `slot` and `first` count
 * from 0. */
typedef struct {
    kl_sets sets;
    bool cityblock; /* or else Euclidean */
    double singleton;
    int64_t columns, other_count;
    const void *others;
    kl_labels other_labels;
    const uint32_t *ends; /* [other], padded to a whole tile: bit s is set if set s is flushed after it */
    const double *sizes;  /* [centroid] */

    /* For each query and centroid, in the back end's own order; zeroed. A GPU's blocks add to them in any
     * order, so there each is limbs.count integers. On the CPU it is one double. */
    double *sums;
    kl_limbs limbs;

    /* Whether pairs of floats hold the rows closely enough: to 2^-46 of the greatest distance. */
    bool suits_float_pairs;

    kl_labels labels;       /* the queries'; KL_NO_LABEL in a tile's padding */
    kl_labels host_labels;  /* the same labels on the host, for planning a launch */
    kl_pair_totals *totals; /* [set]: of the queries' silhouettes; added to */
    double *values;         /* [query], in the first set; or NULL */
    int32_t *neighbors;     /* written along with `values` */
} kl_pairwise_pass;

/* Scores one query from its summed distances to each cluster, which lie `stride` apart. */
KL_INLINE void kl_silhouette_from_sums(const kl_pairwise_pass *pass, int s, const double *sums,
                                       int64_t stride, int64_t query, kl_pair_totals *totals)
{
    kl_set set = pass->sets.list[s];
    int32_t label = kl_label(pass->labels, s, query);
    if (label == KL_NO_LABEL) return;
    kl_mean_distances nearest = kl_no_distances();
    for (int32_t c = 0; c < set.k; c++) /* an empty cluster gives NaN */
        kl_add_cluster_distance(&nearest, label, c,
                                sums[(set.first + c) * stride] / pass->sizes[set.first + c]);
    double value = kl_silhouette_of(nearest, pass->sizes[set.first + label], pass->singleton);
    kl_fixed_add(&totals->values, value);
    kl_fixed_add(&totals->squares, value * value);
    if (s > 0 || !pass->values) return;
    pass->values[query] = value;
    pass->neighbors[query] = nearest.neighbor;
}
