/* The gap statistic (Tibshirani, Walther and Hastie, 2001): how far the log of the inertia falls below what
 * it is for uniform rows in the same bounding box. */
#include "engine/cluster/fits.h"
#include "engine/core/parallel.h"

enum { FOR_REFERENCES = 200 };

typedef struct {
    const double *widths;
    uint64_t stream;
    kl_value *rows;
    bool spherical;
} reference_task;

/* A box can be anywhere, so it is put at the origin, unless directions are what is clustered. */
static void draw_reference(void *state, int64_t first, int64_t end)
{
    const reference_task *task = state;
    int64_t columns = kl_columns(task->rows);
    for (int64_t i = first; i < end; i++)
        ((double *)task->rows->data)[i] =
            kl_uniform(kl_random(task->stream, (uint64_t)i)) * task->widths[i % columns] +
            (task->spherical ? task->widths[columns + i % columns] : 0);
}

/* box: each column's width, and then its least value. Gives the number of complete rows. */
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

kl_status kl_find_gaps(kl_points *points, kl_fit *const *best, int count, kl_fit_options options)
{
    kl_job *job = points->job;
    kl_arena arena = {.job = job};
    double *box = kl_arena_alloc(&arena, 3 * points->columns, sizeof *box),
           *logs = kl_arena_alloc(&arena, count, sizeof *logs),
           *spreads = kl_arena_alloc(&arena, count, sizeof *spreads);
    int64_t *ks = kl_arena_alloc(&arena, count, sizeof *ks),
            rows = ks ? find_box(points, box, box + 2 * points->columns) : 0;
    for (int i = 0; ks && i < count; i++) ks[i] = best[i]->set.k;
    options.ks = ks;
    options.k_count = count;
    if (options.seeding == KL_INIT_GIVEN) options.seeding = KL_INIT_KMEANS_PLUS_PLUS;

    /* Each reference is a whole job's progress of its own, so only this loop reports. */
    kl_begin_step(job, 1);
    for (int reference = 1; reference <= options.references && job->status == KL_OK; reference++) {
        kl_outer_step outer = kl_begin_inner_step(job);
        kl_value *drawn = kl_matrix(job, KL_FLOAT64, rows, points->columns), *inertia = NULL;
        reference_task task = {box, kl_stream(kl_stream(options.seed, FOR_REFERENCES), (uint64_t)reference),
                               drawn, points->spherical};
        if (drawn) kl_in_parallel(job, kl_elements(drawn), 4, draw_reference, &task);
        if (job->status == KL_OK) kl_inertias(job, drawn, options, &inertia);
        for (int i = 0; inertia && i < count; i++) { /* Welford's update */
            double value = log(i < kl_elements(inertia) ? kl_real_at(inertia, i) : 0), step = value - logs[i];
            logs[i] += step / reference;
            spreads[i] += step * (value - logs[i]);
        }
        kl_release(inertia);
        kl_release(drawn);
        kl_end_inner_step(job, outer);
        kl_advance(job, (double)reference / options.references);
    }
    for (int i = 0; job->status == KL_OK && i < count; i++) {
        best[i]->scores[KL_BY_GAP] = logs[i] - log(best[i]->inertia);
        best[i]->gap_error = sqrt(spreads[i] / options.references * (1 + 1.0 / options.references));
    }
    kl_arena_free(&arena);
    return job->status;
}
