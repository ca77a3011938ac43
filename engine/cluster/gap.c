#include "engine/cluster/gap.h"

#include "engine/core/parallel.h"

enum { FOR_REFERENCES = 200 };

typedef struct {
    const double *widths;
    uint64_t stream;
    kl_value *rows;
    bool spherical;
} reference_task;

/* Draws uniform reference rows in the bounding box. Translation does not change inertia, so the box is moved
 * to the origin, except for spherical k-means. */
static void draw_reference(void *state, int64_t first, int64_t end)
{
    const reference_task *task = state;
    int64_t columns = kl_columns(task->rows);
    for (int64_t i = first; i < end; i++)
        ((double *)task->rows->data)[i] =
            kl_uniform(kl_random(task->stream, (uint64_t)i)) * task->widths[i % columns] +
            (task->spherical ? task->widths[columns + i % columns] : 0);
}

/* Writes the bounding box: every column's width, and then every column's minimum. Returns the number of rows
 * with no NaN. */
static int64_t find_box(const kl_points *points, double *box, double *row)
{
    int64_t columns = points->columns, complete = 0;
    for (int64_t i = 0; i < points->rows; i++) {
        if (!kl_is_complete(points, i)) continue;
        kl_read_row(points, i, row);
        for (int64_t j = 0; j < columns; j++) {
            box[j] = complete ? fmax(box[j], row[j]) : row[j];
            box[columns + j] = complete ? fmin(box[columns + j], row[j]) : row[j];
        }
        complete++;
    }
    for (int64_t j = 0; j < columns; j++) box[j] -= box[columns + j];
    return complete;
}

/* Fits one reference set, and adds the log of each k's inertia to its running mean and sum of squared
 * deviations, by Welford's update. `number` counts the references from 1. */
static void fit_reference(kl_job *job, kl_value *rows, kl_fit_options options, int number, double *means,
                          double *squares)
{
    kl_kmeans_run run;
    if (kl_kmeans_open(&run, job, rows, options, kl_kmeans_work(&options)) == KL_OK &&
        kl_kmeans_fit(&run, (kl_iteration_hook){0}) == KL_OK) {
        for (int i = 0; i < options.k_count; i++) {
            double value = log(i < run.k_count ? kl_unscaled_inertia(&run, kl_best_fit(&run, i)) : 0),
                   step = value - means[i];
            means[i] += step / number;
            squares[i] += step * (value - means[i]);
        }
    }
    kl_kmeans_close(&run);
}

kl_status kl_find_gaps(const kl_kmeans_run *run, kl_gap *gaps)
{
    kl_job *job = run->job;
    const kl_points *points = &run->points;
    const int count = run->k_count;
    kl_arena arena = {.job = job};
    double *box = kl_arena_alloc(&arena, 3 * points->columns, sizeof *box),
           *means = kl_arena_alloc(&arena, count, sizeof *means),
           *squares = kl_arena_alloc(&arena, count, sizeof *squares);
    int64_t *ks = kl_arena_alloc(&arena, count, sizeof *ks),
            rows = ks ? find_box(points, box, box + 2 * points->columns) : 0;
    for (int i = 0; ks && i < count; i++) ks[i] = kl_k_at(run, i);
    kl_fit_options options = run->options;
    options.ks = ks;
    options.k_count = count;
    if (options.seeding == KL_INIT_GIVEN) options.seeding = KL_INIT_KMEANS_PLUS_PLUS;

    kl_begin_step(job, 1);
    for (int number = 1; number <= options.references && job->status == KL_OK; number++) {
        kl_outer_step outer = kl_begin_inner_step(job);
        kl_value *drawn = kl_matrix(job, KL_FLOAT64, rows, points->columns);
        reference_task task = {box, kl_stream(kl_stream(options.seed, FOR_REFERENCES), (uint64_t)number),
                               drawn, points->spherical};
        if (drawn && kl_in_parallel(job, kl_elements(drawn), 4, draw_reference, &task) == KL_OK)
            fit_reference(job, drawn, options, number, means, squares);
        kl_release(drawn);
        kl_end_inner_step(job, outer);
        kl_advance(job, (double)number / options.references);
    }
    for (int i = 0; job->status == KL_OK && i < count; i++)
        gaps[i] = (kl_gap){means[i] - log(kl_best_fit(run, i)->inertia),
                           sqrt(squares[i] / options.references * (1 + 1.0 / options.references))};
    kl_arena_free(&arena);
    return job->status;
}
