#include "engine/cluster/scores.h"

#include "engine/cluster/silhouette_linear.h"
#include "engine/cluster/silhouette_pairwise.h"
#include "engine/core/wording.h"

const char *const kl_metric_names[KL_METRICS + 1] = {"sqeuclidean", "euclidean", "cosine", "cityblock"};

static kl_status score_linear(kl_clusterings *all, kl_sets sets, kl_scoring scoring, const kl_row_sink *sink,
                              kl_mean_silhouette *means)
{
    kl_job *job = all->job;
    if (scoring.sample)
        kl_note(job, "%s is not needed: with %s every row is scored, in linear time",
                kl_format_option(job, "sample", "").text,
                kl_format_option(job, "metric", kl_metric_names[scoring.metric]).text);
    kl_fixed_sum *sums = kl_allocate(job, all->labels.slots, sizeof *sums);
    if (sums) kl_sum_silhouettes(&all->labels, &all->stats, sets, scoring.singleton, sink, sums);
    kl_allreduce_sum(job, sums, 2 * (int64_t)all->labels.slots);
    for (const kl_set *set = sets.host_list; job->status == KL_OK && set < sets.host_list + sets.count; set++)
        means[set->slot].mean = kl_fixed_value(sums[set->slot]) / kl_labelled_rows_in(&all->stats, *set);
    kl_free(sums);
    return job->status;
}

kl_status kl_score_silhouettes(kl_clusterings *all, kl_sets among, kl_scoring scoring,
                               const kl_row_sink *sink, kl_mean_silhouette *means)
{
    if (all->job->status != KL_OK) return all->job->status;
    for (int s = 0; s < among.count; s++)
        means[among.host_list[s].slot] = (kl_mean_silhouette){(double)NAN, 0};
    kl_sets sets = kl_select_scorable(&all->sets, among, &all->stats);
    if (sets.count == 0 && !sink) return all->job->status;
    return kl_is_pairwise(scoring.metric)
               ? kl_score_pairwise(&all->labels, &all->stats, sets, scoring, sink, means)
               : score_linear(all, sets, scoring, sink, means);
}

double kl_pairwise_work(const kl_value *value, kl_scoring scoring)
{
    if (!value || !kl_is_pairwise(scoring.metric)) return 0;
    return 2 * (double)(scoring.sample ? KL_MIN(scoring.sample, kl_rows(value)) : kl_rows(value));
}
