#include "engine/cluster/sweep.h"

#include "engine/cluster/gap.h"
#include "engine/cluster/scores.h"

static const kl_scores UNSCORED = {{(double)NAN, (double)NAN, (double)NAN, (double)NAN},
                                   .inertia = (double)NAN};

/* The best fit of one k, if it is measured and its scores are not current; or else NULL. */
static const kl_fit *unscored_fit(const kl_sweep_state *sweep, int index)
{
    const kl_fit *fit = kl_best_fit(&sweep->run, index);
    return fit && fit->inertia != sweep->scores[index].inertia ? fit : NULL;
}

static void score_by_means(kl_sweep_state *sweep)
{
    kl_job *job = sweep->run.job;
    const kl_clusterings *all = &sweep->run.lloyd.all;
    double *work = kl_allocate(job, all->sets.all.centroids, sizeof *work);
    if (!work) return;
#pragma omp parallel for num_threads(job->threads)                                                           \
    schedule(dynamic) if (all->sets.all.centroids * all->points->columns > 1 << 15)
    for (int i = sweep->run.k_count - 1; i >= 0; i--) {
        const kl_fit *fit = unscored_fit(sweep, i);
        if (!fit || kl_cancelled(job)) continue;
        kl_mean_criteria found = kl_criteria_from_means(&all->stats, fit->set, work + fit->set.first);
        sweep->scores[i].by[KL_BY_CALINSKI_HARABASZ] = found.calinski_harabasz;
        sweep->scores[i].by[KL_BY_DAVIES_BOULDIN] = found.davies_bouldin;
    }
    kl_free(work);
}

static void score_by_silhouette(kl_sweep_state *sweep)
{
    kl_kmeans_run *run = &sweep->run;
    kl_arena arena = {.job = run->job};
    kl_set *list = kl_arena_alloc(&arena, run->k_count, sizeof *list);
    kl_mean_silhouette *means = kl_arena_alloc(&arena, run->lloyd.count, sizeof *means);
    kl_sets due = {.host_list = list};
    for (int i = 0; means && i < run->k_count; i++)
        if (unscored_fit(sweep, i)) list[due.count++] = unscored_fit(sweep, i)->set;
    kl_score_silhouettes(&run->lloyd.all, due, run->options.scoring, NULL, means);
    for (int s = 0; run->job->status == KL_OK && s < due.count; s++) {
        kl_scores *scores = &sweep->scores[list[s].slot / run->options.replicates];
        scores->by[KL_BY_SILHOUETTE] = means[list[s].slot].mean;
        scores->silhouette_error = means[list[s].slot].standard_error;
        scores->inertia = run->lloyd.fits[list[s].slot].inertia;
    }
    kl_arena_free(&arena);
}

static void score_by_gap(kl_sweep_state *sweep)
{
    kl_gap *gaps = kl_allocate(sweep->run.job, sweep->run.k_count, sizeof *gaps);
    if (gaps && kl_find_gaps(&sweep->run, gaps) == KL_OK) {
        for (int i = 0; i < sweep->run.k_count; i++) {
            sweep->scores[i].by[KL_BY_GAP] = gaps[i].gap;
            sweep->scores[i].gap_error = gaps[i].standard_error;
        }
    }
    kl_free(gaps);
}

/* Scores the fits that have finished, and shows the observer the curves. A pairwise silhouette waits for the
 * end, when one pass over the pairs serves every k. */
static void publish_curves(void *state)
{
    kl_sweep_state *sweep = state;
    kl_job *job = sweep->run.job;
    if (!kl_wants_partial(job)) return;
    kl_stage outer = kl_begin_stage(job, 0);
    kl_measure_finished(&sweep->run.lloyd);
    score_by_means(sweep);
    if (!kl_is_pairwise(sweep->run.options.scoring.metric)) score_by_silhouette(sweep);
    kl_end_stage(job, outer);
    if (job->status == KL_OK) kl_publish(job, kl_sweep_curves(sweep));
}

static kl_status fit_and_score(kl_sweep_state *sweep)
{
    kl_job *job = sweep->run.job;
    const kl_fit_options *options = &sweep->run.options;
    sweep->scores = kl_arena_alloc(&sweep->run.lloyd.all.arena, sweep->run.k_count, sizeof *sweep->scores);
    if (!sweep->scores) return job->status;
    for (int i = 0; i < sweep->run.k_count; i++) sweep->scores[i] = UNSCORED;

    /* The gap's references take most of the time, and so does a pairwise silhouette. */
    kl_stage whole = kl_begin_stage(job, options->criterion == KL_BY_GAP ? 0.1 : 1);
    kl_stage own_data = kl_begin_stage(job, kl_is_pairwise(options->scoring.metric) ? 0.15 : 0.9);
    kl_kmeans_fit(&sweep->run, (kl_iteration_hook){publish_curves, sweep});
    kl_end_stage(job, own_data);
    kl_begin_step(job, 1);
    score_by_means(sweep);
    score_by_silhouette(sweep);
    kl_end_stage(job, whole);
    if (options->criterion == KL_BY_GAP) score_by_gap(sweep);
    kl_begin_step(job, 1);
    return kl_advance(job, 1);
}

kl_status kl_sweep(kl_job *job, kl_value *value, kl_fit_options options, kl_value **out)
{
    /* The gap's references are as large as the data, and in memory. */
    const bool has_gaps = options.criterion == KL_BY_GAP;
    value = has_gaps ? kl_in_memory(job, value) : kl_retain(value);
    double work = kl_kmeans_work(&options) * (has_gaps ? options.references : 1) +
                  kl_pairwise_work(value, options.scoring);
    kl_sweep_state sweep;
    kl_value *result = NULL;
    if (kl_kmeans_open(&sweep.run, job, value, options, work) == KL_OK && fit_and_score(&sweep) == KL_OK)
        result = kl_sweep_report(&sweep);
    kl_kmeans_close(&sweep.run);
    kl_release(value);
    return kl_deliver(job, result, out);
}
