/* Starting centroids. One sequence of rows seeds every k by its prefixes. */
#include "engine/cluster/fits.h"
#include "engine/core/operand.h"
#include "engine/core/small_string.h"

enum { FOR_SEEDING = 100 };

const char *const kl_seeding_names[KL_INIT_GIVEN + 1] = {"kmeans++", "first"};

static int64_t complete_row_from(const kl_points *points, int64_t row)
{
    while (!kl_is_complete(points, row % points->rows)) row++;
    return row % points->rows;
}

static void seed_with_first_rows(kl_fits *fits, const kl_fit *fit)
{
    int64_t row = -1;
    for (int32_t label = 0; label < fit->set.k; label++) {
        row = complete_row_from(fits->points, row + 1);
        kl_read_row(fits->points, row, kl_centroid(fits, fit, label));
    }
}

static void seed_with_given(kl_fits *fits, const kl_fit *fit, kl_value *value)
{
    kl_job *job = fits->job;
    kl_value *given = kl_in_memory(job, kl_as_numbers(job, value));
    int64_t columns = fits->points->columns, count = fit->set.k * columns;
    if (!given) return;
    bool one_row = kl_is_vector(given) && (columns == 1 || kl_elements(given) == columns);
    if ((!one_row && kl_columns(given) != columns) || kl_elements(given) < count)
        kl_fail(job, KL_INVALID, "init= is %s, but k=%d on these rows needs %dx%ld",
                kl_format_shape(given->ndim, given->shape).text, fit->set.k, fit->set.k, columns);
    for (int64_t i = 0; job->status == KL_OK && i < count; i++) {
        kl_centroid(fits, fit, 0)[i] = kl_real_at(given, i) * fits->points->scale;
        if (!isfinite(kl_centroid(fits, fit, 0)[i]))
            kl_fail(job, KL_INVALID, "row %ld of init= holds %g. Centroids must be finite", i / columns,
                    kl_real_at(given, i));
    }
    kl_release(given);
}

/* k-means++ (Arthur and Vassilvitskii, 2007). Each row's label is its nearest seed so far. */
static void seed_by_distance(kl_fits *fits, const kl_fit *fit, uint64_t stream, double progress)
{
    const kl_points *points = fits->points;
    kl_job *job = fits->job;
    int64_t row = complete_row_from(points, (int64_t)kl_below(kl_random(stream, 0), (uint64_t)points->rows));
    for (int32_t label = 0; job->status == KL_OK; label++) {
        kl_put_centroid_on_row(fits, fit, label, row);
        if (label + 1 == fit->set.k) break;
        kl_begin_step(job, job->progress + progress / fit->set.k);
        int64_t drawn = kl_draw_row(fits, fit, label + 1,
                                    (kl_sample_pass){.newest = label,
                                                     .random = true,
                                                     .stream = kl_stream(stream, (uint64_t)label + 1)})
                            .row;
        if (drawn >= 0) row = drawn;
    }
}

kl_status kl_seed(kl_fits *fits, const kl_fit_options *options)
{
    int replicates = options->replicates;
    for (int replicate = 0; replicate < replicates && fits->job->status == KL_OK; replicate++) {
        kl_fit *largest = &fits->each[fits->count - replicates + replicate];
        uint64_t stream = kl_stream(kl_stream(options->seed, FOR_SEEDING), (uint64_t)replicate);
        switch (options->seeding) {
        case KL_INIT_FIRST: seed_with_first_rows(fits, largest); break;
        case KL_INIT_GIVEN:
            seed_with_given(fits, largest, options->given);
            kl_start_fit(fits, largest, kl_centroid(fits, largest, 0), 1);
            break;
        case KL_INIT_KMEANS_PLUS_PLUS: seed_by_distance(fits, largest, stream, 0.05 / replicates); break;
        }
        for (const kl_fit *fit = fits->each + replicate; fit < largest; fit += replicates)
            memcpy(kl_centroid(fits, fit, 0), kl_centroid(fits, largest, 0),
                   (size_t)(fit->set.k * fits->points->columns) * sizeof(double));
    }
    if (options->seeding == KL_INIT_KMEANS_PLUS_PLUS) kl_fill(fits->job, fits->label_memory, 0xff);
    if (fits->count > replicates) fits->seed_step = replicates;
    return fits->job->status;
}
