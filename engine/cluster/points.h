/* An array made ready for clustering: checked, and with the scales that the passes need. */
#pragma once

#include "engine/cluster/cluster.h"
#include "engine/core/source.h"

typedef struct {
    kl_arena arena;
    kl_job *job;
    kl_value *array;
    kl_source source;
    int64_t rows, columns;
    bool has_missing;
    bool may_keep_labels; /* false if the rows are streamed: nothing is then stored per row */
    kl_buffer *page;      /* the rows last fetched, if the array is lazy */
    bool spherical;       /* `array` is a copy with unit-length rows; centroids are unit too */

    /* Centroids, means and distances are all kept multiplied by this power of two. It is 1 unless squares
     * would otherwise overflow or vanish. */
    double scale;
    kl_limbs limbs, squares, roots; /* for summing coordinates, and squared and plain distances */
    kl_mirror origin;               /* see kernels/cluster/error_bound.h and kernels/cluster/silhouette.h */
    double gain;
} kl_points;

/* Validates the array, and picks the device for about `work` multiply-adds an element. Close the points
 * whatever it returns. */
kl_status kl_points_open(kl_job *job, kl_value *value, kl_scoring scoring, double work, kl_points *points);

/* Opens a random sample of `rows` rows, which is lazy if memory cannot hold it. Close it whatever this
 * returns. */
kl_status kl_points_sample(const kl_points *all, int64_t rows, uint64_t seed, kl_points *sample);

/* Opens a range of rows of `form`, points that were open earlier, with the same scales. Close `points`
 * whatever this returns. */
kl_status kl_points_reopen(kl_job *job, const kl_points *form, const double *origin, kl_part rows,
                           double work, kl_points *points);

void kl_points_close(kl_points *points);

static inline bool kl_is_own_row(const kl_points *points, int64_t row)
{
    return row >= points->source.own.first && row < points->source.own.end;
}

/* If the array is lazy, every rank must call the functions below together, and from one thread. */

/* How many of `wanted` rows a sample may hold under the memory limit, and at least 1. */
int64_t kl_affordable_rows(const kl_points *points, int64_t wanted);

/* Returns a row, unscaled and in the array's type. The pointer is valid until the next call. */
const void *kl_row_at(const kl_points *points, int64_t row);

/* Whether a row has no NaN. */
bool kl_is_complete(const kl_points *points, int64_t row);

/* Writes a row to `values` as doubles, multiplied by `scale`. */
void kl_read_row(const kl_points *points, int64_t row, double *values);

/* Counts the distinct rows that have no NaN, stopping at `enough`. */
int64_t kl_distinct_rows(const kl_points *points, int64_t enough);
