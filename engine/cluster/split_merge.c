/* Every sum here has one order, so that all machines find the same seeds. */
#include "engine/cluster/split_merge.h"

int32_t kl_widest_cluster(const kl_clusterings *all, kl_set set)
{
    const kl_cluster *clusters = kl_cluster_of(&all->stats, set.first);
    int32_t widest = 0;
    for (int32_t c = 0; c < set.k; c++)
        if (clusters[c].size > 0 &&
            !(clusters[c].size * clusters[c].scatter <= clusters[widest].size * clusters[widest].scatter))
            widest = c;
    return widest;
}

/* The rows of one cluster, and the power method's state. */
typedef struct {
    const kl_points *points;
    const double *centroid;
    int64_t count;
    const int64_t *rows;
    double *along; /* [count]: the centred rows' dot products with the axis */
    double *axis, *next;
} splitting;

/* Four partial accumulators let the additions overlap. */
KL_INLINE void project(kl_dtype dtype, const splitting *on, const void *row, double *along)
{
    const double scale = on->points->scale, *centroid = on->centroid, *axis = on->axis;
    double sums[4] = {0};
    int64_t j = 0;
    for (; j + 4 <= on->points->columns; j += 4) {
#pragma omp simd
        for (int i = 0; i < 4; i++)
            sums[i] += (kl_read_real(row, dtype, j + i) * scale - centroid[j + i]) * axis[j + i];
    }
    for (; j < on->points->columns; j++)
        sums[0] += (kl_read_real(row, dtype, j) * scale - centroid[j]) * axis[j];
    *along = (sums[0] + sums[1]) + (sums[2] + sums[3]);
}

KL_INLINE void add_to_next(kl_dtype dtype, const splitting *on, const void *row, double along,
                           kl_part columns)
{
    const double scale = on->points->scale, *restrict centroid = on->centroid;
    double *restrict next = on->next;
    for (int64_t j = columns.first; j < columns.end; j++)
        next[j] += along * (kl_read_real(row, dtype, j) * scale - centroid[j]);
}

/* One step of the power method. Returns the rows' mean distance from the centroid along the axis. A large
 * cluster's work is cut into tasks, for the threads that have finished their own seeds. */
static double power_step(const splitting *on)
{
    enum { TASK_ELEMENTS = 1 << 17, STRIP = 32 };
    const kl_points *points = on->points;
    const int64_t columns = points->columns,
                  tasks = points->array->lazy
                              ? 1
                              : KL_MIN(1 + on->count * columns / TASK_ELEMENTS, points->job->threads),
                  height = kl_divide_up(on->count, tasks),
                  width = kl_round_up(kl_divide_up(columns, tasks), STRIP);
    for (int64_t first = 0; first < on->count; first += height) {
#pragma omp task if (tasks > 1)
        for (int64_t i = first; i < KL_MIN(first + height, on->count); i++) {
            KL_SPECIALISE(points->array->dtype, project, on, kl_row_at(points, on->rows[i]), &on->along[i])
        }
    }
#pragma omp taskwait
    memset(on->next, 0, (size_t)columns * sizeof *on->next);
    for (int64_t first = 0; first < columns; first += width) {
        const kl_part strip = {first, KL_MIN(first + width, columns)};
#pragma omp task if (tasks > 1)
        for (int64_t i = 0; i < on->count; i++) {
            KL_SPECIALISE(points->array->dtype, add_to_next, on, kl_row_at(points, on->rows[i]), on->along[i],
                          strip)
        }
    }
#pragma omp taskwait
    double reach = 0;
    for (int64_t i = 0; i < on->count; i++) reach += fabs(on->along[i]);
    return reach / (double)KL_MAX(1, on->count);
}

int64_t kl_split_work(const kl_clusterings *all, kl_set set)
{
    return 2 * all->points->columns + 2 * all->sums.sizes[set.first + kl_widest_cluster(all, set)];
}

void kl_split_cluster(const kl_clusterings *all, kl_set set, kl_labels labels, double *seeds, void *work)
{
    const int32_t widest = kl_widest_cluster(all, set);
    const int64_t columns = all->points->columns, size = all->sums.sizes[set.first + widest];

    /* `next` comes first, so that it is aligned, and no two tasks' strips share a cache line. */
    double *next = work, *axis = next + columns, *along = axis + columns, reach = 0;
    int64_t *rows = (int64_t *)(along + size);
    splitting on = {all->points, kl_centroid(all, set, widest), 0, rows, along, axis, next};
    for (int64_t row = 0; row < all->points->rows && on.count < size; row++)
        if (kl_label(labels, set.slot, row) == widest) rows[on.count++] = row;
    for (int64_t j = 0; j < columns; j++)
        on.next[j] = kl_uniform(kl_random((uint64_t)set.k, (uint64_t)j)) - 0.5;
    for (int step = 0; step < 6 && kl_make_unit(on.next, columns); step++) {
        memcpy(axis, on.next, (size_t)columns * sizeof *axis);
        reach = power_step(&on);
    }
    memcpy(seeds, kl_centroid(all, set, 0), (size_t)(set.k * columns) * sizeof *seeds);
    for (int64_t j = 0; j < columns; j++) {
        seeds[set.k * columns + j] = seeds[widest * columns + j] + reach * axis[j];
        seeds[widest * columns + j] -= reach * axis[j];
    }
}

typedef struct {
    double cost;
    int32_t kept, dropped;
} merger;

/* Returns the cheaper of `best` and the cheapest merger of cluster `a` with a later one. Ties go to the
 * earlier pair. */
static merger cheapest_with(const kl_clusterings *all, kl_set set, int32_t a, merger best)
{
    enum { CHAINS = 4, TERMS = 16 }; /* so many distances are summed at once, and left off if none can win */
    const int64_t columns = all->points->columns, *sizes = all->sums.sizes + set.first;
    const double *own = kl_centroid(all, set, a);
    for (int32_t first = a + 1; first < set.k; first += CHAINS) {
        const double *others[CHAINS];
        double weights[CHAINS], apart[CHAINS] = {0};
        for (int c = 0; c < CHAINS; c++) {
            const int32_t b = KL_MIN(first + c, set.k - 1);
            others[c] = kl_centroid(all, set, b);
            weights[c] = (double)sizes[a] * (double)sizes[b] / (double)KL_MAX(1, sizes[a] + sizes[b]);
        }
        bool can_win = true;
        for (int64_t j = 0; j < columns && can_win;) {
            for (const int64_t end = KL_MIN(j + TERMS, columns); j < end; j++)
                for (int c = 0; c < CHAINS; c++)
                    apart[c] += (own[j] - others[c][j]) * (own[j] - others[c][j]);
            can_win = false;
            for (int c = 0; c < CHAINS; c++) can_win |= weights[c] * apart[c] < best.cost;
        }
        for (int c = 0; c < CHAINS; c++)
            if (weights[c] * apart[c] < best.cost) best = (merger){weights[c] * apart[c], a, first + c};
    }
    return best;
}

void kl_merge_clusters(const kl_clusterings *all, kl_set set, int threads, double *seeds)
{
    const merger none = {(double)INFINITY, 0, 1};
    merger best = none;
#pragma omp parallel num_threads(threads) if (threads > 1)
    {
        merger own = none;
#pragma omp for schedule(static, 1) nowait
        for (int32_t a = 0; a < set.k; a++)
            if (!kl_cancelled(all->job)) own = cheapest_with(all, set, a, own);
#pragma omp critical(kl_merge)
        if (own.cost < best.cost || (own.cost == best.cost && own.kept < best.kept)) best = own;
    }
    const int64_t columns = all->points->columns, *sizes = all->sums.sizes + set.first;
    const double *dropped = kl_centroid(all, set, best.dropped),
                 share =
                     (double)sizes[best.dropped] / (double)KL_MAX(1, sizes[best.kept] + sizes[best.dropped]);
    for (int32_t c = 0; c + 1 < set.k; c++)
        memcpy(seeds + c * columns, kl_centroid(all, set, c + (c >= best.dropped)),
               (size_t)columns * sizeof *seeds);
    for (int64_t j = 0; j < columns; j++)
        seeds[best.kept * columns + j] += share * (dropped[j] - seeds[best.kept * columns + j]);
}
