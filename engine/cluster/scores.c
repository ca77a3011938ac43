#include "engine/cluster/scores.h"

#include "engine/cluster/sums.h"

const char *const kl_criterion_names[KL_CRITERIA + 1] = {"silhouette", "calinski_harabasz", "davies_bouldin",
                                                         "gap"};

const char *const kl_metric_names[KL_METRICS + 1] = {"sqeuclidean", "euclidean", "cosine", "cityblock"};

static const kl_double_double *mean_of(const kl_fits *fits, int32_t centroid)
{
    return (const kl_double_double *)fits->means.host + centroid * fits->points->columns;
}

static kl_cluster *cluster_of(const kl_fits *fits, int32_t centroid)
{
    return (kl_cluster *)fits->clusters.host + centroid;
}

/* Leaving out a mean's low part changes a mean distance by at most |low|. */
static bool needs_low_parts(const kl_fits *fits, int32_t centroid)
{
    const kl_double_double *mean = mean_of(fits, centroid);
    double square = 0;
    for (int64_t j = 0; j < fits->points->columns; j++) square += mean[j].low * mean[j].low;
    return square > 1e-22 * cluster_of(fits, centroid)->scatter;
}

/* `sums` is the cluster's, from a kl_wcss_pass. Gives its inertia about its centroid. */
static double measure_cluster(kl_fits *fits, int32_t centroid, const int64_t *sums)
{
    const kl_points *points = fits->points;
    kl_cluster *cluster = cluster_of(fits, centroid);
    *cluster = (kl_cluster){(double)fits->sizes[centroid], (double)INFINITY};
    if (cluster->size == 0) return 0;
    double inertia = kl_limb_quotient(sums, 2, points->squares, 1, 1).high;
    cluster->scatter = inertia / cluster->size;
    fits->radii[centroid] = kl_limb_quotient(sums + 1, 2, points->roots, cluster->size, 1).high;
    return inertia + cluster->size * fits->shifts[centroid];
}

/* Without the means' low parts, it leaves unmeasured any fit that turns out to need them. */
static void measure_spreads(kl_fits *fits, kl_sets sets, bool with_low_parts)
{
    kl_job *job = fits->job;
    const kl_points *points = fits->points;
    kl_arena arena = {.job = job};
    int64_t stride = 2 * (int64_t)points->squares.count;
    kl_mirror sums = kl_mirror_alloc(&arena, fits->centroid_count * stride, sizeof(int64_t));
    kl_wcss_pass pass = {sets,           points->scale,   {0},           fits->means.device,
                         with_low_parts, points->squares, points->roots, sums.device};
    for (kl_cursor at =
             kl_blocks(&fits->source, kl_cost_with_labels(fits, sets,
                                                          (job->device->is_gpu ? 8 : 24) *
                                                              (double)(points->columns + 8) * sets.count));
         kl_next_block(&at);) {
        pass.labels = kl_labels_of_block(fits, sets, at.block);
        if (job->status == KL_OK) job->device->backend->wcss(job->device, at.block, &pass);
    }
    if (!with_low_parts) kl_pull_means(fits, sets);
    kl_download(job, sums);
    kl_allreduce_sum(job, sums.host, sums.bytes / 8);
    for (int s = 0; job->status == KL_OK && s < sets.count; s++) {
        kl_fit *fit = &fits->each[sets.host_list[s].slot];
        fit->state = KL_MEASURED;
        fit->inertia = 0;
        for (int32_t c = fit->set.first; c < fit->set.first + fit->set.k; c++) {
            fit->inertia += measure_cluster(fits, c, (const int64_t *)sums.host + c * stride);
            if (!with_low_parts && needs_low_parts(fits, c)) fit->state = KL_FINISHED;
        }
    }
    kl_arena_free(&arena);
}

kl_status kl_measure(kl_fits *fits)
{
    kl_job *job = fits->job;
    for (int again = 0; again < 2 && job->status == KL_OK; again++) {
        kl_sets sets = kl_choose_sets(fits, KL_FINISHED, KL_FINISHED);
        if (sets.count == 0) break;
        if (again) kl_begin_step(job, 0);
        else kl_find_means(fits, sets, false);
        measure_spreads(fits, sets, again);
    }
    return job->status;
}

/* How many of a fit's clusters have rows, and how many rows they have. */
static int32_t occupied(const kl_fits *fits, const kl_fit *fit, double *rows)
{
    int32_t count = 0;
    *rows = 0;
    for (int32_t c = fit->set.first; c < fit->set.first + fit->set.k; c++) {
        count += fits->sizes[c] > 0;
        *rows += (double)fits->sizes[c];
    }
    return count;
}

/* With fewer than two clusters there is no silhouette. */
static kl_sets sets_to_score(kl_fits *fits)
{
    double labelled;
    for (kl_fit *fit = fits->each; fit < fits->each + fits->count; fit++)
        if (fit->state == KL_CHOSEN && occupied(fits, fit, &labelled) < 2) fit->state = KL_SCORED;
    return kl_choose_sets(fits, KL_CHOSEN, KL_CHOSEN);
}

kl_status kl_score_own_rows(kl_fits *fits, double singleton, const kl_row_scores *rows, kl_fixed_sum *sums)
{
    kl_job *job = fits->job;
    kl_sets sets = sets_to_score(fits);
    if (sets.count == 0 && !rows) return job->status;
    kl_arena arena = {.job = job};
    kl_source source = fits->source;
    if (rows) kl_source_allow(&source, 12);
    int64_t length = rows ? source.max_rows : 0, label_size = fits->wide ? 4 : 1;
    kl_mirror totals = kl_mirror_alloc(&arena, fits->count, sizeof(kl_fixed_sum)),
              values = kl_mirror_alloc(&arena, length, 8),
              neighbors = kl_mirror_alloc(&arena, length, label_size);
    kl_upload(job, fits->clusters);
    kl_silhouette_pass pass = {sets,
                               fits->points->scale,
                               {0},
                               fits->points->origin.device,
                               fits->means.device,
                               fits->clusters.device,
                               singleton,
                               totals.device,
                               rows ? values.device : NULL,
                               {neighbors.device, 0, fits->wide}};
    double work = (job->device->is_gpu ? 0.25 : 3) * (double)(fits->points->columns + 4) *
                  (double)(kl_clusters_in(sets) + 4 * sets.count);
    for (kl_cursor at = kl_blocks(&source, kl_cost_with_labels(fits, sets, work)); kl_next_block(&at);) {
        kl_mirror found[] = {kl_mirror_part(values, 0, at.block.rows * 8),
                             kl_mirror_part(neighbors, 0, at.block.rows * label_size),
                             kl_mirror_of_labels(fits, 0, at.block)};
        for (int i = 0; rows && i < 2; i++) kl_fill(job, found[i], 0xff); /* NaN, and no label */
        pass.labels = kl_labels_of_block(fits, sets, at.block);
        if (sets.count > 0 && job->status == KL_OK)
            job->device->backend->silhouette(job->device, at.block, &pass);
        for (int i = 0; rows && i < KL_LENGTH(found); i++) kl_download(job, found[i]);
        if (rows && job->status == KL_OK)
            rows->take(rows->state, &(kl_scored_rows){at.block.first_row,
                                                      at.block.rows,
                                                      values.host,
                                                      {found[2].host, 0, fits->wide},
                                                      {neighbors.host, 0, fits->wide}});
    }
    if (kl_download(job, totals) == KL_OK && sums) memcpy(sums, totals.host, (size_t)totals.bytes);
    kl_arena_free(&arena);
    return job->status;
}

kl_status kl_score(kl_fits *fits, kl_scoring scoring, const kl_row_scores *rows)
{
    kl_job *job = fits->job;
    if (sets_to_score(fits).count == 0 && !rows) return job->status;
    if (kl_is_pairwise(scoring.metric)) return kl_score_by_pairs(fits, scoring, rows);
    if (scoring.sample)
        kl_note(job, "sample= is not needed: with metric=%s every row is scored, in linear time",
                kl_metric_names[scoring.metric]);
    kl_fixed_sum *sums = kl_allocate(job, fits->count, sizeof *sums);
    if (sums) kl_score_own_rows(fits, scoring.singleton, rows, sums);
    kl_allreduce_sum(job, sums, 2 * (int64_t)fits->count);
    for (kl_fit *fit = fits->each; job->status == KL_OK && fit < fits->each + fits->count; fit++) {
        double labelled;
        if (fit->state != KL_CHOSEN) continue;
        occupied(fits, fit, &labelled);
        fit->scores[KL_BY_SILHOUETTE] = kl_fixed_value(sums[fit->set.slot]) / labelled;
        fit->state = KL_SCORED;
    }
    kl_free(sums);
    return job->status;
}

static double squared_distance(const kl_double_double *a, const kl_double_double *b, int64_t columns)
{
    double sum = 0;
#pragma omp simd simdlen(8) reduction(+ : sum)
    for (int64_t j = 0; j < columns; j++) sum += kl_dd_difference(a[j], b[j]) * kl_dd_difference(a[j], b[j]);
    return sum;
}

void kl_score_by_means(const kl_fits *fits, kl_fit *fit)
{
    const kl_cluster *clusters = fits->clusters.host;
    double rows, within = 0, between = 0, worst_ratios = 0, *worst = fits->worst_ratios;
    int32_t count = occupied(fits, fit, &rows), end = fit->set.first + fit->set.k;
    if (count < 2) return;
    memset(worst + fit->set.first, 0, (size_t)fit->set.k * sizeof *worst);
    for (int32_t a = fit->set.first; a < end; a++) {
        if (clusters[a].size == 0) continue;
        for (int32_t b = a + 1; b < end; b++) {
            if (clusters[b].size == 0) continue;
            double apart = squared_distance(mean_of(fits, a), mean_of(fits, b), fits->points->columns),
                   ratio = apart > 0 ? (fits->radii[a] + fits->radii[b]) / sqrt(apart) : 0;
            /* The sum over pairs of means needs no overall mean, and so loses nothing to an offset. */
            between += clusters[a].size / rows * clusters[b].size * apart;
            worst[a] = KL_MAX(worst[a], ratio);
            worst[b] = KL_MAX(worst[b], ratio);
        }
        within += clusters[a].size * clusters[a].scatter;
        worst_ratios += worst[a];
    }
    fit->scores[KL_BY_CALINSKI_HARABASZ] = between / (count - 1) / (within / (rows - count));
    fit->scores[KL_BY_DAVIES_BOULDIN] = worst_ratios / count;
}
