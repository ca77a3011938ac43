#include "engine/cluster/silhouette_linear.h"

static bool is_scorable(const void *stats, kl_set set)
{
    return kl_occupied_clusters(stats, set) >= 2;
}

kl_sets kl_select_scorable(kl_set_table *table, kl_sets among, const kl_cluster_stats *stats)
{
    return kl_select_sets(table, among, is_scorable, stats);
}

kl_status kl_sum_silhouettes(kl_label_store *labels, const kl_cluster_stats *stats, kl_sets sets,
                             double singleton, const kl_row_sink *sink, kl_fixed_sum *sums)
{
    kl_job *job = labels->job;
    const kl_points *points = labels->points;
    kl_arena arena = {.job = job};
    kl_source source = labels->source;
    if (sink) kl_source_allow(&source, 12);
    int64_t length = sink ? source.max_rows : 0, label_size = labels->wide ? 4 : 1;
    kl_mirror totals = kl_mirror_alloc(&arena, labels->slots, sizeof(kl_fixed_sum)),
              values = kl_mirror_alloc(&arena, length, 8),
              neighbors = kl_mirror_alloc(&arena, length, label_size);
    kl_upload(job, stats->clusters);
    kl_silhouette_pass pass = {sets,
                               points->scale,
                               {0},
                               points->origin.device,
                               stats->means.device,
                               stats->clusters.device,
                               singleton,
                               totals.device,
                               sink ? values.device : NULL,
                               {neighbors.device, 0, labels->wide},
                               points->gain};
    double work = (job->device->is_gpu ? 0.25 : 3) * (double)(points->columns + 4) *
                  (double)(kl_clusters_in(sets) + 4 * sets.count);
    for (kl_cursor at = kl_blocks(&source, kl_cost_with_labels(labels, sets, work)); kl_next_block(&at);) {
        kl_mirror found[] = {kl_mirror_part(values, 0, at.block.rows * 8),
                             kl_mirror_part(neighbors, 0, at.block.rows * label_size),
                             kl_label_mirror(labels, 0, at.block)};
        for (int i = 0; sink && i < 2; i++) kl_fill(job, found[i], 0xff); /* NaN, and no label */
        pass.labels = kl_labels_of_block(labels, sets, at.block);
        if (sets.count > 0 && job->status == KL_OK)
            job->device->backend->silhouette(job->device, at.block, &pass);
        for (int i = 0; sink && i < KL_LENGTH(found); i++) kl_download(job, found[i]);
        if (sink && job->status == KL_OK)
            sink->take(sink->state, &(kl_scored_rows){at.block.first_row,
                                                      at.block.rows,
                                                      values.host,
                                                      {found[2].host, 0, labels->wide},
                                                      {neighbors.host, 0, labels->wide}});
    }
    if (kl_download(job, totals) == KL_OK && sums) memcpy(sums, totals.host, (size_t)totals.bytes);
    kl_arena_free(&arena);
    return job->status;
}
