#include "engine/cluster/dither.h"

#include <omp.h>
#include <stdlib.h>

#include "engine/data/sample.h"

enum { FOR_SAMPLE = 400, FOR_DITHER };

typedef struct {
    double value;
    int64_t row;
} cell;

static int by_value(const void *a, const void *b)
{
    return (((const cell *)a)->value > ((const cell *)b)->value) -
           (((const cell *)a)->value < ((const cell *)b)->value);
}

/* A column with no tie among so many rows has too many levels for its steps to matter. */
static bool has_early_tie(const double *column, int64_t rows, int64_t stride)
{
    for (int64_t i = 1; i < KL_MIN(rows, 48); i++)
        for (int64_t earlier = 0; earlier < i; earlier++)
            if (column[i * stride] == column[earlier * stride]) return true;
    return false;
}

/* A value reaches halfway to the next one on each side. A step over twice as long as its other one is a true
 * gap, and on that side it reaches only as far as on the other. */
static void dither_column(double *column, int64_t rows, int64_t stride, uint64_t stream, cell *cells)
{
    for (int64_t row = 0; row < rows; row++) cells[row] = (cell){column[row * stride], row};
    qsort(cells, (size_t)rows, sizeof *cells, by_value);
    for (int64_t first = 0, end = 0; first < rows; first = end) {
        const double value = cells[first].value;
        while (end < rows && cells[end].value == value) end++;
        double below = first > 0 ? value - cells[first - 1].value : KL_INFINITY,
               above = end < rows ? cells[end].value - value : KL_INFINITY;
        if (end - first == 1 || end - first == rows) continue;
        if (below > 2 * above) below = above;
        if (above > 2 * below) above = below;
        for (const cell *tied = cells + first; tied < cells + end; tied++)
            column[tied->row * stride] +=
                (kl_uniform(kl_random(stream, (uint64_t)tied->row)) * (below + above) - below) / 2;
    }
}

kl_value *kl_dithered_sample(const kl_points *points, int64_t wanted, uint64_t seed)
{
    kl_job *job = points->job;
    const int64_t columns = points->columns;
    kl_value *drawn = kl_sample_rows(job, points->array, columns, wanted, kl_stream(seed, FOR_SAMPLE), NULL),
             *all = drawn ? kl_matrix(job, KL_FLOAT64, kl_rows(drawn), columns) : NULL;
    int64_t rows = 0;
    for (int64_t row = 0; all && row < kl_rows(all); row++) {
        double *to = (double *)all->data + rows * columns;
        bool is_complete = true;
        for (int64_t j = 0; j < columns; j++)
            is_complete &= !isnan(to[j] = kl_real_at(drawn, row * columns + j) * points->scale);
        rows += is_complete;
    }
    kl_release(drawn);
    kl_value *sample = all ? kl_view(job, all, 0, rows * columns) : NULL;
    kl_release(all);
    if (!sample) return NULL;
    sample->shape[0] = rows;
    sample->shape[sample->ndim++] = columns;
    const int threads = rows * columns > 1 << 15 ? (int)KL_MIN(job->threads, columns / 2 + 1) : 1;
    cell *cells = kl_allocate(job, threads * rows, sizeof *cells);
#pragma omp parallel for num_threads(threads) schedule(dynamic)
    for (int64_t j = 0; j < (cells ? columns : 0); j++)
        if (has_early_tie((double *)sample->data + j, rows, columns))
            dither_column((double *)sample->data + j, rows, columns,
                          kl_stream(kl_stream(seed, FOR_DITHER), (uint64_t)j),
                          cells + omp_get_thread_num() * rows);
    kl_free(cells);
    return kl_delivered(job, sample);
}
