/* Labels one tile of rows among its candidates, by a filter and a recheck. */
#pragma once

#include "kernels/cpu/cluster/integer_filter.h"
#include "kernels/cpu/cluster/pivots.h"

/* One thread's state. */
typedef struct {
    kl_block block; /* the current run of rows */
    int64_t first;  /* its first row, in the pass's block */
    const kl_assign_pass *pass;
    const packed_centroids *all;
    const integer_centroids *rounded;
    tile rows;
    candidates list; /* the current tile's */

    /* For the integer filter. */
    integer_tile rounded_rows;
    floats (*scores)[VECTORS];  /* [the largest k + 2 TILE_N] */
    floats thresholds[VECTORS]; /* no candidate whose score is over its row's is the nearest */
    int32_t *shortlisted;       /* [the largest k] */
    int64_t balance;            /* the work that it has saved in this run, less that of its rechecks */
} worker;

/* Copies some rows' labels in every set to `pass->previous`, before they are assigned again. */
KL_INLINE void save_previous_labels(const kl_assign_pass *pass, int64_t first, int64_t rows)
{
    const int64_t size = pass->labels.wide ? 4 : 1;
    for (const kl_set *set = pass->sets.list; set < pass->sets.list + pass->sets.count; set++)
        memcpy((char *)pass->previous.data + (set->slot * pass->previous.stride + first) * size,
               (const char *)pass->labels.data + (set->slot * pass->labels.stride + first) * size,
               (size_t)(rows * size));
}

/* The tile has been packed, and its candidates listed. */
void VARIANT(label_tile)(worker *at, const int32_t *rows, int count);

/* The same for a pass of one set, by the integer filter, from the rounded rows and their norms. It leaves
 * each candidate's scores, and the thresholds. */
void VARIANT(label_tile_in_integers)(worker *at, const int32_t *rows, int count);
