#include "engine/hierarchy/genie.h"

#include "engine/cluster/kmeans_report.h"
#include "engine/core/operand.h"
#include "engine/hierarchy/partition.h"
#include "engine/neighbors/union_find.h"

typedef struct {
    int64_t clusters, rows;
} tally;

/* The clusters' sizes, as a Fenwick tree by size. */
typedef struct {
    tally *partial, all; /* [rows + 1] */
    int64_t rows;
    int64_t differences; /* summed over all pairs of sizes */
    int32_t smallest;
} size_spread;

static tally up_to(const size_spread *sizes, int64_t size)
{
    tally found = {0};
    for (; size > 0; size &= size - 1)
        found =
            (tally){found.clusters + sizes->partial[size].clusters, found.rows + sizes->partial[size].rows};
    return found;
}

/* Adds so many clusters of one size, or takes them away. */
static void count_size(size_spread *sizes, int64_t size, int64_t count)
{
    const tally below = up_to(sizes, size),
                above = {sizes->all.clusters - below.clusters, sizes->all.rows - below.rows};
    sizes->differences += count * (size * (below.clusters - above.clusters) - below.rows + above.rows);
    sizes->all = (tally){sizes->all.clusters + count, sizes->all.rows + count * size};
    for (int64_t at = size; at <= sizes->rows; at += at & -at)
        sizes->partial[at] =
            (tally){sizes->partial[at].clusters + count, sizes->partial[at].rows + count * size};
}

static double gini_index(const size_spread *sizes)
{
    return (double)sizes->differences / ((double)(sizes->all.clusters - 1) * (double)sizes->rows);
}

static void merge(size_spread *sizes, int32_t *sets, kl_tree_edge edge)
{
    const int32_t a = kl_root(sets, edge.low), b = kl_root(sets, edge.high);
    count_size(sizes, -sets[a], -1);
    count_size(sizes, -sets[b], -1);
    count_size(sizes, -sets[kl_unite(sets, a, b)], 1);
    while (up_to(sizes, sizes->smallest).clusters == 0) sizes->smallest++;
}

/* The unused edges are a list, in which `next[i + 1]` follows edge i, and `next[0]` is the first. The search
 * for an edge of a smallest cluster goes on from where it was, until the smallest size changes. */
static int32_t *merge_down_to(kl_arena *arena, const kl_spanning_tree *tree, int64_t k, double gini)
{
    size_spread sizes = {kl_arena_alloc(arena, tree->rows + 1, sizeof(tally)), .rows = tree->rows,
                         .smallest = 1};
    int32_t *sets = kl_singletons(arena, tree->rows), *next = kl_arena_alloc(arena, tree->rows, sizeof *next),
            searched = 0;
    if (!next) return NULL;
    for (int32_t i = 0; i < tree->rows; i++) next[i] = i;
    count_size(&sizes, 1, tree->rows);
    while (sizes.all.clusters > k && (sizes.all.clusters % 65536 || kl_check(arena->job) == KL_OK)) {
        const int32_t smallest = sizes.smallest;
        const bool is_uneven = gini_index(&sizes) > gini;
        while (is_uneven && -sets[kl_root(sets, tree->edges[next[searched]].low)] != smallest &&
               -sets[kl_root(sets, tree->edges[next[searched]].high)] != smallest)
            searched = next[searched] + 1;
        const int32_t link = is_uneven ? searched : 0, edge = next[link];
        next[link] = next[edge + 1];
        merge(&sizes, sets, tree->edges[edge]);
        if (sizes.smallest != smallest || searched == edge + 1) searched = 0;
    }
    return sets;
}

kl_status kl_hierarchy(kl_job *job, kl_value *value, int64_t k, double gini, kl_value **out)
{
    kl_value *rows = kl_as_numbers(job, value);
    kl_index index;
    if (kl_index_open(&index, job, rows, NULL, KL_EUCLIDEAN) == KL_OK && k > index.rows)
        kl_fail(job, KL_INVALID, "k=%ld needs as many rows, and there are only %ld. Lower k", k, index.rows);
    kl_forecast_stage(job, "the spanning tree", "Fewer columns are quicker: see pca");
    const kl_spanning_tree tree = kl_span_rows(&index, 1);
    int32_t *sets = merge_down_to(&index.arena, &tree, k, gini);
    kl_value *labels = kl_vector(job, KL_INT32, index.rows), *result = kl_result(job, KL_HIERARCHY_RESULT);
    for (int32_t row = 0; result && row < index.rows; row++)
        ((int32_t *)labels->data)[row] = kl_root(sets, row);
    kl_number_by_first_rows(&index.arena, labels, index.rows);
    kl_add_partition(job, result, labels, rows);
    if (job->status == KL_OK && k > 1 && tree.edges[index.rows - k].weight == 0)
        kl_note(job, "there are fewer than %ld distinct rows, so equal rows are in different clusters", k);
    if (job->status == KL_OK) kl_note_column_scales(&index.points);
    kl_release(labels);
    kl_index_close(&index);
    return kl_deliver(job, result, out);
}
