/* All the rows are chosen against the centroids as they were, each the next farthest after the last, so the
 * sums, centroids and labels change only at the end. */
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

typedef struct {
    int64_t row;
    int32_t from, to;
} move;

static int32_t first_empty_cluster(const int64_t *sizes, int32_t k)
{
    for (int32_t label = 0; label < k; label++)
        if (sizes[label] == 0) return label;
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

/* Chooses a row for each empty cluster, and for any that giving up its row empties. Returns how many. */
static int64_t choose_moves(kl_clusterings *all, kl_set set, move **moves)
{
    kl_arena arena = {.job = all->job};
    const search on = open_search(&arena, all, &set);
    int64_t count = 0, *sizes = kl_arena_alloc(&arena, set.k, sizeof *sizes);
    if (sizes) memcpy(sizes, all->sums.sizes + set.first, (size_t)set.k * sizeof *sizes);
    kl_candidate farthest = {0};
    for (int32_t label; sizes && (label = first_empty_cluster(sizes, set.k)) != KL_NO_LABEL &&
                        kl_grow(all->job, moves, count + 1, sizeof **moves);) {
        farthest = next_farthest(&on, farthest);
        if (farthest.row < 0) break;
        (*moves)[count++] = (move){farthest.row, (int32_t)farthest.label, label};
        sizes[farthest.label]--;
        sizes[label]++;
    }
    kl_arena_free(&arena);
    return count;
}

bool kl_refill_empty_clusters(kl_clusterings *all, kl_set set)
{
    if (all->job->status != KL_OK || first_empty_cluster(all->sums.sizes + set.first, set.k) == KL_NO_LABEL)
        return false;
    move *moves = NULL;
    const int64_t count = choose_moves(all, set, &moves);
    for (int64_t i = 0; i < count; i++) {
        kl_move_row(&all->sums, set, moves[i].row, moves[i].from, moves[i].to);
        kl_put_centroid_on_row(all, set, moves[i].to, moves[i].row);
        kl_relabel_row(&all->labels, set.slot, moves[i].row, moves[i].to);
    }
    kl_mark_relabelled(&all->labels, set);
    kl_free(moves);
    return count > 0;
}
