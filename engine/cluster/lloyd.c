/* The device assigns rows, updates the clusters' exact sums and moves the centroids. The host waits for it
 * once an iteration, to refill empty clusters and to decide which fits go on. */
#include "engine/cluster/lloyd.h"

#include "engine/cluster/refill.h"

kl_status kl_lloyd_open(kl_lloyd *lloyd, const kl_points *points, const int32_t *ks, int count)
{
    kl_clusterings_open(&lloyd->all, points, ks, count, (kl_given_labels){0});
    lloyd->fits = kl_arena_alloc(&lloyd->all.arena, count, sizeof *lloyd->fits);
    lloyd->count = lloyd->fits ? count : 0;
    for (int slot = 0; slot < lloyd->count; slot++)
        lloyd->fits[slot].set = lloyd->all.sets.all.host_list[slot];
    return points->job->status;
}

void kl_lloyd_close(kl_lloyd *lloyd)
{
    kl_clusterings_close(&lloyd->all);
}

void kl_restart_fit(kl_lloyd *lloyd, kl_fit *fit, const double *centroids, double factor)
{
    *fit = (kl_fit){.set = fit->set};
    kl_set_centroids(&lloyd->all, fit->set, centroids, factor);
}

typedef struct {
    const kl_fit *fits;
    kl_fit_state from, to;
} state_range;

static bool is_in_range(const void *state, kl_set set)
{
    const state_range *range = state;
    return range->fits[set.slot].state >= range->from && range->fits[set.slot].state <= range->to;
}

/* Selects the sets of the fits whose states lie in from..to. */
static kl_sets select_fits(kl_lloyd *lloyd, kl_fit_state from, kl_fit_state to)
{
    return kl_select_sets(&lloyd->all.sets, lloyd->all.sets.all, is_in_range,
                          &(state_range){lloyd->fits, from, to});
}

/* Assigns every row, and queues the update of the sums. kl_end_accumulation waits for both. */
static void assign_and_accumulate(kl_clusterings *all, kl_sets sets, int nested_step)
{
    kl_label_store *store = &all->labels;
    kl_labels previous = kl_previous_labels(store);
    kl_begin_accumulation(&all->sums, sets, !previous.data);
    kl_begin_assignment(store, sets);
    for (kl_cursor at = kl_blocks(&store->source, kl_assign_cost(store, sets)); kl_next_block(&at);) {
        kl_compute_labels(store, sets, at.block);
        kl_labels labels = kl_stored_labels(store, at.block);
        if (nested_step) kl_accumulate_nested(&all->sums, sets, at.block, labels, nested_step);
        else kl_accumulate(&all->sums, sets, at.block, labels, previous);
    }
    kl_mark_assigned(store, sets);
    if (nested_step) kl_prefix_sum_nested(&all->sums, sets, nested_step);
}

/* Stops a fit whose centroids barely moved in the last update, or whose iterations are spent. */
static void test_shift(const kl_cluster_sums *sums, kl_fit *fit, kl_stop_rule rule)
{
    double shift = 0;
    for (int32_t c = fit->set.first; c < fit->set.first + fit->set.k; c++) shift += sums->shifts[c];
    fit->converged = shift <= rule.shift;
    if (fit->converged || fit->iterations == rule.iterations) fit->state = KL_STOPPING;
}

/* Decides a fit's state after an assignment. It is left running if its centroids are to move again. */
static void test_assignment(kl_clusterings *all, kl_fit *fit, kl_stop_rule rule)
{
    bool spent = fit->iterations == rule.iterations;
    if (!spent && kl_refill_empty_clusters(all, fit->set)) {
        fit->state = KL_RUNNING;
    } else if (spent || fit->state == KL_STOPPING) {
        fit->state = KL_FINISHED;
        return;
    } else if (all->sums.moved[fit->set.slot] == 0 && fit->iterations > 0) {
        fit->state = KL_FINISHED;
    }
    fit->iterations++;
    fit->converged = fit->state == KL_FINISHED;
}

/* Estimates the next iteration's share of the work that is left. A fit that has had many iterations tends to
 * need many more. */
static double share_of_next_iteration(const kl_lloyd *lloyd, kl_stop_rule rule)
{
    double next = 0, later = 0;
    for (const kl_fit *fit = lloyd->fits; fit < lloyd->fits + lloyd->count; fit++) {
        if (fit->state > KL_STOPPING) continue;
        next += fit->set.k;
        if (fit->state == KL_RUNNING)
            later += fit->set.k * (double)KL_MIN(rule.iterations - fit->iterations, 20 + fit->iterations / 2);
    }
    return next / (next + later);
}

/* Waits for the assignment of `sets`, applies the stop rule, and moves the centroids of the fits that go on.
 */
static kl_status finish_iteration(kl_lloyd *lloyd, kl_sets sets, kl_stop_rule rule)
{
    kl_clusterings *all = &lloyd->all;
    if (kl_end_accumulation(&all->sums) != KL_OK) return all->job->status;
    kl_begin_step(all->job, 0);
    for (int s = 0; s < sets.count; s++) {
        kl_fit *fit = &lloyd->fits[sets.host_list[s].slot];
        if (fit->state == KL_RUNNING && fit->iterations > 0) test_shift(&all->sums, fit, rule);
        test_assignment(all, fit, rule);
    }
    kl_update_centroids(&all->sums, select_fits(lloyd, KL_RUNNING, KL_RUNNING), all->centroids.device,
                        all->stats.means.device, true);
    return all->job->status;
}

/* Faults in the pages that the results will be downloaded to, while a GPU is busy. That overwrites the means
 * on the host, so it needs every fit to be among `running`. */
static void prefault_results(kl_lloyd *lloyd, kl_sets running)
{
    const kl_job *job = lloyd->all.job;
    const kl_mirror means = lloyd->all.stats.means;
    kl_prefault_host_labels(&lloyd->all.labels);
    if (job->device->is_gpu && running.count == lloyd->count && means.bytes >= KL_LARGE_BYTES)
        kl_touch_in_parallel(means.host, means.bytes, job->threads);
}

kl_status kl_converge(kl_lloyd *lloyd, kl_stop_rule rule, int nested_step, kl_iteration_hook after_each)
{
    kl_clusterings *all = &lloyd->all;
    kl_job *job = all->job;
    kl_expect_assignments(&all->labels, &all->arena, &all->sets, rule.iterations + 1);
    for (bool is_first = true; job->status == KL_OK; is_first = false) {
        kl_sets sets = select_fits(lloyd, KL_RUNNING, KL_STOPPING);
        if (sets.count == 0) break;
        kl_begin_step(job, share_of_next_iteration(lloyd, rule));
        if (is_first) kl_upload(job, all->centroids);
        assign_and_accumulate(all, sets, is_first ? nested_step : 0);
        if (is_first) prefault_results(lloyd, sets);
        if (finish_iteration(lloyd, sets, rule) == KL_OK && after_each.call)
            after_each.call(after_each.state);
    }
    kl_begin_step(job, 1);
    return kl_measure_finished(lloyd);
}

kl_status kl_measure_finished(kl_lloyd *lloyd)
{
    kl_job *job = lloyd->all.job;
    if (job->status != KL_OK ||
        kl_measure_clusters(&lloyd->all, select_fits(lloyd, KL_FINISHED, KL_FINISHED)) != KL_OK)
        return job->status;
    for (kl_fit *fit = lloyd->fits; fit < lloyd->fits + lloyd->count; fit++) {
        if (fit->state != KL_FINISHED) continue;
        fit->inertia = kl_inertia(&lloyd->all.stats, fit->set);
        fit->state = KL_MEASURED;
    }
    return KL_OK;
}

kl_status kl_stop_rule_for(const kl_points *points, int64_t iterations, double tolerance, kl_stop_rule *rule)
{
    kl_job *job = points->job;
    *rule = (kl_stop_rule){iterations, 0};
    if (tolerance == 0 || iterations == 0) return job->status;

    /* The columns' variances add up to the scatter of a single cluster. */
    kl_lloyd whole;
    kl_stage outer = kl_begin_stage(job, 0);
    if (kl_lloyd_open(&whole, points, (int32_t[]){1}, 1) == KL_OK &&
        kl_converge(&whole, (kl_stop_rule){0}, 0, (kl_iteration_hook){0}) == KL_OK)
        rule->shift = tolerance * kl_cluster_of(&whole.all.stats, 0)->scatter / (double)points->columns;
    kl_lloyd_close(&whole);
    kl_end_stage(job, outer);
    return job->status;
}
