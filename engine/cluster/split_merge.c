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

/* Centres a row, and returns its dot product with `axis`. Four partial accumulators let the additions
 * overlap. */
static double centre_and_project(double *restrict row, const double *restrict centroid,
                                 const double *restrict axis, int64_t length)
{
    typedef double pair __attribute__((vector_size(16), aligned(8), may_alias));
    pair sums[2] = {0};
    int64_t j = 0;
    for (; j + 4 <= length; j += 4)
        for (int64_t i = 0, at = j; i < 2; i++, at += 2)
            sums[i] += (*(pair *)(row + at) -= *(const pair *)(centroid + at)) * *(const pair *)(axis + at);
    for (; j < length; j++) sums[0][0] += (row[j] -= centroid[j]) * axis[j];
    return (sums[0][0] + sums[0][1]) + (sums[1][0] + sums[1][1]);
}

/* One step of the power method on a cluster's rows. Returns their mean distance from the centroid along
 * `axis`. */
static double power_step(const kl_clusterings *all, kl_set set, kl_labels labels, int32_t label,
                         const double *axis, double *restrict row, double *restrict next)
{
    const kl_points *points = all->points;
    const int64_t columns = points->columns;
    double reach = 0;
    memset(next, 0, (size_t)columns * sizeof *next);
    for (int64_t i = 0; i < points->rows; i++) {
        if (kl_label(labels, set.slot, i) != label) continue;
        kl_read_row(points, i, row);
        const double along = centre_and_project(row, kl_centroid(all, set, label), axis, columns);
        for (int64_t j = 0; j < columns; j++) next[j] += along * row[j];
        reach += fabs(along);
    }
    return reach / (double)KL_MAX(1, all->sums.sizes[set.first + label]);
}

void kl_split_cluster(const kl_clusterings *all, kl_set set, kl_labels labels, double *seeds, double *work)
{
    const int64_t columns = all->points->columns;
    const int32_t widest = kl_widest_cluster(all, set);
    double *axis = memset(work, 0, (size_t)columns * sizeof *work), *next = work + columns, reach = 0;
    for (int64_t j = 0; j < columns; j++) next[j] = kl_uniform(kl_random((uint64_t)set.k, (uint64_t)j)) - 0.5;
    for (int step = 0; step < 6 && kl_make_unit(next, columns); step++) {
        memcpy(axis, next, (size_t)columns * sizeof *axis);
        reach = power_step(all, set, labels, widest, axis, next + columns, next);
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
