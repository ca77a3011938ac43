/* Borůvka's algorithm, started from the neighbours. In each round, components take their lightest edges out.
 *
 * Each row has a floor: none of its edges to other components beats it, unless that edge is in its list of
 * neighbours. A component is settled if no row's floor beats the lightest edge that it knows of. Rounds merge
 * only the settled ones while there are enough of those. Otherwise the open rows are searched first. */
#include "engine/neighbors/spanning_tree.h"

#include "engine/data/radix_sort.h"
#include "engine/neighbors/union_find.h"

/* So many neighbours are listed at least, from a tree and from the tiled pass, whose searches cost more. */
enum { LISTED_BY_TREE = 8, LISTED_BY_TILES = 16 };

static const kl_tree_edge NO_EDGE = {KL_INFINITY, INT32_MAX, INT32_MAX};

typedef struct {
    kl_job *job;
    kl_index *index;
    kl_spanning_tree tree;
    int64_t edge_count, top;
    const kl_match *listed; /* [row][top] */
    int32_t *sets, *components;
    kl_tree_edge *known, *floors; /* [row]: its lightest known edge out of its component, and its floor */
    kl_tree_edge *lightest;       /* [component] */
    int32_t *open;                /* [component]: how many of its rows are */
    int32_t *roots;               /* the components */
} forest;

static kl_tree_edge edge_of(int32_t row, double weight, int64_t other)
{
    return (kl_tree_edge){weight, (int32_t)KL_MIN(row, other), (int32_t)KL_MAX(row, other)};
}

static bool is_lighter(kl_tree_edge a, kl_tree_edge b)
{
    return a.weight != b.weight ? a.weight < b.weight : a.low != b.low ? a.low < b.low : a.high < b.high;
}

static int64_t component_count(const forest *own)
{
    return own->tree.rows - own->edge_count;
}

static kl_tree_edge lightest_listed(const forest *own, int32_t row)
{
    const double *cores = own->tree.cores;
    kl_tree_edge found = NO_EDGE;
    for (const kl_match *next = own->listed + row * own->top, *end = next + own->top;
         next < end && -next->score <= found.weight; next++) {
        if (own->components[next->index] == own->components[row]) continue;
        const double core = KL_MAX(cores[row], cores[next->index]);
        const kl_tree_edge edge = edge_of(row, KL_MAX(-next->score, core), next->index);
        if (is_lighter(edge, found)) found = edge;
    }
    return found;
}

static void offer(forest *own, int32_t row)
{
    kl_tree_edge *lightest = &own->lightest[own->components[row]];
    if (is_lighter(own->known[row], *lightest)) *lightest = own->known[row];
}

static bool is_open(const forest *own, int32_t row)
{
    return is_lighter(own->floors[row], own->lightest[own->components[row]]);
}

/* Finds what the components know without a search, and returns how many of them that settles. */
static int64_t take_stock(forest *own)
{
    const int32_t rows = (int32_t)own->tree.rows;
#pragma omp parallel for num_threads(own->job->threads) if (rows > 1 << 12)
    for (int32_t row = 0; row < rows; row++) {
        const kl_tree_edge edge = own->known[row];
        if (edge.low < rows && own->components[edge.low] == own->components[edge.high])
            own->known[row] = lightest_listed(own, row);
    }
    for (int64_t i = 0; i < component_count(own); i++) {
        own->lightest[own->roots[i]] = NO_EDGE;
        own->open[own->roots[i]] = 0;
    }
    for (int32_t row = 0; row < rows; row++) offer(own, row);
    for (int32_t row = 0; row < rows; row++) own->open[own->components[row]] += is_open(own, row);
    int64_t settled = 0;
    for (int64_t i = 0; i < component_count(own); i++) settled += own->open[own->roots[i]] == 0;
    return settled;
}

/* Searches each of some rows for an edge that is no heavier than its component's lightest. */
static void search_rows(forest *own, const int32_t *rows, int64_t count, kl_value *best)
{
    kl_match *matches = best->data;
    for (int64_t i = 0; i < count; i++)
        matches[i] = (kl_match){-own->lightest[own->components[rows[i]]].weight, INT32_MAX};
    kl_improve_matches(own->index, rows, count, best);
    for (int64_t i = 0; own->job->status == KL_OK && i < count; i++) {
        own->floors[rows[i]] = edge_of(rows[i], -matches[i].score, matches[i].index);
        if (matches[i].index == INT32_MAX) continue;
        own->known[rows[i]] = own->floors[rows[i]];
        offer(own, rows[i]);
    }
}

/* Settles every component but the one with most open rows, which can wait for the others to reach it. Rows go
 * in batches that grow eightfold, so that each batch has the bounds that the last one found. */
static void search_open_rows(forest *own)
{
    enum { GROWTH = 8, FIRST_STRIDE = 512 };
    kl_job *job = own->job;
    int32_t waiting = own->roots[0];
    for (int64_t i = 0; i < component_count(own); i++)
        if (own->open[own->roots[i]] > own->open[waiting]) waiting = own->roots[i];
    kl_constrain(own->index, (kl_constraints){own->tree.cores, own->components});
    int32_t *rows = kl_allocate(job, own->tree.rows, sizeof *rows),
            *batch = kl_allocate(job, own->tree.rows, sizeof *batch);
    kl_value *best = kl_new_matches(job, own->tree.rows, 1);
    int64_t left = 0;
    for (int64_t i = 0; best && i < own->tree.rows; i++) {
        const int32_t row = own->index->order[i];
        if (own->components[row] != waiting && is_open(own, row)) rows[left++] = row;
    }
    for (int64_t stride = FIRST_STRIDE; stride > 0 && job->status == KL_OK; stride /= GROWTH) {
        int64_t count = 0, kept = 0;
        for (int64_t i = 0; i < left; i++) {
            if (!is_open(own, rows[i])) continue;
            if (i % stride == 0) batch[count++] = rows[i];
            else rows[kept++] = rows[i];
        }
        left = kept;
        const kl_stage outer = kl_begin_stage(job, 1 / (double)stride);
        search_rows(own, batch, count, best);
        kl_end_stage(job, outer);
    }
    for (int64_t i = 0; i < component_count(own); i++)
        if (own->roots[i] != waiting) own->open[own->roots[i]] = 0;
    kl_release(best);
    kl_free(batch);
    kl_free(rows);
}

static void merge_settled(forest *own)
{
    const int64_t count = component_count(own);
    for (int64_t i = 0; i < count; i++) {
        if (own->open[own->roots[i]]) continue;
        const kl_tree_edge edge = own->lightest[own->roots[i]];
        const int32_t a = kl_root(own->sets, edge.low), b = kl_root(own->sets, edge.high);
        if (a == b) continue;
        kl_unite(own->sets, a, b);
        own->tree.edges[own->edge_count++] = edge;
    }
    for (int64_t i = 0, kept = 0; i < count; i++) {
        const int32_t old = own->roots[i];
        own->components[old] = kl_root(own->sets, old);
        if (own->components[old] == old) own->roots[kept++] = old;
    }
#pragma omp parallel for num_threads(own->job->threads) if (own->tree.rows > 1 << 14)
    for (int64_t row = 0; row < own->tree.rows; row++) {
        const int32_t root = own->components[own->components[row]];
        if (root != own->components[row]) own->components[row] = root;
    }
}

static void plant(forest *own, kl_arena *arena, int64_t min_samples)
{
    const int64_t rows = own->tree.rows;
    own->sets = kl_singletons(arena, rows);
    own->components = kl_arena_alloc(arena, rows, sizeof *own->components);
    own->known = kl_arena_alloc(arena, rows, sizeof *own->known);
    own->floors = kl_arena_alloc(arena, rows, sizeof *own->floors);
    own->lightest = kl_arena_alloc(arena, rows, sizeof *own->lightest);
    own->open = kl_arena_alloc(arena, rows, sizeof *own->open);
    own->roots = kl_arena_alloc(arena, rows, sizeof *own->roots);
    for (int32_t row = 0; own->roots && row < rows; row++) {
        const kl_match *listed = own->listed + row * own->top, last = listed[own->top - 1];
        own->tree.cores[row] = min_samples > 1 ? -listed[min_samples - 2].score : 0;
        own->floors[row] = edge_of(row, -last.score, last.index);
        own->components[row] = own->roots[row] = row; /* `known` is a loop at row 0, so it will be found */
    }
}

/* Sorts by rows, and then stably by weight. */
static void sort_edges(kl_job *job, kl_tree_edge *edges, int64_t count)
{
    kl_arena arena = {.job = job};
    kl_keyed_rows list = {kl_arena_alloc(&arena, count, sizeof(kl_keyed_row)),
                          kl_arena_alloc(&arena, count, sizeof(kl_keyed_row)), count};
    for (int64_t i = 0; list.spare && i < count; i++)
        list.rows[i] = (kl_keyed_row){(uint64_t)edges[i].low << 32 | (uint64_t)edges[i].high,
                                      (int64_t)kl_bits_of(fabs(edges[i].weight))};
    if (job->status == KL_OK) kl_radix_sort(job, &list);
    for (int64_t i = 0; job->status == KL_OK && i < count; i++)
        list.rows[i] = (kl_keyed_row){(uint64_t)list.rows[i].row, (int64_t)list.rows[i].key};
    if (job->status == KL_OK) kl_radix_sort(job, &list);
    for (int64_t i = 0; job->status == KL_OK && i < count; i++)
        edges[i] = (kl_tree_edge){kl_from_bits(list.rows[i].key), (int32_t)(list.rows[i].row >> 32),
                                  (int32_t)list.rows[i].row};
    kl_arena_free(&arena);
}

kl_spanning_tree kl_span_rows(kl_index *index, int64_t min_samples)
{
    kl_job *job = index->job;
    const int64_t rows = index->rows;
    forest own = {
        job, index,
        .tree = {rows, kl_arena_alloc(&index->arena, rows, sizeof(kl_tree_edge)),
                 kl_arena_alloc(&index->arena, rows, sizeof(double))},
        .top = KL_MIN(rows - 1, KL_MAX(min_samples - 1, index->tree ? LISTED_BY_TREE : LISTED_BY_TILES))};
    if (job->status != KL_OK || rows < 2) return own.tree;
    kl_constrain(index, (kl_constraints){0});
    kl_stage outer = kl_begin_stage(job, 0.4);
    kl_value *listed = kl_find_nearest(index, own.top);
    kl_end_stage(job, outer);
    kl_arena arena = {.job = job};
    own.listed = listed ? listed->data : NULL;
    plant(&own, &arena, min_samples);
    while (kl_check(job) == KL_OK && component_count(&own) > 1) {
        const bool searches = 4 * take_stock(&own) < component_count(&own);
        outer = kl_begin_stage(job, searches ? 0.4 : 0);
        if (searches) search_open_rows(&own);
        kl_end_stage(job, outer);
        if (job->status == KL_OK) merge_settled(&own);
    }
    kl_constrain(index, (kl_constraints){0});
    kl_arena_free(&arena);
    kl_release(listed);
    kl_begin_step(job, 1);
    sort_edges(job, own.tree.edges, rows - 1);
    return own.tree;
}
