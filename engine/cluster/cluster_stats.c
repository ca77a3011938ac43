#include "engine/cluster/cluster_stats.h"

kl_cluster_stats kl_cluster_stats_open(kl_arena *arena, int32_t centroids, int64_t columns)
{
    kl_cluster_stats stats = {.columns = columns};
    stats.means = kl_mirror_alloc(arena, centroids * columns, sizeof(kl_double_double));
    stats.clusters = kl_mirror_alloc(arena, centroids, sizeof(kl_cluster));
    stats.radii = kl_arena_alloc(arena, centroids, sizeof *stats.radii);
    stats.inertias = kl_arena_alloc(arena, centroids, sizeof *stats.inertias);
    return stats;
}

double kl_inertia(const kl_cluster_stats *stats, kl_set set)
{
    double sum = 0;
    for (int32_t c = set.first; c < set.first + set.k; c++) sum += stats->inertias[c];
    return sum;
}

double kl_labelled_rows_in(const kl_cluster_stats *stats, kl_set set)
{
    double rows = 0;
    for (int32_t c = set.first; c < set.first + set.k; c++) rows += kl_cluster_of(stats, c)->size;
    return rows;
}

int32_t kl_occupied_clusters(const kl_cluster_stats *stats, kl_set set)
{
    int32_t count = 0;
    for (int32_t c = set.first; c < set.first + set.k; c++) count += kl_cluster_of(stats, c)->size > 0;
    return count;
}

double kl_squared_distance_of_means(const kl_cluster_stats *stats, int32_t first, int32_t second)
{
    const kl_double_double *a = kl_mean_of(stats, first), *b = kl_mean_of(stats, second);
    const int64_t columns = stats->columns;
    double sum = 0;
#pragma omp simd simdlen(8) reduction(+ : sum)
    for (int64_t j = 0; j < columns; j++) sum += kl_dd_difference(a[j], b[j]) * kl_dd_difference(a[j], b[j]);
    return sum;
}

kl_mean_criteria kl_criteria_from_means(const kl_cluster_stats *stats, kl_set set, double *work)
{
    const kl_cluster *clusters = kl_cluster_of(stats, set.first);
    const double *radii = stats->radii + set.first, rows = kl_labelled_rows_in(stats, set);
    const int32_t count = kl_occupied_clusters(stats, set);
    if (count < 2) return (kl_mean_criteria){(double)NAN, (double)NAN};

    double within = 0, between = 0, summed_worst = 0,
           *worst_ratios = memset(work, 0, (size_t)set.k * sizeof *work);
    for (int32_t a = 0; a < set.k; a++) {
        if (clusters[a].size == 0) continue;
        for (int32_t b = a + 1; b < set.k; b++) {
            if (clusters[b].size == 0) continue;
            double apart = kl_squared_distance_of_means(stats, set.first + a, set.first + b),
                   ratio = apart > 0 ? (radii[a] + radii[b]) / sqrt(apart) : 0;
            /* The sum over pairs of means needs no overall mean, and so loses nothing to an offset. */
            between += clusters[a].size / rows * clusters[b].size * apart;
            worst_ratios[a] = KL_MAX(worst_ratios[a], ratio);
            worst_ratios[b] = KL_MAX(worst_ratios[b], ratio);
        }
        within += clusters[a].size * clusters[a].scatter;
        summed_worst += worst_ratios[a];
    }
    return (kl_mean_criteria){between / (count - 1) / (within / (rows - count)), summed_worst / count};
}
