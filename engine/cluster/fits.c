#include "engine/cluster/fits.h"

#include "engine/cluster/replay.h"
#include "engine/cluster/sums.h"
#include "engine/core/small_string.h"

static kl_status lay_out(kl_fits *fits, const int32_t *ks, int32_t *largest)
{
    int64_t total = 0;
    for (int i = 0; i < fits->count; i++) {
        fits->each[i] = (kl_fit){.set = {ks[i], (int32_t)total, i}};
        for (int criterion = 0; criterion < KL_CRITERIA; criterion++)
            fits->each[i].scores[criterion] = (double)NAN;
        total += ks[i];
        *largest = KL_MAX(*largest, ks[i]);
        if (total > 1 << 28)
            return kl_fail(fits->job, KL_NO_MEMORY,
                           "the fits would hold over 2^28 centroids in memory at once. Try fewer k");
    }
    fits->centroid_count = (int32_t)total;
    return KL_OK;
}

kl_status kl_fits_open(kl_fits *fits, kl_points *points, const int32_t *ks, int count)
{
    kl_job *job = points->job;
    kl_arena *arena = &fits->arena;
    int32_t largest = 0;
    *fits =
        (kl_fits){.arena.job = job, .job = job, .points = points, .source = points->source, .count = count};
    fits->each = kl_arena_alloc(arena, count, sizeof *fits->each);
    if (!fits->each || lay_out(fits, ks, &largest) != KL_OK) return job->status;

    int64_t centroids = fits->centroid_count;
    fits->wide = largest > KL_MAX_NARROW_K;
    if (kl_labels_open(fits) != KL_OK) return job->status;
    fits->centroids = kl_mirror_alloc(arena, centroids * points->columns, sizeof(double));
    fits->sets = kl_mirror_alloc(arena, count, sizeof(kl_set));
    fits->means = kl_mirror_alloc(arena, centroids * points->columns, sizeof(kl_double_double));
    fits->clusters = kl_mirror_alloc(arena, centroids, sizeof(kl_cluster));
    fits->radii = kl_arena_alloc(arena, centroids, sizeof *fits->radii);
    fits->worst_ratios = kl_arena_alloc(arena, centroids, sizeof *fits->worst_ratios);
    kl_sums_open(fits);
    return job->status;
}

void kl_fits_close(kl_fits *fits)
{
    kl_arena_free(&fits->arena);
    kl_release(fits->labels);
    fits->labels = NULL;
}

void kl_start_fit(kl_fits *fits, kl_fit *fit, const double *centroids, double factor)
{
    int64_t columns = fits->points->columns;
    *fit = (kl_fit){.set = fit->set};
    for (int criterion = 0; criterion < KL_CRITERIA; criterion++) fit->scores[criterion] = (double)NAN;
    for (int64_t i = 0; i < fit->set.k * columns; i++) kl_centroid(fits, fit, 0)[i] = centroids[i] * factor;
    for (int32_t label = 0; fits->points->spherical && label < fit->set.k; label++)
        kl_make_unit(kl_centroid(fits, fit, label), columns);
}

void kl_put_centroid_on_row(kl_fits *fits, const kl_fit *fit, int32_t label, int64_t row)
{
    int64_t bytes = fits->points->columns * (int64_t)sizeof(double);
    kl_read_row(fits->points, row, kl_centroid(fits, fit, label));
    kl_upload(fits->job, kl_mirror_part(fits->centroids, (fit->set.first + label) * bytes, bytes));
}

kl_sets kl_choose_sets(kl_fits *fits, kl_fit_state from, kl_fit_state to)
{
    kl_set *list = fits->sets.host;
    int count = 0;
    bool is_there = true;
    for (const kl_fit *fit = fits->each; fit < fits->each + fits->count; fit++) {
        if (fit->state < from || fit->state > to) continue;
        is_there &= list[count].k > 0 && list[count].slot == fit->set.slot;
        list[count++] = fit->set;
    }
    if (!is_there) kl_upload(fits->job, fits->sets);
    return (kl_sets){fits->sets.device, list, count, fits->centroid_count};
}

kl_cost kl_assign_cost(const kl_fits *fits, kl_sets sets)
{
    double share =
        fits->job->device->is_gpu ? 0.2 : 0.33; /* it is the fastest of the passes, and likes long blocks */
    return (kl_cost){.work = share * (double)(fits->points->columns + 8) *
                             (double)(kl_clusters_in(sets) + 8 * sets.count)};
}

kl_cost kl_cost_with_labels(const kl_fits *fits, kl_sets sets, double work)
{
    return (kl_cost){.work = work + (fits->keeps_labels ? 0 : kl_assign_cost(fits, sets).work)};
}

int64_t kl_fits_take_labels(kl_fits *fits, kl_given_labels given)
{
    fits->given = given;
    int64_t skipped = 0;
    kl_sets sets = kl_choose_sets(fits, KL_RUNNING, KL_RUNNING);
    kl_begin_moves(fits, sets, true);
    for (kl_cursor at = kl_blocks(&fits->source, (kl_cost){.work = 32 * (double)(fits->points->columns + 4)});
         kl_next_block(&at);) {
        skipped += kl_take_given_labels(fits, at.block);
        kl_move_block(fits, sets, at.block, true);
    }
    fits->each->state = KL_FINISHED;
    kl_end_moves(fits, sets);
    kl_allreduce_sum(fits->job, &skipped, 1);
    return skipped;
}

kl_candidate kl_draw_row(kl_fits *fits, const kl_fit *fit, int32_t seeds, kl_sample_pass pass)
{
    kl_job *job = fits->job;
    kl_arena arena = {.job = job};
    kl_mirror candidates = kl_mirror_alloc(&arena, KL_CANDIDATES, sizeof(kl_candidate));
    kl_set set = {seeds, fit->set.first, fit->set.slot};
    kl_sets sets = {fits->keeps_labels ? NULL : kl_uploaded(&arena, &set, sizeof set), &set, 1,
                    fits->centroid_count};
    pass.scale = fits->points->scale;
    pass.centroids = (const double *)fits->centroids.device + fit->set.first * fits->points->columns;
    pass.candidates = candidates.device;
    double *distances = pass.distances;
    for (kl_cursor at = kl_blocks(&fits->source,
                                  kl_cost_with_labels(fits, sets, 32 * (double)(fits->points->columns + 4)));
         kl_next_block(&at);) {
        pass.labels = kl_labels_of_block(fits, sets, at.block);
        pass.labels.data = kl_mirror_of_labels(fits, set.slot, at.block).device;
        if (distances) pass.distances = distances + (at.block.first_row - fits->source.own.first);
        job->device->backend->sample_row(job->device, at.block, &pass);
    }
    kl_candidate best = {0, -1, KL_NO_LABEL};
    if (kl_download(job, candidates) == KL_OK)
        for (int i = 0; i < KL_CANDIDATES; i++)
            best = kl_better_candidate(best, ((const kl_candidate *)candidates.host)[i]);
    kl_candidate *each = kl_allgather(job, &best, sizeof best);
    for (int rank = 0; each && rank < kl_ranks(job); rank++) best = kl_better_candidate(best, each[rank]);
    kl_free(each);
    kl_arena_free(&arena);
    return job->status == KL_OK ? best : (kl_candidate){0, -1, KL_NO_LABEL};
}

bool kl_results_hold_rows(const kl_fits *fits, int64_t bytes_a_row)
{
    return kl_ranks(fits->job) == 1 && fits->points->keeps_labels &&
           kl_has_room(fits->job, (double)bytes_a_row * (double)fits->points->rows);
}

kl_value *kl_fit_result(kl_fits *fits, const kl_fit *fit, bool holds_labels, bool copies_labels)
{
    kl_job *job = fits->job;
    const kl_points *points = fits->points;
    kl_value *centroids = kl_matrix(job, KL_FLOAT64, fit->set.k, points->columns);
    for (int64_t i = 0; centroids && i < kl_elements(centroids); i++)
        ((double *)centroids->data)[i] = kl_centroid(fits, fit, 0)[i] / points->scale;

    if (centroids && kl_columns(points->array) == points->columns)
        centroids->column_names = kl_texts_retain(points->array->column_names);

    kl_value *labels = holds_labels ? kl_view(job, fits->labels, fit->set.slot * points->rows, points->rows)
                                    : kl_replay(fits, fit, KL_REPLAY_LABELS, 0);
    if (labels && holds_labels && copies_labels) {
        kl_value *shared = labels;
        labels = kl_vector_from(job, shared->dtype, points->rows, shared->data);
        kl_release(shared);
    }
    if (labels && kl_rows(points->array) == points->rows)
        labels->row_names = kl_texts_retain(points->array->row_names);

    kl_value *result = kl_result(job, KL_KMEANS_RESULT);
    kl_add_field(job, result, "k", kl_integer(job, fit->set.k), 0);
    kl_add_field(job, result, "inertia", kl_real(job, fit->inertia / points->scale / points->scale), 0);
    kl_add_field(job, result, "iterations", kl_integer(job, fit->iterations), 0);
    kl_add_field(job, result, "converged", kl_flag(job, fit->converged), 0);
    kl_add_field(job, result, "size", kl_vector_from(job, KL_INT64, fit->set.k, fits->sizes + fit->set.first),
                 KL_COLUMN);
    kl_add_field(job, result, "centroids", centroids, KL_COLUMN);
    kl_add_field(job, result, "labels", labels, KL_LONG | (holds_labels && !fits->wide ? KL_NARROWED : 0));
    return result;
}
