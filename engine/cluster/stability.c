/* How far each k's clusters depend on the sample. Each run fits every k at once on a sample, assigns all the
 * rows to every fit in one pass, and compares those labels with the fits of all the rows. */
#include "engine/cluster/kmeans_report.h"
#include "engine/cluster/rand_index.h"
#include "engine/data/sample.h"

enum { FOR_SAMPLES = 300 };

typedef struct {
    kl_job *job;
    kl_arena arena;
    kl_kmeans_run whole;
    kl_clusterings assigned; /* all the rows, by the centroids of one sample's fits */
    int64_t *ks;
    int64_t *tables;         /* contingency tables with their margins, of (k + 1)^2 cells each */
    int64_t *table_starts;   /* [k_count + 1] */
    double *means, *squares; /* [k_count]: by Welford's update */
} study;

static double compare_labels(const study *own, int index)
{
    const kl_labels first = kl_host_labels(&own->whole.lloyd.all.labels),
                    second = kl_host_labels(&own->assigned.labels);
    const int64_t k = own->ks[index], rows = own->whole.points.rows;
    const int32_t slot = kl_best_fit(&own->whole, index)->set.slot;
    int64_t *table =
        memset(own->tables + own->table_starts[index], 0, (size_t)((k + 1) * (k + 1)) * sizeof *table);
    for (int64_t row = 0; row < rows; row++)
        table[kl_label(first, slot, row) * k + kl_label(second, index, row)]++;
    int64_t *down = table + k * k, *across = down + k;
    long double pairs[3] = {0};
    for (int64_t cell = 0; cell < k * k; cell++) {
        down[cell / k] += table[cell];
        across[cell % k] += table[cell];
        pairs[2] += kl_pairs_among(table[cell]);
    }
    for (int64_t i = 0; i < 2 * k; i++) pairs[i / k] += kl_pairs_among(down[i]);
    return kl_adjusted_rand(pairs[0], pairs[1], pairs[2], rows);
}

/* Gives `assigned` the centroids of a sample's fits. */
static void fit_sample(study *own, int number)
{
    kl_job *job = own->job;
    const kl_points *points = &own->whole.points;
    kl_fit_options options = own->whole.options;
    options.ks = own->ks;
    options.k_count = own->whole.k_count;
    options.seed = kl_stream(kl_stream(options.seed, FOR_SAMPLES), (uint64_t)number);
    options.scoring.columns = points->columns;
    kl_value *sample = kl_sample_rows(job, points->array, points->columns, kl_divide_up(4 * points->rows, 5),
                                      options.seed, NULL);
    kl_kmeans_run run;
    if (kl_kmeans_open(&run, job, sample, options, 0) == KL_OK && run.k_count < options.k_count)
        kl_fail(job, KL_INVALID, "k=%ld needs more distinct rows. Lower k", own->ks[run.k_count]);
    if (job->status == KL_INVALID) kl_explain(job, "in a sample of 80%% of the rows, ");
    if (job->status == KL_OK) kl_kmeans_fit(&run, (kl_iteration_hook){0});
    for (int i = 0; job->status == KL_OK && i < run.k_count; i++)
        kl_set_centroids(&own->assigned, own->assigned.sets.all.host_list[i],
                         kl_centroid(&run.lloyd.all, kl_best_fit(&run, i)->set, 0),
                         points->scale / run.points.scale);
    kl_kmeans_close(&run);
    kl_release(sample);
}

static void run_once(study *own, int number)
{
    const kl_outer_step outer = kl_begin_inner_step(own->job);
    fit_sample(own, number);
    kl_label_by_centroids(&own->assigned);
    kl_end_inner_step(own->job, outer);
    if (own->job->status != KL_OK) return;
#pragma omp parallel for num_threads(own->job->threads) if (own->whole.points.rows > 1 << 14)
    for (int i = 0; i < own->whole.k_count; i++) {
        const double index = compare_labels(own, i), step = index - own->means[i];
        own->means[i] += step / number;
        own->squares[i] += step * (index - own->means[i]);
    }
}

static kl_value *report(const study *own, int runs)
{
    kl_job *job = own->job;
    const int count = own->whole.k_count;
    kl_value *result = kl_result(job, KL_STABILITY_RESULT), *errors = kl_vector(job, KL_FLOAT64, count);
    for (int i = 0; errors && i < count; i++)
        ((double *)errors->data)[i] = sqrt(own->squares[i] / KL_MAX(runs - 1, 1) / runs);
    kl_add_field(job, result, "k", kl_vector_from(job, KL_INT64, count, own->ks), KL_COLUMN);
    kl_add_field(job, result, "stability", kl_vector_from(job, KL_FLOAT64, count, own->means), KL_COLUMN);
    kl_add_field(job, result, "stability_error", errors, KL_COLUMN);
    return result;
}

static void prepare(study *own)
{
    const int count = own->whole.k_count;
    int32_t *ks = kl_arena_alloc(&own->arena, count, sizeof *ks);
    own->ks = kl_arena_alloc(&own->arena, count, sizeof *own->ks);
    own->means = kl_arena_alloc(&own->arena, count, sizeof *own->means);
    own->squares = kl_arena_alloc(&own->arena, count, sizeof *own->squares);
    own->table_starts = kl_arena_alloc(&own->arena, count + 1, sizeof *own->table_starts);
    if (!own->table_starts) return;
    for (int i = 0; i < count; i++) {
        own->ks[i] = ks[i] = kl_k_at(&own->whole, i);
        own->table_starts[i + 1] = own->table_starts[i] + (own->ks[i] + 1) * (own->ks[i] + 1);
    }
    own->tables = kl_arena_alloc(&own->arena, own->table_starts[count], sizeof *own->tables);
    kl_gather_labels(&own->whole.lloyd.all.labels, kl_select_all_sets(&own->whole.lloyd.all.sets));
    if (own->job->status == KL_OK)
        kl_clusterings_open(&own->assigned, &own->whole.points, ks, count, (kl_given_labels){0});
}

kl_status kl_stability(kl_job *job, kl_value *value, kl_fit_options options, int runs, kl_value **out)
{
    study own = {job, .arena.job = job, .assigned.arena.job = job};
    kl_forecast_stage(job, "fitting the samples", "Fewer runs= or fewer k are quicker");
    const kl_stage outer = kl_begin_stage(job, 1.0 / (runs + 1));
    if (kl_kmeans_open(&own.whole, job, value, options, kl_kmeans_work(&options) * runs) == KL_OK &&
        kl_kmeans_fit(&own.whole, (kl_iteration_hook){0}) == KL_OK)
        prepare(&own);
    kl_end_stage(job, outer);
    kl_begin_step(job, 1);
    for (int number = 1; number <= runs && job->status == KL_OK; number++) {
        run_once(&own, number);
        if (kl_advance(job, (double)number / runs) == KL_OK && kl_wants_partial(job))
            kl_publish(job, report(&own, number));
    }
    kl_value *result = job->status == KL_OK ? report(&own, runs) : NULL;
    if (result) kl_note_column_scales(&own.whole.points);
    kl_clusterings_close(&own.assigned);
    kl_kmeans_close(&own.whole);
    kl_arena_free(&own.arena);
    return kl_deliver(job, result, out);
}
