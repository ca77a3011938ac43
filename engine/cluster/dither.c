#include "engine/cluster/dither.h"

#include <omp.h>
#include <stdlib.h>

#include "engine/data/sample.h"

enum { FOR_SAMPLE = 400, FOR_DITHER, EARLY_ROWS = 48, FEW_VALUES = 16 };

typedef struct {
    double value;
    int64_t row;
} cell;

/* Ties go by row, so that the order is the same with any qsort. */
static int by_value(const void *a, const void *b)
{
    const cell *x = a, *y = b;
    return x->value != y->value ? (x->value > y->value) - (x->value < y->value)
                                : (x->row > y->row) - (x->row < y->row);
}

/* A column with no tie among so many rows has too many levels for its steps to matter. */
static bool has_early_tie(const double *column, int64_t rows, int64_t stride)
{
    for (int64_t i = 1; i < KL_MIN(rows, EARLY_ROWS); i++)
        for (int64_t earlier = 0; earlier < i; earlier++)
            if (column[i * stride] == column[earlier * stride]) return true;
    return false;
}

static int64_t end_of_ties(const cell *cells, int64_t first, int64_t rows)
{
    int64_t end = first;
    while (end < rows && cells[end].value == cells[first].value) end++;
    return end;
}

/* Rounds a stray value in sorted cells to its nearer neighbour. A stray, such as the mean that filled a
 * flag's missing cells, is much rarer than both neighbours, which lie about one of their usual steps apart.
 */
static void round_strays(cell *cells, int64_t rows)
{
    for (int64_t low = 0, first = end_of_ties(cells, 0, rows), high;
         (high = end_of_ties(cells, first, rows)) < rows; low = first, first = high) {
        const int64_t end = end_of_ties(cells, high, rows);
        const double below = cells[low].value, above = cells[high].value, step = above - below;
        if (2 * (high - first) >= KL_MIN(first - low, end - high) ||
            (low > 0 && step > 1.5 * (below - cells[low - 1].value)) ||
            (end < rows && step > 1.5 * (cells[end].value - above)))
            continue;
        const double nearer = cells[first].value - below < step / 2 ? below : above;
        for (int64_t i = first; i < high; i++) cells[i].value = nearer;
        first = nearer == above ? first : high;
        high = end;
    }
}

/* A value reaches halfway to the next one on each side. A step over twice as long as its other one is a true
 * gap, and on that side it reaches only as far as on the other. Returns how many values there were. */
static int64_t dither_column(double *column, int64_t rows, int64_t stride, uint64_t stream, cell *cells)
{
    for (int64_t row = 0; row < rows; row++) cells[row] = (cell){column[row * stride], row};
    qsort(cells, (size_t)rows, sizeof *cells, by_value);
    round_strays(cells, rows);
    int64_t values = 0;
    for (int64_t first = 0, end; first < rows; first = end, values++) {
        const double value = cells[first].value;
        end = end_of_ties(cells, first, rows);
        double below = first > 0 ? value - cells[first - 1].value : KL_INFINITY,
               above = end < rows ? cells[end].value - value : KL_INFINITY;
        if (end - first == 1 || end - first == rows) continue;
        if (below > 2 * above) below = above;
        if (above > 2 * below) above = below;
        for (const cell *tied = cells + first; tied < cells + end; tied++)
            column[tied->row * stride] =
                value + (kl_uniform(kl_random(stream, (uint64_t)tied->row)) * (below + above) - below) / 2;
    }
    return values;
}

static int threads_for(const kl_job *job, int64_t cells)
{
    return cells > 1 << 15 ? job->threads : 1;
}

static bool dither_columns(kl_job *job, double *data, int64_t rows, int64_t columns, uint64_t seed)
{
    const int threads = threads_for(job, rows * columns);
    cell *cells = kl_allocate(job, threads * rows, sizeof *cells);
    bool has_steps = false;
#pragma omp parallel for num_threads(threads) schedule(dynamic) reduction(| : has_steps)
    for (int64_t j = 0; j < (cells ? columns : 0); j++) {
        if (!has_early_tie(data + j, rows, columns)) continue;
        const int64_t values =
            dither_column(data + j, rows, columns, kl_stream(kl_stream(seed, FOR_DITHER), (uint64_t)j),
                          cells + omp_get_thread_num() * rows);
        has_steps |= values > 1 && values <= FEW_VALUES;
    }
    kl_free(cells);
    return has_steps;
}

/* Gives each row its number among its copies, counted from 0, and returns how many copies the median
 * distinct row has. `cells` has a place for each row, and is left with the distinct ones first. */
static int64_t number_copies(const kl_job *job, const double *data, int64_t rows, int64_t columns,
                             cell *cells, int32_t *numbers)
{
#pragma omp parallel for num_threads(threads_for(job, rows *columns))
    for (int64_t row = 0; row < rows; row++) {
        uint64_t hash = 0;
        for (int64_t j = 0; j < columns; j++)
            hash += kl_random(kl_bits_of(data[row * columns + j]), (uint64_t)j);
        cells[row] = (cell){(double)(hash >> 11), row};
    }
    qsort(cells, (size_t)rows, sizeof *cells, by_value);
    int64_t distinct = 0;
    for (int64_t first = 0, end = 0; first < rows; first = end) {
        for (; end < rows && cells[end].value == cells[first].value; end++)
            numbers[cells[end].row] = (int32_t)(end - first);
        cells[distinct++] = (cell){(double)(end - first), cells[first].row};
    }
    if (distinct < EARLY_ROWS || 3 * distinct > 2 * rows) return 1;
    qsort(cells, (size_t)distinct, sizeof *cells, by_value);
    return (int64_t)cells[distinct / 2].value;
}

/* Rounding makes rows equal too, but then every column has ties among rows that differ. */
static bool has_untied_column(const double *data, int64_t columns, const cell *distinct)
{
    for (int64_t j = 0; j < columns; j++) {
        double column[EARLY_ROWS];
        for (int i = 0; i < EARLY_ROWS; i++) column[i] = data[distinct[i].row * columns + j];
        if (!has_early_tie(column, EARLY_ROWS, 1)) return true;
    }
    return false;
}

/* Keeps one of each row for every so many copies as the median row has, and returns how many are kept. */
static int64_t thin_copies(kl_job *job, double *data, int64_t rows, int64_t columns)
{
    cell *cells = kl_allocate(job, rows, sizeof *cells);
    int32_t *numbers = kl_allocate(job, rows, sizeof *numbers);
    const int64_t usual =
        numbers && columns > 1 ? number_copies(job, data, rows, columns, cells, numbers) : 1;
    int64_t kept = usual > 1 && has_untied_column(data, columns, cells) ? 0 : rows;
    for (int64_t row = kept; row < rows; row++)
        if (numbers[row] == 0 || (numbers[row] >= usual && numbers[row] % usual == usual - 1))
            memmove(data + kept++ * columns, data + row * columns, (size_t)columns * sizeof *data);
    kl_free(numbers);
    kl_free(cells);
    return kept;
}

/* Writes the rows that have no missing value, times `scale`, and returns how many they are. */
static int64_t scale_complete_rows(const kl_job *job, const kl_value *drawn, double scale, double *to)
{
    const int64_t rows = drawn->shape[0], columns = drawn->shape[1];
    bool has_missing = false;
#pragma omp parallel for num_threads(threads_for(job, rows *columns)) reduction(| : has_missing)
    for (int64_t at = 0; at < rows * columns; at++)
        has_missing |= isnan(to[at] = kl_real_at(drawn, at) * scale);
    if (!has_missing) return rows;
    int64_t kept = 0;
    for (int64_t row = 0; row < rows; row++) {
        bool is_complete = true;
        for (int64_t j = 0; j < columns; j++)
            is_complete &= !isnan(to[kept * columns + j] = to[row * columns + j]);
        kept += is_complete;
    }
    return kept;
}

kl_dithered kl_dithered_sample(const kl_points *points, int64_t wanted, uint64_t seed)
{
    kl_job *job = points->job;
    const int64_t columns = points->columns;
    kl_value *drawn = kl_sample_rows(job, points->array, columns, wanted, kl_stream(seed, FOR_SAMPLE), NULL),
             *all = drawn ? kl_unset_array(job, KL_FLOAT64, 2, drawn->shape) : NULL;
    kl_dithered sample = {0};
    if (all) sample.drawn = scale_complete_rows(job, drawn, points->scale, all->data);
    kl_release(drawn);
    if (!all) return sample;
    const int64_t rows = thin_copies(job, all->data, sample.drawn, columns);
    sample.has_steps = dither_columns(job, all->data, rows, columns, seed);
    sample.rows = kl_view(job, all, 0, rows * columns);
    kl_release(all);
    if (!sample.rows) return sample;
    sample.rows->shape[0] = rows;
    sample.rows->shape[sample.rows->ndim++] = columns;
    return sample;
}
