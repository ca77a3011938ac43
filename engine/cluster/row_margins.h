/* The margins that let a GPU skip rows whose labels cannot have changed (see kl_row_margins). They hold
 * through one series of assignments, in which nothing else changes a label without saying so. */
#pragma once

#include "engine/cluster/points.h"

typedef struct {
    const kl_points *points;
    kl_sets all;
    int64_t rows;  /* this rank's */
    int64_t waits; /* so many more assignments of the series go without margins */

    /* On the device; or NULL, and then there are no margins. */
    char *data;
    double *last_centroids;
    float *drifts;

    bool is_assigning;
} kl_margin_store;

/* Starts a series of up to `count` assignments. It gets margins if it is long, and the rows are many. The
 * store starts as zeros, and keeps its memory from one series to the next. */
void kl_expect_margins(kl_margin_store *store, kl_arena *arena, const kl_points *points, kl_sets all,
                       int64_t count);

/* Call these before and after each assignment of all the rows. `centroids` are on the device. */
void kl_begin_margins(kl_margin_store *store, kl_sets sets, const double *centroids);
void kl_end_margins(kl_margin_store *store);

/* The margins for a block's assignment, which have no data unless it comes between those two. */
kl_row_margins kl_margins_of_block(const kl_margin_store *store, kl_block block);

/* Says that a set's labels are no longer those that its margins are for. */
void kl_forget_margins(kl_margin_store *store, kl_set set);
