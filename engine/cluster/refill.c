/* All the rows are chosen against the centroids as they were, each the next farthest after the last, so the
 * centroids and labels change only at the end. */
#include "engine/cluster/refill.h"

/* A search for one far row after another. */
typedef struct {
    kl_clusterings *all;
    kl_sets alone; /* the one set */
    kl_source source;
    double *distances; /* on the device: of all this rank's rows if `is_cached`, and else of one block */
    bool is_cached;
    kl_mirror candidates;
} search;

static int32_t first_empty_cluster(const kl_clusterings *all, kl_set set)
{
    for (int32_t label = 0; label < set.k; label++)
        if (all->sums.sizes[set.first + label] == 0) return label;
    return KL_NO_LABEL;
}

static search open_search(kl_arena *arena, kl_clusterings *all, const kl_set *set)
{
    const kl_job *job = all->job;
    const kl_label_store *labels = &all->labels;
    const int64_t rows = labels->source.own.end - labels->source.own.first;
    const bool has_room =
        job->device->is_gpu ? rows * 16 <= kl_gpu_room(job) : kl_has_room(job, 8 * (double)rows);
    search opened = {
        all,
        {labels->is_kept ? NULL : kl_uploaded(arena, set, sizeof *set), set, 1, all->sets.all.centroids},
        labels->source,
        .is_cached = labels->is_kept && has_room,
        .candidates = kl_mirror_alloc(arena, KL_CANDIDATES, sizeof(kl_candidate))};
    if (!opened.is_cached) kl_source_allow(&opened.source, sizeof(double));
    opened.distances =
        kl_device_alloc(arena, opened.is_cached ? rows : opened.source.max_rows, sizeof(double));
    return opened;
}

/* Returns the farthest row that ranks below `last`, whose key is 0 the first time. Its row is -1 if there is
 * none. */
static kl_candidate next_farthest(const search *on, kl_candidate last)
{
    kl_job *job = on->all->job;
    kl_label_store *labels = &on->all->labels;
    const kl_set set = *on->alone.host_list;
    kl_fill(job, on->candidates, 0);
    for (kl_cursor at =
             kl_blocks(&on->source, kl_cost_with_labels(labels, on->alone, kl_own_distance_work(on->all)));
         kl_next_block(&at);) {
        double *distances = on->distances + (on->is_cached ? at.block.first_row - on->source.own.first : 0);
        kl_labels_of_block(labels, on->alone, at.block);
        if (!on->is_cached || last.key == 0) kl_own_distances(on->all, set, at.block, distances);
        const kl_farthest_pass pass = {distances, kl_labels_of_set(labels, set.slot, at.block), last,
                                       on->candidates.device};
        job->device->backend->farthest_row(job->device, at.block, &pass);
    }
    const kl_candidate none = {0, -1, KL_NO_LABEL};
    kl_candidate best = none;
    if (kl_download(job, on->candidates) == KL_OK)
        for (int i = 0; i < KL_CANDIDATES; i++)
            best = kl_better_candidate(best, ((const kl_candidate *)on->candidates.host)[i]);
    kl_candidate *each = kl_allgather(job, &best, sizeof best);
    for (int rank = 0; each && rank < kl_ranks(job); rank++) best = kl_better_candidate(best, each[rank]);
    kl_free(each);
    return job->status == KL_OK ? best : none;
}

bool kl_refill_empty_clusters(kl_clusterings *all, kl_set set)
{
    if (all->job->status != KL_OK || first_empty_cluster(all, set) == KL_NO_LABEL) return false;
    kl_download_sums(&all->sums, set);
    kl_arena arena = {.job = all->job};
    const search on = open_search(&arena, all, &set);
    kl_candidate farthest = {0}, *moves = NULL;
    int64_t count = 0;
    for (int32_t label; (label = first_empty_cluster(all, set)) != KL_NO_LABEL &&
                        kl_grow(all->job, &moves, count + 1, sizeof *moves);) {
        farthest = next_farthest(&on, farthest);
        if (farthest.row < 0) break;
        kl_move_row(&all->sums, set, farthest.row, (int32_t)farthest.label, label);
        moves[count++] = (kl_candidate){.row = farthest.row, .label = label};
    }
    for (int64_t i = 0; i < count; i++) {
        kl_put_centroid_on_row(all, set, (int32_t)moves[i].label, moves[i].row);
        kl_relabel_row(&all->labels, set.slot, moves[i].row, (int32_t)moves[i].label);
    }
    kl_upload_sums(&all->sums, set);
    kl_free(moves);
    kl_arena_free(&arena);
    return count > 0;
}
