/* Lloyd's algorithm. The device assigns rows and keeps the clusters' exact sums; the host moves the centroids
 * and decides when each fit stops. */
#include "engine/cluster/fits.h"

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
    const kl_points *points = fits->points;
    kl_push(job, fits->centroids);
    kl_fill(job, kl_mirror_part(fits->totals, (fits->moved - fits->sums) * 8, fits->count * INT64_C(8)), 0);
    kl_cost cost = {.work = (double)(points->columns + 8) * (kl_clusters_in(sets) + 8 * sets.count)};
    for (kl_cursor at = kl_blocks(&fits->source, cost); kl_next_block(&at);) {
        kl_move_pass move = kl_move_pass_for(fits, sets, at.block.first_row, fits->labels_before);
        kl_assign_pass assign = {
            sets,        points->scale, fits->centroids.device, points->centre.device, points->zoom,
            move.labels, move.before};
        job->device->backend->assign(job->device, at.block, &assign);
        job->device->backend->move(job->device, at.block, &move);
    }
    /* While a GPU works, the host has time to fault in the pages that the labels will come back to. */
    if (job->device->is_gpu && !fits->has_touched_labels)
        kl_touch_in_parallel(fits->labels->data, kl_bytes(fits->labels), job->threads);
    fits->has_touched_labels = true;
    return kl_pull(job, fits->totals);
}

static int32_t first_empty(const kl_fits *fits, const kl_fit *fit)
{
    for (int32_t label = 0; label < fit->set.k; label++)
        if (fits->sizes[fit->set.first + label] == 0) return label;
    return KL_NO_LABEL;
}

/* Gives a row another label, on the host and on the device. */
static void move_row(kl_fits *fits, const kl_fit *fit, int64_t row, int32_t to)
{
    const kl_points *points = fits->points;
    int64_t size = kl_dtype_size(fits->labels->dtype);
    kl_mirror label = kl_mirror_part(fits->label_memory, (fit->set.slot * points->rows + row) * size, size);
    if (kl_pull(fits->job, label) != KL_OK) return;
    kl_labels on_host = {label.host, 0, size > 1};
    int64_t gains = fit->set.first + to, loses = fit->set.first + kl_label(on_host, 0, 0);
    kl_set_label(on_host, 0, 0, to);
    kl_push(fits->job, label);

    fits->sizes[gains]++;
    fits->sizes[loses]--;
    for (int64_t j = 0; j < points->columns; j++) {
        double rest = kl_real_at(points->array, row * points->columns + j) * points->digits.unit;
        for (int digit = 0; digit < points->digits.count; digit++) {
            int64_t part = kl_next_digit(&rest, points->digits.radix);
            fits->sums[(gains * points->digits.count + digit) * points->columns + j] += part;
            fits->sums[(loses * points->digits.count + digit) * points->columns + j] -= part;
        }
    }
}

/* Starts each empty cluster again from the row that is farthest from its centroid, as MATLAB and
 * scikit-learn do. Says whether it moved any row. */
static bool refill(kl_fits *fits, const kl_fit *fit)
{
    int64_t row_bytes = fits->points->columns * (int64_t)sizeof(double);
    bool moved = false;
    for (int32_t label; (label = first_empty(fits, fit)) != KL_NO_LABEL; moved = true) {
        int64_t row = kl_draw_row(fits, fit, (kl_draw_pass){.newest = KL_NO_LABEL});
        if (row < 0) break;
        move_row(fits, fit, row, label);
        kl_read_row(fits->points, row, kl_centroid(fits, fit, label));
        kl_push(fits->job, kl_mirror_part(fits->centroids, (fit->set.first + label) * row_bytes, row_bytes));
    }
    return moved;
}

/* What a cluster's mean is multiplied by to be its centroid: on a sphere, to reach it. 0 if it has none. */
static double stretch_of(const kl_fits *fits, int32_t centroid)
{
    if (fits->sizes[centroid] == 0 || !fits->points->spherical) return fits->sizes[centroid] > 0;
    double square = 0;
    for (int64_t j = 0; j < fits->points->columns; j++) {
        double mean = kl_mean_of(fits, centroid, j).high;
        square += mean * mean;
    }
    return square > 0 ? 1 / sqrt(square) : 0;
}

/* Moves the centroids to their clusters' means, and gives their summed squared shift. */
static double move_centroids(const kl_fits *fits, const kl_fit *fit)
{
    double shift = 0;
    for (int32_t label = 0; label < fit->set.k; label++) {
        double *centroid = kl_centroid(fits, fit, label), stretch = stretch_of(fits, fit->set.first + label);
        for (int64_t j = 0; stretch > 0 && j < fits->points->columns; j++) {
            double mean = kl_mean_of(fits, fit->set.first + label, j).high * stretch;
            shift += (mean - centroid[j]) * (mean - centroid[j]);
            centroid[j] = mean;
        }
    }
    return shift;
}

/* Decides what an assignment means for a fit. It is left running if its centroids are to move. */
static void review(kl_fits *fits, kl_fit *fit, kl_stop_rule rule, bool *refilled)
{
    bool spent = fit->iterations == rule.iterations;
    if (!spent && refill(fits, fit)) {
        *refilled = true;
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
    if (sets.count == 0) return false;
    kl_stage(job, job->progress + (until - job->progress) * share_after_next(fits, rule));
    if (assign_rows(fits, sets) != KL_OK) return false;

    bool refilled = false;
    for (int s = 0; s < sets.count; s++) review(fits, &fits->each[sets.host_list[s].slot], rule, &refilled);
    if (refilled) kl_push(job, fits->totals);

    bool worth_threads = kl_clusters_in(sets) * (double)fits->points->columns > 2048;
#pragma omp parallel for num_threads(job->threads) schedule(dynamic) if (worth_threads)
    for (int s = sets.count - 1; s >= 0; s--) {
        kl_fit *fit = &fits->each[sets.host_list[s].slot];
        if (fit->state != KL_RUNNING) continue;
        fit->converged = move_centroids(fits, fit) <= rule.shift;
        if (fit->converged || fit->iterations == rule.iterations) fit->state = KL_STOPPING;
    }
    return job->status == KL_OK;
}

kl_status kl_converge(kl_fits *fits, kl_stop_rule rule, double until)
{
    while (kl_iterate(fits, rule, until)) continue;
    kl_stage(fits->job, until);
    return kl_measure(fits);
}
