/* Each two clusters that touch are tested for a valley on the line through their centroids (valley.h).
 *
 * Two cells of one even cloud have a waist where they meet, which would pass for a valley. So relative
 * neighbours, whose common face is wide, must show the valley in the prism over that face too.
 *
 * In many columns, k-means finds a line on which its own rows happen to thin out. So unless they were a small
 * part of the fitted rows, each half of the sample is judged by centroids that are refitted on the other. */
#include "engine/cluster/separation.h"

#include <stdlib.h>

#include "engine/cluster/valley.h"
#include "engine/core/compare.h"
#include "engine/neighbors/union_find.h"

enum { FEW_COLUMNS = 3, SMALL_PART = 8, REFITTING_ITERATIONS = 4 };

/* The depth, in standard errors, that parts two clusters if all the others are parted as well. */
static const double DEPTH = 2.5;

typedef struct {
    double depth; /* first, for kl_rising_reals */
    int32_t a, b;
} border;

typedef struct {
    kl_job *job;
    kl_arena arena;
    const double *rows;
    int64_t count, columns;
    int32_t k;
    double *centroids[2]; /* [column][k]: those that judge the even rows, and the odd */
    double *between[2];   /* [k][k]: their squared distances */
    double *distances;    /* [row][k], squared */
    int32_t *labels, *sizes;
    int32_t *by_label, *starts; /* the rows in the order of their labels, and [k + 1] */
} judgement;

static void measure(const judgement *own, const double *point, int64_t stride, const double *centroids,
                    double *restrict squares)
{
    memset(squares, 0, (size_t)own->k * sizeof *squares);
    for (int64_t j = 0; j < own->columns; j++, centroids += own->k)
        for (int32_t c = 0; c < own->k; c++)
            squares[c] += (point[j * stride] - centroids[c]) * (point[j * stride] - centroids[c]);
}

/* Returns the nearest centroid but `except`. */
static int32_t nearest(const double *squares, int32_t k, int32_t except)
{
    int32_t best = except == 0;
    for (int32_t c = best + 1; c < k; c++)
        if (c != except && squares[c] < squares[best]) best = c;
    return best;
}

/* Labels each row by the centroids that judge it, or with `swapped` by the others. */
static void label_rows(judgement *own, bool swapped)
{
#pragma omp parallel for num_threads(own->job->threads) if (own->count * own->columns * own->k > 1 << 18)
    for (int64_t row = 0; row < own->count; row++) {
        measure(own, own->rows + row * own->columns, 1, own->centroids[row % 2 != swapped],
                own->distances + row * own->k);
        own->labels[row] = nearest(own->distances + row * own->k, own->k, -1);
    }
    memset(own->sizes, 0, 2 * (size_t)own->k * sizeof *own->sizes);
    for (int64_t row = 0; row < own->count; row++) own->sizes[row % 2 * own->k + own->labels[row]]++;
}

/* Takes the centroids that have at least `least` rows by the last labelling. */
static void take_centroids(judgement *own, const double *centroids, int32_t least)
{
    const int32_t all = own->k;
    own->k = 0;
    for (int32_t c = 0; c < all; c++) own->k += own->sizes[c] + own->sizes[all + c] >= least;
    for (int32_t c = 0, kept = 0; c < all; c++) {
        if (own->sizes[c] + own->sizes[all + c] < least) continue;
        for (int64_t j = 0; j < own->columns; j++)
            own->centroids[0][j * own->k + kept] = own->centroids[1][j * own->k + kept] =
                centroids[c * own->columns + j];
        kept++;
    }
}

/* One iteration of Lloyd's algorithm, for each half's centroids on the other half's rows. */
static void refit(judgement *own, double *shifts)
{
    const int64_t columns = own->columns, k = own->k;
    label_rows(own, true);
    memset(shifts, 0, (size_t)(2 * k * columns) * sizeof *shifts);
    for (int64_t row = 0; row < own->count; row++) {
        const double *centroid = own->centroids[1 - row % 2] + own->labels[row];
        double *shift = shifts + (row % 2 * k + own->labels[row]) * columns;
        for (int64_t j = 0; j < columns; j++) shift[j] += own->rows[row * columns + j] - centroid[j * k];
    }
    for (int64_t c = 0; c < 2 * k; c++)
        for (int64_t j = 0; own->sizes[c] && j < columns; j++)
            own->centroids[1 - c / k][j * k + c % k] += shifts[c * columns + j] / own->sizes[c];
}

static void sort_by_label(judgement *own)
{
    for (int32_t c = 0; c < own->k; c++)
        own->starts[c] = (c ? own->starts[c - 1] : 0) + own->sizes[c] + own->sizes[own->k + c];
    own->starts[own->k] = (int32_t)own->count;
    for (int32_t row = 0; row < own->count; row++) own->by_label[--own->starts[own->labels[row]]] = row;
}

/* Whether no third centroid is nearer to both than they are to each other. */
static bool are_relative_neighbours(const judgement *own, int32_t a, int32_t b)
{
    const double *from_a = own->between[0] + (int64_t)a * own->k,
                 *from_b = own->between[0] + (int64_t)b * own->k;
    for (int32_t c = 0; c < own->k; c++)
        if (from_a[c] < from_a[b] && from_b[c] < from_a[b]) return false;
    return true;
}

/* Whether a row, moved along the line until it is halfway, has no centroid nearer than these two. */
static bool is_over_face(const judgement *own, int32_t row, border of, double place)
{
    const double *squares = own->distances + (int64_t)row * own->k,
                 *from_a = own->between[row % 2] + (int64_t)of.a * own->k,
                 *from_b = own->between[row % 2] + (int64_t)of.b * own->k;
    for (int32_t c = 0; c < own->k; c++)
        if (c != of.a && c != of.b &&
            squares[c] - squares[of.a] + place * (from_a[of.b] + from_a[c] - from_b[c]) < 0)
            return false;
    return true;
}

static double depth_of(const judgement *own, border of)
{
    kl_line_counts all = {0}, prism = {0};
    const bool has_prism = are_relative_neighbours(own, of.a, of.b);
    for (int side = 0; side < 2; side++) {
        const int32_t *starts = own->starts + (side ? of.b : of.a);
        for (const int32_t *row = own->by_label + starts[0]; row < own->by_label + starts[1]; row++) {
            const double *squares = own->distances + (int64_t)*row * own->k;
            const double apart = own->between[*row % 2][of.a * own->k + of.b],
                         place = (squares[of.a] - squares[of.b]) / (2 * apart),
                         away = sqrt(fmax(0, squares[of.a] / apart - (place + 0.5) * (place + 0.5)));
            kl_count_on_line(&all, place, away);
            if (has_prism && is_over_face(own, *row, of, place)) kl_count_on_line(&prism, place, away);
        }
    }
    return has_prism ? fmin(kl_valley_depth(&all), kl_valley_depth(&prism)) : kl_valley_depth(&all);
}

/* Two clusters touch if they are some row's nearest two, or relative neighbours. Returns how many pairs do.
 */
static int64_t list_borders(judgement *own, border **list)
{
    const int32_t k = own->k;
    bool *touch = kl_arena_alloc(&own->arena, (int64_t)k * k, sizeof *touch);
    *list = kl_arena_alloc(&own->arena, (int64_t)k * k / 2, sizeof **list);
    if (!*list) return 0;
    for (int half = 0; half < 2; half++)
        for (int64_t c = 0; c < k; c++)
            measure(own, own->centroids[half] + c, k, own->centroids[half], own->between[half] + c * k);
    for (int64_t row = 0; row < own->count; row++)
        touch[own->labels[row] * k + nearest(own->distances + row * k, k, own->labels[row])] = true;
    int64_t count = 0;
    for (int32_t a = 0; a < k; a++)
        for (int32_t b = 0; b < a; b++)
            if (touch[a * k + b] || touch[b * k + a] || are_relative_neighbours(own, a, b))
                (*list)[count++] = (border){0, a, b};
    return count;
}

/* Joins clusters across the shallowest borders first, until one is deep enough. The fewer groups are left of
 * many clusters, the deeper it must be, since one of many borders may be deep by chance (as in Benjamini and
 * Hochberg's step-up rule). */
static int32_t join_shallow(judgement *own)
{
    border *borders;
    const int64_t count = list_borders(own, &borders);
    int32_t *sets = kl_singletons(&own->arena, own->k), groups = own->k;
    if (!sets) return groups;
#pragma omp parallel for num_threads(own->job->threads) schedule(dynamic) if (count > 16)
    for (int64_t i = 0; i < count; i++) borders[i].depth = depth_of(own, borders[i]);
    qsort(borders, (size_t)count, sizeof *borders, kl_rising_reals);
    for (int64_t i = 0; i < count; i++) {
        const int32_t a = kl_root(sets, borders[i].a), b = kl_root(sets, borders[i].b);
        if (a == b) continue;
        if (borders[i].depth >= sqrt(DEPTH * DEPTH + 2 * kl_log((double)(own->k - 1) / (groups - 1)))) break;
        kl_unite(sets, a, b);
        groups--;
    }
    return groups;
}

kl_separation kl_separate_groups(kl_job *job, kl_dithered sample, const double *centroids, int32_t k,
                                 int64_t fitted_rows)
{
    kl_separation found = {1, 0};
    if (job->status != KL_OK) return found;
    judgement own = {job,   {.job = job}, sample.rows->data, kl_rows(sample.rows), kl_columns(sample.rows),
                     .k = k};
    for (int half = 0; half < 2; half++) {
        own.centroids[half] = kl_arena_alloc(&own.arena, k * own.columns, sizeof(double));
        own.between[half] = kl_arena_alloc(&own.arena, (int64_t)k * k, sizeof(double));
    }
    own.distances = kl_arena_alloc(&own.arena, own.count * k, sizeof *own.distances);
    own.labels = kl_arena_alloc(&own.arena, own.count, sizeof *own.labels);
    own.by_label = kl_arena_alloc(&own.arena, own.count, sizeof *own.by_label);
    own.sizes = kl_arena_alloc(&own.arena, k, 2 * sizeof *own.sizes);
    own.starts = kl_arena_alloc(&own.arena, k + 1, sizeof *own.starts);
    const bool refits = own.columns > FEW_COLUMNS && fitted_rows < SMALL_PART * sample.drawn;
    double *shifts = kl_arena_alloc(&own.arena, refits ? k * own.columns : 0, 2 * sizeof *shifts);
    if (shifts) {
        take_centroids(&own, centroids, 0);
        label_rows(&own, false);
        take_centroids(&own, centroids, KL_ROWS_TO_JUDGE);
        found.judged = own.k;
    }
    if (found.judged > 1) {
        for (int i = 0; refits && i < REFITTING_ITERATIONS; i++) refit(&own, shifts);
        if (refits || own.k < k) label_rows(&own, false);
        sort_by_label(&own);
        found.groups = join_shallow(&own);
    }
    kl_arena_free(&own.arena);
    return found;
}
