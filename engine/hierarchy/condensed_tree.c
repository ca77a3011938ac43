#include "engine/hierarchy/condensed_tree.h"

#include "engine/neighbors/union_find.h"

static int32_t size_of(const kl_merge *merges, int64_t rows, int32_t node)
{
    return node < rows ? 1 : merges[node - rows].size;
}

kl_merge *kl_dendrogram_of(kl_arena *arena, const kl_spanning_tree *tree)
{
    kl_arena own = {.job = arena->job};
    kl_merge *merges = kl_arena_alloc(arena, tree->rows, sizeof *merges);
    int32_t *sets = kl_singletons(&own, tree->rows), *nodes = kl_arena_alloc(&own, tree->rows, sizeof *nodes);
    for (int32_t row = 0; nodes && row < tree->rows; row++) nodes[row] = row;
    for (int64_t i = 0; nodes && i < tree->rows - 1; i++) {
        const int32_t a = kl_root(sets, tree->edges[i].low), b = kl_root(sets, tree->edges[i].high);
        merges[i] = (kl_merge){{nodes[a], nodes[b]}, -sets[a] - sets[b]};
        nodes[kl_unite(sets, a, b)] = (int32_t)(tree->rows + i);
    }
    kl_arena_free(&own);
    return merges;
}

/* Undoes a merge that is still in its branch. */
static void split(kl_condensed_tree *tree, int32_t parent, kl_merge merge, const int32_t sizes[2],
                  int64_t min_size, double lambda)
{
    kl_branch *branch = &tree->branches[parent];
    const bool forks = sizes[0] >= min_size && sizes[1] >= min_size;
    branch->death = lambda;
    for (int side = 0; side < 2; side++) {
        const bool is_shed = sizes[side] < min_size;
        if ((forks || is_shed) && lambda > branch->birth)
            branch->stability += (lambda - branch->birth) * sizes[side];
        tree->lambdas[merge.sides[side]] = is_shed ? lambda : KL_NAN;
        tree->last_branch[merge.sides[side]] = forks ? tree->count : parent;
        if (forks) tree->branches[tree->count++] = (kl_branch){parent, sizes[side], lambda, lambda, 0, -1};
    }
}

/* A branch is chosen unless its descendants have more stability, or an ancestor is chosen. */
static void choose_clusters(kl_condensed_tree *tree, double *below)
{
    kl_branch *branches = tree->branches;
    for (int32_t i = tree->count - 1; i > 0; i--) {
        if (below[i] <= branches[i].stability) branches[i].cluster = i;
        below[branches[i].parent] += fmax(below[i], branches[i].stability);
    }
    for (int32_t i = 1; i < tree->count; i++)
        if (branches[branches[i].parent].cluster >= 0)
            branches[i].cluster = branches[branches[i].parent].cluster;
}

kl_condensed_tree kl_condense(kl_arena *arena, const kl_spanning_tree *tree, const kl_merge *merges,
                              int64_t min_size, bool is_halved)
{
    const int64_t rows = tree->rows, root = 2 * rows - 2, most = 2 * (rows / min_size) + 1;
    kl_condensed_tree made = {kl_arena_alloc(arena, most, sizeof(kl_branch)), 1,
                              kl_arena_alloc(arena, root + 1, sizeof(int32_t)),
                              kl_arena_alloc(arena, root + 1, sizeof(double))};
    double *below = kl_arena_alloc(arena, most, sizeof *below);
    if (!below) return (kl_condensed_tree){0};
    made.branches[0] = (kl_branch){-1, (int32_t)rows, .cluster = -1};
    made.lambdas[root] = KL_NAN;
    for (int64_t node = root; node >= rows; node--) {
        const kl_merge merge = merges[node - rows];
        const double weight = tree->edges[node - rows].weight;
        const int32_t sizes[] = {size_of(merges, rows, merge.sides[0]),
                                 size_of(merges, rows, merge.sides[1])};
        if (isnan(made.lambdas[node])) {
            split(&made, made.last_branch[node], merge, sizes, min_size,
                  1 / (is_halved ? weight / 2 : sqrt(weight)));
            continue;
        }
        for (int side = 0; side < 2; side++) {
            made.last_branch[merge.sides[side]] = made.last_branch[node];
            made.lambdas[merge.sides[side]] = made.lambdas[node];
        }
    }
    choose_clusters(&made, below);
    return made;
}

double kl_membership(const kl_condensed_tree *tree, int64_t row)
{
    const int32_t cluster = kl_cluster_of_row(tree, row);
    if (cluster < 0) return 0;
    const double last = tree->branches[cluster].death;
    return tree->lambdas[row] >= last ? 1 : tree->lambdas[row] / last;
}
