/* HDBSCAN's condensed tree (Campello, Moulavi and Sander, 2013), by scikit-learn's definitions. As the
 * distance falls, a branch sheds pieces of under `min_size` rows, and ends where it splits in two larger
 * ones. Lambda is 1 over a distance. */
#pragma once

#include "engine/neighbors/spanning_tree.h"

/* The single-linkage dendrogram. Node i is row i, and node rows + i is the merge along edge i. */
typedef struct {
    int32_t sides[2], size;
} kl_merge;

kl_merge *kl_dendrogram_of(kl_arena *arena, const kl_spanning_tree *tree);

typedef struct {
    int32_t parent,
        size; /* the root, branch 0, has parent -1. Two siblings lie together, after their parent. */
    double birth, death; /* lambdas */
    double stability;    /* its rows' summed lambdas, from its birth until they leave it */
    int32_t cluster;     /* the chosen branch that it is, or is part of; or -1 */
} kl_branch;

typedef struct {
    kl_branch *branches;
    int32_t count;
    int32_t *last_branch; /* [node]: the branch that it is in, or left */
    double *lambdas;      /* [node]: at which it left; NaN for a merge that is still in its branch */
} kl_condensed_tree;

/* Condenses the dendrogram, and chooses the clusters by excess of mass. The root is never one. `is_halved`
 * says that a distance is half an edge's weight, as for cosines, and not its root. */
kl_condensed_tree kl_condense(kl_arena *arena, const kl_spanning_tree *tree, const kl_merge *merges,
                              int64_t min_size, bool is_halved);

/* The chosen branch that a row is in, or -1 for noise. */
static inline int32_t kl_cluster_of_row(const kl_condensed_tree *tree, int64_t row)
{
    return tree->branches[tree->last_branch[row]].cluster;
}

/* How firmly a row belongs: its lambda over the last in its cluster, and 0 for noise. */
double kl_membership(const kl_condensed_tree *tree, int64_t row);
