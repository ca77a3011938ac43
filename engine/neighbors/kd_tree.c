/* The tree is complete and implicit: node i has children 2i and 2i + 1, and splits its rows at the median of
 * their widest column, ties by index. Rows are padded with zeros to a power of two, so that their squared
 * distances are summed in the order of kernels/similarity/distance.h. A box's distance is summed the same
 * way, and rounding is monotone, so it bounds its rows' distances exactly. */
#include "engine/neighbors/kd_tree.h"

#include "engine/core/parallel.h"

enum { LEAF_ROWS = 16, MAX_DEPTH = 32, MIXED = -1 };

/* What holds for all the rows of a node, or for one row. */
typedef struct {
    double core;       /* the least */
    int32_t row;       /* the least */
    int32_t component; /* or MIXED */
} summary;

struct kl_kd_tree {
    kl_job *job;
    double scale;
    int64_t count, width, leaves;
    int32_t *order;
    double *points; /* [count][width], in order */
    double *boxes;  /* [node][2][width]: the least of each column, and then the greatest */
    summary *nodes, *rows;
    kl_constraints constraints;
};

typedef struct {
    double key;
    int32_t row;
} keyed_row;

/* Where the rows of one of `parts` equal parts begin. */
static int64_t start_of(const kl_kd_tree *tree, int64_t part, int64_t parts)
{
    return part * tree->count / parts;
}

static bool precedes(keyed_row a, keyed_row b)
{
    return a.key < b.key || (a.key == b.key && a.row < b.row);
}

/* Quickselect: puts the `wanted` least rows first. The partition does not branch on a comparison. */
static void select_least(keyed_row *rows, int64_t count, int64_t wanted)
{
    while (wanted > 0 && wanted < count) {
        const int64_t drawn = (int64_t)kl_below(kl_random(0, (uint64_t)count), (uint64_t)count);
        const keyed_row pivot = rows[drawn];
        rows[drawn] = rows[count - 1];
        int64_t below = 0;
        for (int64_t i = 0; i < count - 1; i++) {
            const keyed_row next = rows[i];
            rows[i] = rows[below];
            rows[below] = next;
            below += precedes(next, pivot);
        }
        rows[count - 1] = rows[below];
        rows[below] = pivot;
        if (wanted <= below) {
            count = below;
        } else {
            rows += below + 1;
            count -= below + 1;
            wanted -= below + 1;
        }
    }
}

static void read_row(const kl_value *array, int64_t row, double scale, double *to)
{
    for (int64_t j = 0, columns = kl_columns(array); j < columns; j++)
        to[j] = kl_real_at(array, row * columns + j) * scale;
}

/* Finds a node's box, and returns its widest column. `points` are by row. */
static int64_t measure_box(const kl_kd_tree *tree, const double *points, const keyed_row *rows, int64_t count,
                           double *box)
{
    int64_t widest = 0;
    double *low = box, *high = box + tree->width;
    for (int64_t i = 0; i < count; i++) {
        const double *point = points + rows[i].row * tree->width;
        for (int64_t j = 0; j < tree->width; j++) {
            low[j] = i ? KL_MIN(low[j], point[j]) : point[j];
            high[j] = i ? KL_MAX(high[j], point[j]) : point[j];
        }
    }
    for (int64_t j = 1; j < tree->width; j++)
        if (high[j] - low[j] > high[widest] - low[widest]) widest = j;
    return widest;
}

static void split_level(const kl_kd_tree *tree, const double *points, keyed_row *all, int64_t parts)
{
#pragma omp parallel for num_threads(tree->job->threads) if (tree->count > 1 << 12)
    for (int64_t part = 0; part < parts; part++) {
        const int64_t first = start_of(tree, part, parts), count = start_of(tree, part + 1, parts) - first;
        keyed_row *rows = all + first;
        const int64_t widest =
            measure_box(tree, points, rows, count, tree->boxes + (parts + part) * 2 * tree->width);
        if (parts == tree->leaves) continue;
        for (int64_t i = 0; i < count; i++) rows[i].key = points[rows[i].row * tree->width + widest];
        select_least(rows, count, start_of(tree, 2 * part + 1, 2 * parts) - first);
    }
}

kl_kd_tree *kl_kd_tree_of(kl_arena *arena, const kl_value *array, double scale, int32_t *order)
{
    kl_job *job = arena->job;
    kl_kd_tree *tree = kl_arena_alloc(arena, 1, sizeof *tree);
    if (!tree) return NULL;
    *tree = (kl_kd_tree){job, scale, kl_rows(array), .width = 2, .leaves = 1, .order = order};
    while (tree->width < kl_columns(array)) tree->width *= 2;
    while (tree->leaves * LEAF_ROWS < tree->count) tree->leaves *= 2;
    const int64_t count = tree->count, row_bytes = tree->width * 8;
    tree->points = kl_arena_alloc(arena, count, row_bytes);
    tree->boxes = kl_arena_alloc(arena, 2 * tree->leaves, 2 * row_bytes);
    tree->nodes = kl_arena_alloc(arena, 2 * tree->leaves, sizeof *tree->nodes);
    tree->rows = kl_arena_alloc(arena, count, sizeof *tree->rows);
    keyed_row *rows = kl_allocate(job, count, sizeof *rows);
    for (int64_t row = 0; rows && row < count; row++) {
        rows[row].row = (int32_t)row;
        read_row(array, row, scale, tree->points + row * tree->width);
    }
    for (int64_t parts = 1; parts <= tree->leaves && kl_check(job) == KL_OK; parts *= 2)
        split_level(tree, tree->points, rows, parts);
    for (int64_t i = 0; job->status == KL_OK && i < count; i++) {
        order[i] = rows[i].row;
        read_row(array, order[i], scale, tree->points + i * tree->width);
    }
    kl_free(rows);
    if (job->status != KL_OK) return NULL;
    kl_constrain_kd_tree(tree, (kl_constraints){0});
    return tree;
}

static summary joined(summary a, summary b)
{
    return (summary){KL_MIN(a.core, b.core), KL_MIN(a.row, b.row),
                     a.component == b.component ? a.component : MIXED};
}

void kl_constrain_kd_tree(kl_kd_tree *tree, kl_constraints constraints)
{
    tree->constraints = constraints;
#pragma omp parallel for num_threads(tree->job->threads) if (tree->count > 1 << 14)
    for (int64_t leaf = 0; leaf < tree->leaves; leaf++) {
        summary *node = &tree->nodes[tree->leaves + leaf];
        for (int64_t first = start_of(tree, leaf, tree->leaves), i = first;
             i < start_of(tree, leaf + 1, tree->leaves); i++) {
            const int32_t row = tree->order[i];
            tree->rows[i] = (summary){constraints.cores ? constraints.cores[row] : 0, row,
                                      constraints.components ? constraints.components[row] : row};
            *node = i == first ? tree->rows[i] : joined(*node, tree->rows[i]);
        }
    }
    for (int64_t node = tree->leaves - 1; node > 0; node--)
        tree->nodes[node] = joined(tree->nodes[2 * node], tree->nodes[2 * node + 1]);
}

typedef struct {
    double point[KL_PARTIALS], core;
    int32_t component; /* whose rows it may not match; a number that no node has, if there is none */
    kl_match *best;
    int64_t top;
} query;

/* The best match that a box with this summary could hold. For a row, both corners are its point. */
KL_INLINE kl_match best_case(int width, const query *asked, const double *low, const double *high,
                             summary within)
{
    double squares[KL_PARTIALS];
#pragma omp simd
    for (int j = 0; j < width; j++) {
        const double nearest = low == high ? low[j] : KL_MIN(KL_MAX(asked->point[j], low[j]), high[j]);
        squares[j] = (asked->point[j] - nearest) * (asked->point[j] - nearest);
    }
#pragma GCC unroll 4
    for (int half = width / 2; half > 0; half /= 2)
#pragma omp simd
        for (int j = 0; j < half; j++) squares[j] += squares[j + half];
    const double core = KL_MAX(asked->core, within.core);
    return (kl_match){-KL_MAX(squares[0], core), within.row};
}

KL_INLINE void scan_leaf(int width, const kl_kd_tree *tree, int64_t leaf, const query *asked)
{
    for (int64_t i = start_of(tree, leaf, tree->leaves), end = start_of(tree, leaf + 1, tree->leaves);
         i < end; i++) {
        const double *point = tree->points + i * width;
        const kl_match match = best_case(width, asked, point, point, tree->rows[i]);
        if (kl_beats(match, asked->best[asked->top - 1]) && tree->rows[i].component != asked->component)
            kl_insert_match(asked->best, asked->top, match);
    }
}

/* Goes depth first, into the more promising child before the other. */
KL_INLINE void search(int width, const kl_kd_tree *tree, const query *asked)
{
    struct {
        int64_t node;
        kl_match promise;
    } stack[MAX_DEPTH + 1];
    stack[0].node = 1;
    stack[0].promise = (kl_match){0, 0};
    for (int depth = 1; depth-- > 0;) {
        const int64_t node = stack[depth].node;
        if (!kl_beats(stack[depth].promise, asked->best[asked->top - 1]) ||
            tree->nodes[node].component == asked->component)
            continue;
        if (node >= tree->leaves) {
            scan_leaf(width, tree, node - tree->leaves, asked);
            continue;
        }
        kl_match promises[2];
        for (int side = 0; side < 2; side++) {
            const double *box = tree->boxes + (2 * node + side) * 2 * width;
            promises[side] = best_case(width, asked, box, box + width, tree->nodes[2 * node + side]);
        }
        const int later = kl_beats(promises[0], promises[1]);
        for (int turn = 0; turn < 2; turn++) {
            stack[depth].node = 2 * node + (later ^ turn);
            stack[depth++].promise = promises[later ^ turn];
        }
    }
}

typedef struct {
    const kl_kd_tree *tree;
    const kl_queries *queries;
} batch;

/* The tree's own rows are taken in its order, so that one query finds the last one's nodes in the cache. */
static void search_rows(void *state, int64_t first, int64_t end)
{
    const kl_kd_tree *tree = ((const batch *)state)->tree;
    const kl_queries *queries = ((const batch *)state)->queries;
    const kl_constraints *limits = &tree->constraints;
    for (int64_t i = first; i < end; i++) {
        const int32_t row = queries->picks        ? queries->picks[i]
                            : queries->skips_self ? tree->order[i]
                                                  : (int32_t)i;
        query asked = {.core = limits->cores ? limits->cores[row] : 0,
                       .component = limits->components    ? limits->components[row]
                                    : queries->skips_self ? row
                                                          : MIXED - 1,
                       .best = (kl_match *)queries->best->data + (queries->picks ? i : row) * queries->top,
                       .top = queries->top};
        read_row(queries->array, row, tree->scale, asked.point);
        if (!queries->has_bounds) memset(asked.best, 0xff, (size_t)asked.top * sizeof *asked.best);
        switch (tree->width) {
        case 2: search(2, tree, &asked); break;
        case 4: search(4, tree, &asked); break;
        case 8: search(8, tree, &asked); break;
        default: search(KL_PARTIALS, tree, &asked); break;
        }
    }
}

void kl_search_kd_tree(const kl_kd_tree *tree, const kl_queries *queries)
{
    const double start = kl_now_ms();
    kl_in_parallel(tree->job, queries->count, 8 * tree->width * tree->width * (queries->top + 8), search_rows,
                   &(batch){tree, queries});
    kl_timeline_record(&tree->job->timeline, (kl_span){KL_KERNEL, "tree", start, .ms = kl_now_ms() - start});
}
