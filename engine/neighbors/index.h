/* An index over an array's rows, for exact searches by Euclidean distance. On the CPU in few columns it is a
 * k-d tree. Otherwise each search is a tiled pass over all pairs (kernels/similarity/distance.h). */
#pragma once

#include "engine/cluster/points.h"
#include "engine/neighbors/kd_tree.h"
#include "engine/similarity/scores.h"

typedef struct {
    kl_job *job;
    kl_arena arena;
    kl_points points;
    kl_value *array, *queried; /* matrices in memory: the indexed rows, and the other rows or else the same */
    bool has_others;           /* without them, a row is not its own match */
    int64_t rows;
    double scale; /* a power of two, by which distances are multiplied */
    kl_kd_tree *tree;
    int32_t *order; /* [rows]: the order in which to pick queries. It changes with the components. */

    /* For the tiled pass. */
    kl_constraints constraints;
    const int32_t *scattered;
    kl_column_span *spans; /* [component]: where its rows lie in `order` */
} kl_index;

/* Under `auto`, keeps a job on the CPU if its rows have very few columns. Their neighbours are then too close
 * for a GPU's filter to tell apart. */
void kl_prefer_tree(kl_job *job, const kl_value *array);

/* Checks the rows, and picks the device. `queried` may be NULL, and else is as wide. Under KL_COSINE the rows
 * are scaled to length 1. Close the index whatever this returns. */
kl_status kl_index_open(kl_index *index, kl_job *job, kl_value *value, kl_value *queried, kl_metric metric);

void kl_index_close(kl_index *index);

/* The constraints hold for later searches, and their arrays must not change until the next such call. */
void kl_constrain(kl_index *index, kl_constraints constraints);

/* Returns [rows][top] matches for every queried row, from kl_new_matches. There must be no constraints. */
kl_value *kl_find_nearest(kl_index *index, int64_t top);

/* Improves on one match each, in `best`, for `count` of the indexed rows, which are in the index's order. */
void kl_improve_matches(kl_index *index, const int32_t *picks, int64_t count, kl_value *best);
