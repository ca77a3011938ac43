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
    bool may_keep_labels; /* false if the rows are streamed, so that nothing can be kept for each */
    kl_buffer *page;      /* the rows last fetched, if the array is supplied */
    bool spherical;       /* `array` is then a copy with rows of length 1, as centroids must be too */

    /* Centroids, means and distances are all kept multiplied by this power of two. It is 1 unless squares
     * would otherwise overflow or vanish. */
    double scale;
    kl_limbs limbs, squares, roots; /* for summing coordinates, and squared and plain distances */
    kl_mirror origin;               /* see kernels/cluster/error_bound.h and kernels/cluster/silhouette.h */
    double gain;
} kl_points;

/* Also picks the device, for about `work` multiply-adds an element. Close the points whatever it returns. */
kl_status kl_points_open(kl_job *job, kl_value *value, kl_scoring scoring, double work, kl_points *points);

/* So many of the rows, drawn at random. Close them whatever it returns. */
kl_status kl_points_sample(const kl_points *all, int64_t rows, uint64_t seed, kl_points *sample);

/* Some rows of points that were open before, with the same scales. Close them whatever it returns. */
kl_status kl_points_reopen(kl_job *job, const kl_points *form, const double *origin, kl_part rows,
                           double work, kl_points *points);

void kl_points_close(kl_points *points);

static inline bool kl_is_own_row(const kl_points *points, int64_t row)
{
    return row >= points->source.own.first && row < points->source.own.end;
}

/* The rest are for all the ranks together, and for one thread, if the array is supplied. */

/* Gives a row as the array has it. It lasts until the next call. */
const void *kl_row_at(const kl_points *points, int64_t row);

/* Whether a row has no NaN. */
bool kl_is_complete(const kl_points *points, int64_t row);

/* Gives a row, scaled. */
void kl_read_row(const kl_points *points, int64_t row, double *values);

/* How many different complete rows there are, looking no further than for `enough`. */
int64_t kl_distinct_rows(const kl_points *points, int64_t enough);
