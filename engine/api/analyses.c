/* The commands that kloupe.h offers. */
#include <stdio.h>

#include "engine/api/options.h"
#include "engine/api/session.h"
#include "engine/cluster/cluster.h"
#include "engine/data/arithmetic.h"

typedef struct {
    kl_job *job;
    kl_options options;
    kl_value *second, *made;
} call;

typedef void command(call *in, kl_value *first);

static kl_scoring scoring_of(kl_options *options)
{
    kl_scoring scoring = {.metric = (kl_metric)kl_choice_option(options, "metric", kl_metric_names)};
    scoring.singleton = (double)kl_whole_option(options, "singleton", 1, 0, 1);
    scoring.skip_missing = kl_choice_option(options, "missing", (const char *const[]){"error", "skip", NULL});
    scoring.seed = (uint64_t)kl_whole_option(options, "seed", 0, 0, INT64_MAX);
    return scoring;
}

static kl_fit_options fit_options_of(kl_options *options)
{
    const kl_option *init = kl_find_option(options, "init");
    kl_fit_options fit = {.given = init ? init->array : NULL};
    fit.seeding = fit.given ? KL_INIT_GIVEN : (kl_seeding)kl_choice_option(options, "init", kl_seeding_names);
    fit.replicates = (int)kl_whole_option(options, "replicates", 1, 1, KL_MAX_REPLICATES);
    fit.refine = kl_flag_option(options, "refine", fit.seeding == KL_INIT_KMEANS_PLUS_PLUS);
    fit.iterations = kl_whole_option(options, "iterations", KL_DEFAULT_ITERATIONS, 0, INT64_MAX);
    fit.tolerance = kl_real_option(options, "tolerance", KL_DEFAULT_TOLERANCE);
    fit.scoring = scoring_of(options);
    fit.seed = fit.scoring.seed;
    return fit;
}

static void sweep(call *in, kl_value *points)
{
    kl_options *options = &in->options;
    int64_t count = kl_whole_option(options, "max_k", KL_DEFAULT_MAX_K, 1, KL_LARGEST_MAX_K);
    const kl_int128 *listed = kl_wholes_option(options, "k", 1, &count);
    if (listed && kl_find_option(options, "max_k"))
        kl_fail(in->job, KL_INVALID, "k and max_k both say which k to try. Keep one");
    int64_t *ks = kl_arena_alloc(&options->arena, count, sizeof *ks);
    for (int64_t i = 0; ks && i < count; i++) ks[i] = listed ? (int64_t)KL_MIN(listed[i], INT64_MAX) : i + 1;

    kl_fit_options fit = fit_options_of(options);
    fit.ks = ks;
    fit.k_count = count;
    fit.criterion = (kl_criterion)kl_choice_option(options, "criterion", kl_criterion_names);
    fit.references = (int)kl_whole_option(options, "references", KL_DEFAULT_REFERENCES, 1, KL_MAX_REFERENCES);
    fit.scoring.sample = kl_whole_option(options, "sample", 0, 2, INT64_MAX);
    if (kl_refuse_other_options(options, "sweep") == KL_OK) kl_sweep(in->job, points, fit, &in->made);
}

static void kmeans(call *in, kl_value *points)
{
    int64_t k = kl_whole_option(&in->options, "k", 0, 1, INT64_MAX);
    kl_fit_options fit = fit_options_of(&in->options);
    fit.ks = &k;
    fit.k_count = 1;
    if (kl_refuse_other_options(&in->options, "kmeans") != KL_OK) return;
    if (k) kl_kmeans(in->job, points, fit, &in->made);
    else kl_fail(in->job, KL_INVALID, "kmeans needs the option k");
}

static void silhouette(call *in, kl_value *points)
{
    int64_t count = 1;
    char label[24];
    kl_silhouette_options chosen = {scoring_of(&in->options), NULL};
    chosen.scoring.sample = kl_whole_option(&in->options, "sample", 0, 2, INT64_MAX);
    const kl_int128 *ignored = kl_wholes_option(&in->options, "ignore", INT64_MIN, &count);
    if (count > 1) kl_fail(in->job, KL_INVALID, "ignore takes one label");
    if (ignored) {
        snprintf(label, sizeof label, "%.0Lf", (long double)*ignored);
        chosen.ignore = label;
    }
    if (kl_refuse_other_options(&in->options, "silhouette") == KL_OK &&
        kl_is_own_matrix(in->job, in->second, "labels"))
        kl_silhouette(in->job, points, in->second, chosen, &in->made);
}

static void count(call *in, kl_value *values)
{
    int64_t ends = 0;
    const kl_int128 *range = kl_wholes_option(&in->options, "range", INT64_MIN, &ends);
    kl_count_options chosen = {.top = kl_whole_option(&in->options, "top", 0, 1, INT64_MAX)};
    if (range && ends == 2 && range[0] <= range[1]) chosen.range = (kl_range){true, range[0], range[1]};
    else if (range) kl_fail(in->job, KL_INVALID, "range takes two whole numbers, the lower first");
    if (kl_refuse_other_options(&in->options, "count") == KL_OK) kl_count(in->job, values, chosen, &in->made);
}

/* A 1x1 matrix is a number, as one typed in a command is. */
static void add(call *in, kl_value *a)
{
    kl_value *b = in->second;
    if (kl_refuse_other_options(&in->options, "add") != KL_OK || !kl_is_own_matrix(in->job, b, "b")) return;
    kl_value *number = kl_elements(b) == 1 ? kl_view(in->job, b, 0, 1) : NULL;
    if (number) number->ndim = 0;
    if (in->job->status == KL_OK) kl_arithmetic(in->job, KL_ADD, a, number ? number : b, 0, &in->made);
    kl_release(number);
}

static kl_status run(command *steps, kl_value *first, kl_value *second, const kl_option *options,
                     kl_value **out)
{
    if (!first) return KL_INVALID;
    kl_job *job = &kl_session_of(first)->last_run;
    kl_job_free(job);
    kl_job_begin(job, first->context);
    call in = {job, {.arena.job = job, .given = options}, second, NULL};
    const kl_option *device = kl_find_option(&in.options, "device");
    if (device && !(device->text && kl_parse_device(device->text, &job->choice)))
        kl_fail(job, KL_INVALID, "device takes auto, cpu, gpu or gpu:N");
    job->threads = (int)kl_whole_option(&in.options, "threads", job->threads, 1, KL_MAX_THREADS);
    if (kl_is_own_matrix(job, first, "the first argument")) steps(&in, first);
    kl_arena_free(&in.options.arena);
    return kl_end_call_with(job, in.made, out);
}

kl_status kl_run_sweep(kl_value *points, const kl_option *options, kl_value **out)
{
    return run(sweep, points, NULL, options, out);
}

kl_status kl_run_kmeans(kl_value *points, const kl_option *options, kl_value **out)
{
    return run(kmeans, points, NULL, options, out);
}

kl_status kl_run_silhouette(kl_value *points, kl_value *labels, const kl_option *options, kl_value **out)
{
    return run(silhouette, points, labels, options, out);
}

kl_status kl_run_count(kl_value *values, const kl_option *options, kl_value **out)
{
    return run(count, values, NULL, options, out);
}

kl_status kl_run_add(kl_value *a, kl_value *b, const kl_option *options, kl_value **out)
{
    return run(add, a, b, options, out);
}
