#include "engine/cluster/kmeans_report.h"

#include "engine/cluster/recomputed.h"
#include "engine/core/small_string.h"
#include "engine/core/wording.h"

/* A fit's gathered labels. They share the store's memory, unless that would keep other replicates' alive. */
static kl_value *gathered_labels(const kl_kmeans_run *run, const kl_fit *fit)
{
    int64_t rows = run->points.rows;
    kl_value *view = kl_view(run->job, run->lloyd.all.labels.on_host, fit->set.slot * rows, rows);
    if (!view || run->options.replicates == 1) return view;
    kl_value *copy = kl_vector_from(run->job, view->dtype, rows, view->data);
    kl_release(view);
    return copy;
}

static kl_value *centroids_of(const kl_kmeans_run *run, const kl_fit *fit)
{
    const kl_points *points = &run->points;
    kl_value *centroids = kl_matrix(run->job, KL_FLOAT64, fit->set.k, points->columns);
    if (!centroids) return NULL;
    const double *scaled = kl_centroid(&run->lloyd.all, fit->set, 0);
    for (int64_t i = 0, count = kl_elements(centroids); i < count; i++)
        ((double *)centroids->data)[i] = scaled[i] / points->scale;
    if (kl_columns(points->array) == points->columns)
        centroids->column_names = kl_texts_retain(points->array->column_names);
    return centroids;
}

static kl_value *fit_result(const kl_kmeans_run *run, const kl_fit *fit, bool holds_labels)
{
    kl_job *job = run->job;
    const kl_clusterings *all = &run->lloyd.all;
    kl_value *labels =
        holds_labels ? gathered_labels(run, fit) : kl_recomputed(all, fit->set, KL_ROW_LABELS, 0);
    if (labels && kl_rows(run->points.array) == run->points.rows)
        labels->row_names = kl_texts_retain(run->points.array->row_names);

    kl_value *result = kl_result(job, KL_KMEANS_RESULT);
    kl_add_field(job, result, "k", kl_integer(job, fit->set.k), 0);
    kl_add_field(job, result, "inertia", kl_real(job, kl_unscaled_inertia(run, fit)), 0);
    kl_add_field(job, result, "iterations", kl_integer(job, fit->iterations), 0);
    kl_add_field(job, result, "converged", kl_flag(job, fit->converged), 0);
    kl_add_field(job, result, "size",
                 kl_vector_from(job, KL_INT64, fit->set.k, all->sums.sizes + fit->set.first), KL_COLUMN);
    kl_add_field(job, result, "centroids", centroids_of(run, fit), KL_COLUMN);
    kl_add_field(job, result, "labels", labels,
                 KL_LONG | (holds_labels && !all->labels.wide ? KL_NARROWED : 0));
    return result;
}

kl_value *kl_fit_results(kl_kmeans_run *run)
{
    kl_label_store *labels = &run->lloyd.all.labels;
    bool holds_labels =
        kl_can_hold_rows(labels, labels->on_host ? 0 : labels->slots * (labels->wide ? 4 : 1));
    if (holds_labels) kl_gather_labels(labels, kl_select_all_sets(&run->lloyd.all.sets));
    kl_value *list = kl_container(run->job, KL_LIST);
    for (int i = 0; run->job->status == KL_OK && i < run->k_count; i++)
        kl_add_field(run->job, list, "", fit_result(run, kl_best_fit(run, i), holds_labels), 0);
    return kl_delivered(run->job, list);
}

void kl_note_skipped_rows(const kl_kmeans_run *run)
{
    int64_t skipped =
        run->points.rows - (int64_t)kl_labelled_rows_in(&run->lloyd.all.stats, kl_best_fit(run, 0)->set);
    if (skipped > 0)
        kl_note(run->job, "rows with a missing value have label %s: %s of them", kl_no_label_name(run->job),
                kl_format_count(skipped).text);
}

/* Finds the standard deviations of a sample's columns, scaled as the points are. A sample is too small to
 * repay the device's passes. `work` is [2][column], and like `deviations` is zeroed. */
KL_INLINE void find_deviations(kl_dtype dtype, const kl_value *sample, const kl_points *points,
                               double *restrict deviations, double *restrict work)
{
    const int64_t columns = points->columns;
    double *counts = work, *means = work + columns;
    for (int64_t row = 0; row < sample->shape[0]; row++) {
        for (int64_t j = 0; j < columns; j++) {
            const double given = kl_read_real(sample->data, dtype, row * columns + j) * points->scale,
                         x = isnan(given) ? means[j] : given, step = x - means[j];
            counts[j] += isnan(given) ? 0 : 1;
            means[j] += step / KL_MAX(counts[j], 1); /* Welford's update */
            deviations[j] += step * (x - means[j]);
        }
    }
    for (int64_t j = 0; j < columns; j++) deviations[j] = sqrt(deviations[j] / KL_MAX(counts[j] - 1, 1));
}

/* The scales are judged on rows from all along the array. */
void kl_note_column_scales(const kl_points *points)
{
    kl_job *job = points->job;
    int64_t wanted = kl_affordable_rows(points, KL_MIN(points->rows, KL_MAX(128, 16384 / points->columns)));
    if (points->spherical || wanted < KL_MIN(points->rows, 16)) return;
    int64_t *rows = kl_allocate(job, wanted, sizeof *rows);
    for (int64_t i = 0; rows && i < wanted; i++) rows[i] = i * points->rows / wanted;
    kl_value *sample = kl_fetch_rows(job, points->array, points->columns, rows, wanted);
    kl_free(rows);
    double *spreads = kl_allocate(job, 3 * points->columns, sizeof *spreads);
    if (spreads) {
        KL_SPECIALISE(sample->dtype, find_deviations, sample, points, spreads, spreads + points->columns)
    }
    int64_t widest = -1, narrowest = -1;
    for (int64_t j = 0; spreads && j < points->columns; j++) {
        if (!(spreads[j] > 0)) continue;
        if (widest < 0 || spreads[j] > spreads[widest]) widest = j;
        if (narrowest < 0 || spreads[j] < spreads[narrowest]) narrowest = j;
    }
    const kl_texts *names = points->array->column_names;
    if (widest >= 0 && spreads[widest] >= 100 * spreads[narrowest])
        kl_note(job,
                "column scales differ: column %s spreads %.0f times as far as column %s, and so counts for "
                "far more. To weigh them alike, use scale first",
                names ? kl_text(names, widest) : kl_format_count(kl_caller_index(job, widest)).text,
                spreads[widest] / spreads[narrowest],
                names ? kl_text(names, narrowest) : kl_format_count(kl_caller_index(job, narrowest)).text);
    kl_free(spreads);
    kl_release(sample);
}

kl_status kl_kmeans(kl_job *job, kl_value *value, kl_fit_options options, kl_value **out)
{
    kl_kmeans_run run;
    kl_value *fits = NULL;
    if (kl_kmeans_open(&run, job, value, options, kl_kmeans_work(&options)) == KL_OK &&
        kl_kmeans_fit(&run, (kl_iteration_hook){0}) == KL_OK) {
        fits = kl_fit_results(&run);
        kl_note_skipped_rows(&run);
        kl_note_column_scales(&run.points);
    }
    kl_kmeans_close(&run);
    kl_deliver(job, fits ? kl_retain(fits->fields->value) : NULL, out);
    kl_release(fits);
    return job->status;
}
