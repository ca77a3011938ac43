#include "engine/cluster/clusterings.h"

kl_status kl_clusterings_open(kl_clusterings *all, const kl_points *points, const int32_t *ks, int count,
                              kl_given_labels given)
{
    kl_job *job = points->job;
    kl_arena *arena = &all->arena;
    *all = (kl_clusterings){.arena.job = job, .job = job, .points = points};
    if (kl_set_table_open(&all->sets, arena, ks, count) != KL_OK) return job->status;
    all->centroids = kl_mirror_alloc(arena, all->sets.all.centroids * points->columns, sizeof(double));
    kl_label_store_open(&all->labels, arena, points, &all->sets, given, all->centroids.device);
    all->stats = kl_cluster_stats_open(arena, all->sets.all.centroids, points->columns);
    all->sums = kl_cluster_sums_open(arena, points, all->sets.all);
    return job->status;
}

void kl_clusterings_close(kl_clusterings *all)
{
    kl_arena_free(&all->arena);
    kl_label_store_close(&all->labels);
}

void kl_set_centroids(kl_clusterings *all, kl_set set, const double *centroids, double factor)
{
    int64_t columns = all->points->columns;
    for (int64_t i = 0; i < set.k * columns; i++) kl_centroid(all, set, 0)[i] = centroids[i] * factor;
    for (int32_t label = 0; all->points->spherical && label < set.k; label++)
        kl_make_unit(kl_centroid(all, set, label), columns);
}

void kl_put_centroid_on_row(kl_clusterings *all, kl_set set, int32_t label, int64_t row)
{
    int64_t bytes = all->points->columns * (int64_t)sizeof(double);
    kl_read_row(all->points, row, kl_centroid(all, set, label));
    kl_upload(all->job, kl_mirror_part(all->centroids, (set.first + label) * bytes, bytes));
}

void kl_label_by_centroids(kl_clusterings *all)
{
    kl_label_store *store = &all->labels;
    if (all->job->status != KL_OK) return;
    kl_upload(all->job, all->centroids);
    const kl_sets sets = kl_select_all_sets(&all->sets);
    for (kl_cursor at = kl_blocks(&store->source, kl_assign_cost(store, sets));
         store->is_kept && kl_next_block(&at);)
        kl_compute_labels(store, sets, at.block);
    kl_prefault_host_labels(store);
    kl_gather_labels(store, sets);
}

void kl_own_distances(kl_clusterings *all, kl_set set, kl_block block, double *distances)
{
    const kl_distances_pass pass = {all->points->scale,
                                    (const double *)all->centroids.device + set.first * all->points->columns,
                                    kl_labels_of_set(&all->labels, set.slot, block), distances};
    if (all->job->status == KL_OK) all->job->device->backend->own_distances(all->job->device, block, &pass);
}

/* Downloads the centroids, means and shifts of `sets`, and of any set between them. */
static void download_means(kl_clusterings *all, kl_sets sets)
{
    kl_set last = sets.host_list[sets.count - 1];
    int64_t bytes = all->points->columns * 8, first = sets.host_list->first,
            count = last.first + last.k - first;
    kl_download(all->job, kl_mirror_part(all->centroids, first * bytes, count * bytes));
    kl_download(all->job, kl_mirror_part(all->stats.means, 2 * first * bytes, 2 * count * bytes));
    kl_download_shifts(&all->sums);
}

/* `limbs` are the cluster's sums from a kl_wcss_pass. */
static void measure_cluster(kl_clusterings *all, int32_t centroid, const int64_t *limbs)
{
    const kl_points *points = all->points;
    kl_cluster *cluster = kl_cluster_of(&all->stats, centroid);
    *cluster = (kl_cluster){(double)all->sums.sizes[centroid], (double)INFINITY};
    all->stats.inertias[centroid] = 0;
    if (cluster->size == 0) return;
    double about_mean = kl_limb_quotient(limbs, 2, points->squares, 1, 1).high;
    cluster->scatter = about_mean / cluster->size;
    all->stats.radii[centroid] = kl_limb_quotient(limbs + 1, 2, points->roots, cluster->size, 1).high;
    all->stats.inertias[centroid] = about_mean + cluster->size * all->sums.shifts[centroid];
}

static void measure_distances(kl_clusterings *all, kl_sets sets, bool with_low_parts)
{
    kl_job *job = all->job;
    const kl_points *points = all->points;
    kl_arena arena = {.job = job};
    int64_t stride = 2 * (int64_t)points->squares.count;
    kl_mirror sums = kl_mirror_alloc(&arena, sets.centroids * stride, sizeof(int64_t));
    kl_wcss_pass pass = {sets,           points->scale,   {0},           all->stats.means.device,
                         with_low_parts, points->squares, points->roots, sums.device};
    double work = (job->device->is_gpu ? 8 : 24) * (double)(points->columns + 8) * sets.count;
    for (kl_cursor at = kl_blocks(&all->labels.source, kl_cost_with_labels(&all->labels, sets, work));
         kl_next_block(&at);) {
        pass.labels = kl_labels_of_block(&all->labels, sets, at.block);
        if (job->status == KL_OK) job->device->backend->wcss(job->device, at.block, &pass);
    }
    if (!with_low_parts) download_means(all, sets);
    kl_download(job, sums);
    kl_allreduce_sum(job, sums.host, sums.bytes / 8);
    for (const kl_set *set = sets.host_list; job->status == KL_OK && set < sets.host_list + sets.count; set++)
        for (int32_t c = set->first; c < set->first + set->k; c++)
            measure_cluster(all, c, (const int64_t *)sums.host + c * stride);
    kl_arena_free(&arena);
}

/* Leaving out a mean's low part changes a mean distance by at most the low part's length. That matters only
 * for a tight cluster far from the origin. No low part is over 2^-52 of the data's largest magnitude. */
static bool needs_low_parts(const void *state, kl_set set)
{
    const kl_clusterings *all = state;
    const kl_cluster_stats *stats = &all->stats;
    const double most = all->points->scale / all->points->limbs.unit * all->points->limbs.radix * 0x1p-52;
    for (int32_t c = set.first; c < set.first + set.k; c++) {
        const double allowed = 1e-22 * kl_cluster_of(stats, c)->scatter;
        if (most * most * (double)stats->columns < allowed) continue;
        const kl_double_double *mean = kl_mean_of(stats, c);
        double square = 0;
        for (int64_t j = 0; j < stats->columns; j++) square += mean[j].low * mean[j].low;
        if (square > allowed) return true;
    }
    return false;
}

kl_status kl_measure_clusters(kl_clusterings *all, kl_sets sets)
{
    kl_job *job = all->job;
    if (sets.count == 0 || job->status != KL_OK) return job->status;
    kl_update_centroids(&all->sums, sets, all->centroids.device, all->stats.means.device, false);
    measure_distances(all, sets, false);
    if (job->status != KL_OK) return job->status;
    sets = kl_select_sets(&all->sets, sets, needs_low_parts, all);
    kl_begin_step(job, 0);
    if (sets.count > 0) measure_distances(all, sets, true);
    return job->status;
}
