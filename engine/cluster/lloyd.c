/* Lloyd's algorithm. The device assigns rows, keeps the clusters' exact sums and moves the centroids. The
 * host waits for it once an iteration, to decide which fits go on. */
#include "engine/cluster/scores.h"
#include "engine/cluster/sums.h"

kl_status kl_stop_rule_for(kl_points *points, int64_t iterations, double tolerance, kl_stop_rule *rule)
{
    *rule = (kl_stop_rule){iterations, 0};
    if (tolerance == 0 || iterations == 0) return points->job->status;

    /* The variances add up to the scatter of a single cluster. */
    kl_fits whole;
    if (kl_fits_open(&whole, points, (int32_t[]){1}, 1) == KL_OK) {
        kl_iterate(&whole, (kl_stop_rule){0}, points->job->progress);
        if (kl_measure(&whole) == KL_OK)
            rule->shift =
                tolerance * ((const kl_cluster *)whole.clusters.host)->scatter / (double)points->columns;
    }
    kl_fits_close(&whole);
    return points->job->status;
}

static kl_status assign_rows(kl_fits *fits, kl_sets sets)
{
    kl_job *job = fits->job;
    kl_begin_moves(fits, sets, !fits->keeps_labels);
    for (kl_cursor at = kl_blocks(&fits->source, kl_assign_cost(fits, sets)); kl_next_block(&at);) {
        kl_assign_block(fits, sets, at.block);
        kl_move_block(fits, sets, at.block, !fits->keeps_labels);
    }
    /* While a GPU works, the host has time to fault in the pages that the labels will come back to. */
    if (job->device->is_gpu && fits->keeps_labels && kl_ranks(job) == 1 && !fits->has_touched_labels)
        kl_touch_in_parallel(fits->labels->data, kl_bytes(fits->labels), job->threads);
    fits->has_touched_labels = true;
    return kl_end_moves(fits, sets);
}

static int32_t first_empty(const kl_fits *fits, const kl_fit *fit)
{
    for (int32_t label = 0; label < fit->set.k; label++)
        if (fits->sizes[fit->set.first + label] == 0) return label;
    return KL_NO_LABEL;
}

static void relabel(kl_fits *fits, const kl_fit *fit, int64_t row, int32_t to)
{
    if (!fits->keeps_labels || !kl_is_own_row(fits, row)) return;
    kl_mirror label = kl_mirror_of_labels(fits, fit->set.slot, (kl_block){.rows = 1, .first_row = row});
    kl_set_label((kl_labels){label.host, 0, fits->wide}, 0, 0, to);
    kl_upload(fits->job, label);
}

/* Room for each row's distance from its centroid, or NULL unless that is little beside the rows. */
static double *take_distances(kl_arena *arena, const kl_fits *fits)
{
    const kl_job *job = fits->job;
    int64_t rows = fits->source.own.end - fits->source.own.first;
    bool has_room = job->device->is_gpu ? rows * 16 <= kl_gpu_room(job) : kl_has_room(job, 8 * (double)rows);
    return fits->keeps_labels && fits->points->columns >= 32 && has_room ? kl_device_alloc(arena, rows, 8)
                                                                         : NULL;
}

/* Starts each empty cluster again from the row that is farthest from its centroid, as MATLAB and
 * scikit-learn do. Says whether it moved any row. The rows are all drawn against the centroids as they were,
 * each the next after the last, so the centroids and labels change only when that is done. */
static bool refill(kl_fits *fits, const kl_fit *fit)
{
    if (first_empty(fits, fit) == KL_NO_LABEL) return false;
    kl_pull_sums(fits, fit);
    kl_arena arena = {.job = fits->job};
    kl_sample_pass pass = {.newest = KL_NO_LABEL, .distances = take_distances(&arena, fits)};
    int64_t *drawn = NULL, count = 0;
    for (int32_t label; (label = first_empty(fits, fit)) != KL_NO_LABEL &&
                        kl_grow(fits->job, &drawn, 2 * count + 2, sizeof *drawn);
         count++) {
        kl_candidate last = pass.ceiling = kl_draw_row(fits, fit, fit->set.k, pass);
        if (last.row < 0) break;
        kl_move_row(fits, fit, last.row, (int32_t)last.label, label);
        drawn[2 * count] = last.row;
        drawn[2 * count + 1] = label;
    }
    for (int64_t i = 0; i < count; i++) {
        kl_put_centroid_on_row(fits, fit, (int32_t)drawn[2 * i + 1], drawn[2 * i]);
        relabel(fits, fit, drawn[2 * i], (int32_t)drawn[2 * i + 1]);
    }
    kl_push_sums(fits, fit);
    kl_free(drawn);
    kl_arena_free(&arena);
    return count > 0;
}

/* Decides what the last move of its centroids means for a fit. */
static void review_move(const kl_fits *fits, kl_fit *fit, kl_stop_rule rule)
{
    double shift = 0;
    for (int32_t c = fit->set.first; c < fit->set.first + fit->set.k; c++) shift += fits->shifts[c];
    fit->converged = shift <= rule.shift;
    if (fit->converged || fit->iterations == rule.iterations) fit->state = KL_STOPPING;
}

/* The same for the assignment after it. The fit is left running if its centroids are to move again. */
static void review_assignment(kl_fits *fits, kl_fit *fit, kl_stop_rule rule)
{
    bool spent = fit->iterations == rule.iterations;
    if (!spent && refill(fits, fit)) {
        fit->state = KL_RUNNING;
    } else if (spent || fit->state == KL_STOPPING) {
        fit->state = KL_FINISHED;
        return;
    } else if (fits->moved[fit->set.slot] == 0 && fit->iterations > 0) {
        fit->state = KL_FINISHED;
    }
    fit->iterations++;
    fit->converged = fit->state == KL_FINISHED;
}

/* Nobody knows how many iterations are to come, but a fit that has had many tends to need many more. */
static double share_after_next(const kl_fits *fits, kl_stop_rule rule)
{
    double done = 0, left = 0;
    for (const kl_fit *fit = fits->each; fit < fits->each + fits->count; fit++) {
        if (fit->state > KL_STOPPING) continue;
        done += fit->set.k;
        if (fit->state == KL_RUNNING)
            left += fit->set.k * (double)KL_MIN(rule.iterations - fit->iterations, 20 + fit->iterations / 2);
    }
    return done / (done + left);
}

bool kl_iterate(kl_fits *fits, kl_stop_rule rule, double until)
{
    kl_job *job = fits->job;
    kl_sets sets = kl_choose_sets(fits, KL_RUNNING, KL_STOPPING);
    if (sets.count > 0 && !fits->is_midway) kl_upload(job, fits->centroids);
    fits->is_midway = sets.count > 0;
    if (!fits->is_midway) return false;
    kl_begin_step(job, job->progress + (until - job->progress) * share_after_next(fits, rule));
    if (assign_rows(fits, sets) != KL_OK) return false;

    for (int s = 0; s < sets.count; s++) {
        kl_fit *fit = &fits->each[sets.host_list[s].slot];
        if (fit->state == KL_RUNNING && fit->iterations > 0) review_move(fits, fit, rule);
        review_assignment(fits, fit, rule);
    }
    kl_find_means(fits, kl_choose_sets(fits, KL_RUNNING, KL_RUNNING), true);
    return job->status == KL_OK;
}

kl_status kl_converge(kl_fits *fits, kl_stop_rule rule, double until)
{
    while (kl_iterate(fits, rule, until)) continue;
    kl_begin_step(fits->job, until);
    return kl_measure(fits);
}
