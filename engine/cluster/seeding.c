#include "engine/cluster/seeding.h"

#include "engine/cluster/d2_sampling.h"
#include "engine/core/operand.h"
#include "engine/core/small_string.h"
#include "engine/core/wording.h"

enum { FOR_SEEDING = 100 };

const char *const kl_seeding_names[KL_INIT_GIVEN + 1] = {"kmeans++", "first"};

static int64_t complete_row_from(const kl_points *points, int64_t row)
{
    while (!kl_is_complete(points, row % points->rows)) row++;
    return row % points->rows;
}

static void seed_with_first_rows(kl_clusterings *all, kl_set set)
{
    int64_t row = -1;
    for (int32_t label = 0; label < set.k; label++) {
        row = complete_row_from(all->points, row + 1);
        kl_read_row(all->points, row, kl_centroid(all, set, label));
    }
}

/* Finds the column of `given` for each of the points'. Returns false unless both have the same names. */
static bool match_names(kl_job *job, const kl_texts *wanted, kl_texts *given, int64_t *places)
{
    if (!wanted || !given || wanted->count != given->count) return false;
    bool *is_taken = kl_allocate(job, given->count, sizeof *is_taken),
         matches = is_taken && kl_texts_index(job, given);
    for (int64_t j = 0; matches && j < wanted->count; j++) {
        places[j] =
            strcmp(kl_text(wanted, j), kl_text(given, j)) == 0 ? j : kl_texts_find(given, kl_text(wanted, j));
        matches = places[j] >= 0 && !is_taken[places[j]];
        if (matches) is_taken[places[j]] = true;
    }
    kl_free(is_taken);
    return matches;
}

/* Returns the column of `given` for each of the points': by name if they can be, and else by position. */
static int64_t *places_of_columns(const kl_points *points, const kl_value *given)
{
    kl_job *job = points->job;
    const kl_texts *names = points->array->column_names;
    int64_t *places = kl_allocate(job, points->columns, sizeof *places);
    if (!places || (points->columns > 1 && match_names(job, names, given->column_names, places)))
        return places;
    for (int64_t j = 0; j < points->columns; j++) places[j] = j;
    if (points->columns > 1 && (names || given->column_names))
        kl_note(job,
                "%s and the data do not have the same column names, so their columns are matched by position",
                kl_format_option(job, "init", "").text);
    return places;
}

static void seed_with_given(kl_clusterings *all, kl_set set, kl_value *value)
{
    kl_job *job = all->job;
    kl_value *given = kl_in_memory(job, kl_as_numbers(job, value));
    int64_t columns = all->points->columns, count = set.k * columns;
    if (!given) return;
    bool one_row = kl_is_vector(given) && (columns == 1 || kl_elements(given) == columns);
    if ((!one_row && kl_columns(given) != columns) || kl_elements(given) < count)
        kl_fail(job, KL_INVALID, "%s is %s, but k=%d on these rows needs %dx%ld",
                kl_format_option(job, "init", "").text, kl_format_shape(given->ndim, given->shape).text,
                set.k, set.k, columns);
    int64_t *places = places_of_columns(all->points, given);
    for (int64_t i = 0; job->status == KL_OK && i < count; i++) {
        const double coordinate = kl_real_at(given, i - i % columns + places[i % columns]);
        kl_centroid(all, set, 0)[i] = coordinate * all->points->scale;
        if (!isfinite(kl_centroid(all, set, 0)[i]))
            kl_fail(job, KL_INVALID, "row %ld of %s holds %g. Centroids must be finite",
                    kl_caller_index(job, i / columns), kl_format_option(job, "init", "").text, coordinate);
    }
    kl_free(places);
    kl_release(given);
}

static void seed_by_d2_sampling(kl_clusterings *all, kl_set set, uint64_t stream)
{
    const kl_points *points = all->points;
    const int64_t row = (int64_t)kl_below(kl_random(stream, 0), (uint64_t)points->rows);
    kl_read_row(points, complete_row_from(points, row), kl_centroid(all, set, 0));
    kl_draw_seeds(all, set, stream);
}

kl_status kl_seed(kl_clusterings *all, const kl_fit_options *options)
{
    kl_job *job = all->job;
    const kl_sets sets = all->sets.all;
    int replicates = options->replicates;
    for (int replicate = 0; replicate < replicates && job->status == KL_OK; replicate++) {
        kl_set largest = sets.host_list[sets.count - replicates + replicate];
        uint64_t stream = kl_stream(kl_stream(options->seed, FOR_SEEDING), (uint64_t)replicate);
        kl_stage outer = kl_begin_stage(job, 1.0 / (replicates - replicate));
        switch (options->seeding) {
        case KL_INIT_FIRST: seed_with_first_rows(all, largest); break;
        case KL_INIT_GIVEN:
            seed_with_given(all, largest, options->given);
            kl_set_centroids(all, largest, kl_centroid(all, largest, 0), 1);
            break;
        case KL_INIT_KMEANS_PLUS_PLUS: seed_by_d2_sampling(all, largest, stream); break;
        }
        kl_end_stage(job, outer);
        for (int slot = replicate; slot < largest.slot; slot += replicates)
            memcpy(kl_centroid(all, sets.host_list[slot], 0), kl_centroid(all, largest, 0),
                   (size_t)(sets.host_list[slot].k * all->points->columns) * sizeof(double));
    }
    if (options->seeding == KL_INIT_KMEANS_PLUS_PLUS) kl_clear_labels(&all->labels);
    return job->status;
}
