/* Exact minimum spanning trees. Edges are ordered by weight, then by their lesser row, then by their greater,
 * so there is only one such tree. */
#pragma once

#include "engine/neighbors/index.h"

typedef struct {
    double weight; /* squared, and scaled as the index's distances are */
    int32_t low, high;
} kl_tree_edge;

typedef struct {
    int64_t rows;
    kl_tree_edge *edges; /* [rows - 1], in order */
    double *cores;       /* [rows]: each row's squared distance to the last of its `min_samples` */
} kl_spanning_tree;

/* Builds the tree of mutual reachability, in the index's arena. A row counts among its own `min_samples`,
 * which may not exceed the rows, so with 1 the distance is Euclidean. */
kl_spanning_tree kl_span_rows(kl_index *index, int64_t min_samples);
