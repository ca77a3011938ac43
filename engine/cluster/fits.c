#include "engine/cluster/fits.h"

#include "engine/cluster/exact.h"
#include "engine/core/words.h"

static int64_t sums_per_centroid(const kl_points *points)
{
    return points->digits.count * points->columns;
}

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
    fits->each = kl_take(arena, count, sizeof *fits->each);
    if (!fits->each || lay_out(fits, ks, &largest) != KL_OK) return job->status;

    int64_t centroids = fits->centroid_count, label_size = largest > KL_MOST_NARROW_K ? 4 : 1;
    kl_source_allow(&fits->source, count * label_size);
    fits->labels = kl_matrix(job, label_size == 4 ? KL_INT32 : KL_UINT8, count, points->rows);
    if (!fits->labels) return job->status;
    fits->label_memory = kl_mirror_of(arena, fits->labels->data, kl_bytes(fits->labels));
    fits->labels_before = kl_take_on_device(arena, count * fits->source.most_rows, label_size);
    fits->centroids = kl_take_mirror(arena, centroids * points->columns, sizeof(double));
    fits->totals =
        kl_take_mirror(arena, centroids * (sums_per_centroid(points) + 1) + count, sizeof(int64_t));
    fits->sets = kl_take_mirror(arena, count, sizeof(kl_set));
    fits->means = kl_take_mirror(arena, centroids * points->columns, sizeof(kl_mean));
    fits->clusters = kl_take_mirror(arena, centroids, sizeof(kl_cluster));
    fits->radii = kl_take(arena, centroids, sizeof *fits->radii);
    kl_fill(job, fits->label_memory, 0xff);
    if (job->status != KL_OK) return job->status;
    fits->sums = fits->totals.host;
    fits->sizes = fits->sums + centroids * sums_per_centroid(points);
    fits->moved = fits->sizes + centroids;
    return KL_OK;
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

kl_mean kl_mean_of(const kl_fits *fits, int32_t centroid, int64_t column)
{
    const kl_points *points = fits->points;
    return kl_exact_quotient(fits->sums + centroid * sums_per_centroid(points) + column, points->columns,
                             points->digits, (double)fits->sizes[centroid], points->scale);
}

kl_sets kl_choose_sets(kl_fits *fits, kl_fit_state from, kl_fit_state to)
{
    kl_set *list = fits->sets.host;
    int count = 0;
    for (int i = 0; i < fits->count; i++)
        if (fits->each[i].state >= from && fits->each[i].state <= to) list[count++] = fits->each[i].set;
    if (count) kl_push(fits->job, fits->sets);
    return (kl_sets){fits->sets.device, list, count, fits->centroid_count};
}

double kl_clusters_in(kl_sets sets)
{
    double clusters = 0;
    for (int s = 0; s < sets.count; s++) clusters += sets.host_list[s].k;
    return clusters;
}

kl_labels kl_labels_from(const kl_fits *fits, int64_t row)
{
    int64_t size = kl_dtype_size(fits->labels->dtype);
    return (kl_labels){(char *)fits->label_memory.device + row * size, fits->points->rows, size > 1};
}

kl_move_pass kl_move_pass_for(const kl_fits *fits, kl_sets sets, int64_t first_row, void *before)
{
    int64_t *sums = fits->totals.device;
    kl_labels labels = kl_labels_from(fits, first_row);
    return (kl_move_pass){sets,
                          labels,
                          {before, fits->source.most_rows, labels.wide},
                          fits->points->digits,
                          sums,
                          sums + (fits->sizes - fits->sums),
                          sums + (fits->moved - fits->sums)};
}

kl_status kl_fits_take_labels(kl_fits *fits)
{
    kl_job *job = fits->job;
    kl_push(job, fits->label_memory);
    kl_sets sets = kl_choose_sets(fits, KL_RUNNING, KL_RUNNING);
    kl_cost cost = {.work = 32 * (double)(fits->points->columns + 4) * sets.count};
    for (kl_cursor at = kl_blocks(&fits->source, cost); kl_next_block(&at);) {
        kl_move_pass pass = kl_move_pass_for(fits, sets, at.block.first_row, NULL);
        job->device->backend->move(job->device, at.block, &pass);
    }
    for (int i = 0; i < fits->count; i++) fits->each[i].state = KL_FINISHED;
    return kl_pull(job, fits->totals);
}

int64_t kl_draw_row(kl_fits *fits, const kl_fit *fit, kl_draw_pass pass)
{
    kl_job *job = fits->job;
    kl_arena arena = {.job = job};
    kl_mirror winners = kl_take_mirror(&arena, KL_WINNERS, sizeof(kl_winner));
    pass.scale = fits->points->scale;
    pass.centroids = (const double *)fits->centroids.device + fit->set.first * fits->points->columns;
    pass.winners = winners.device;
    for (kl_cursor at = kl_blocks(&fits->source, (kl_cost){.work = 32 * (double)(fits->points->columns + 4)});
         kl_next_block(&at);) {
        pass.labels = kl_labels_from(fits, fit->set.slot * fits->points->rows + at.block.first_row);
        job->device->backend->draw(job->device, at.block, &pass);
    }
    kl_winner best = {0, -1};
    if (kl_pull(job, winners) == KL_OK)
        for (int i = 0; i < KL_WINNERS; i++) best = kl_better(best, ((const kl_winner *)winners.host)[i]);
    kl_arena_free(&arena);
    return best.row;
}

kl_value *kl_fit_result(kl_fits *fits, const kl_fit *fit, bool copy_labels)
{
    kl_job *job = fits->job;
    const kl_points *points = fits->points;
    kl_value *centroids = kl_matrix(job, KL_FLOAT64, fit->set.k, points->columns);
    for (int64_t i = 0; centroids && i < kl_elements(centroids); i++)
        ((double *)centroids->data)[i] = kl_centroid(fits, fit, 0)[i] / points->scale;

    if (centroids && kl_columns(points->array) == points->columns)
        centroids->column_names = kl_texts_retain(points->array->column_names);

    kl_value *labels = kl_view(job, fits->labels, fit->set.slot * points->rows, points->rows);
    if (labels && copy_labels) {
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
    kl_add_field(job, result, "labels", labels,
                 KL_LONG | (fits->labels->dtype == KL_UINT8 ? KL_NARROWED : 0));
    return result;
}
