#include "engine/data/columns.h"

#include "engine/core/grid.h"
#include "engine/core/operand.h"
#include "engine/core/parallel.h"
#include "engine/core/supply.h"
#include "engine/count/count.h"
#include "engine/data/select.h"

enum { STRIP = 16 };

/* Welford's update, in a type whose squares cannot overflow. */
static void take_in(kl_moments *moments, double value)
{
    if (isnan(value)) {
        moments->missing++;
        return;
    }
    moments->low = moments->count && moments->low < value ? moments->low : value;
    moments->high = moments->count && moments->high > value ? moments->high : value;
    moments->count++;
    long double step = value - moments->mean;
    moments->mean +=
        isfinite(step) ? step / (long double)moments->count : value; /* an infinite mean stays one */
    moments->squares += step * (value - moments->mean);
}

/* Chan, Golub and LeVeque's update. */
static void join_moments(kl_moments *all, kl_moments more)
{
    more.missing += all->missing;
    if (all->count == 0 || more.count == 0) {
        *all = more.count ? more : *all;
        all->missing = more.missing;
        return;
    }
    long double step = more.mean - all->mean,
                share = (long double)more.count / (long double)(all->count + more.count);
    *all = (kl_moments){all->count + more.count,
                        more.missing,
                        fmin(all->low, more.low),
                        fmax(all->high, more.high),
                        isfinite(step) ? all->mean + step * share : all->mean + more.mean,
                        all->squares + more.squares + step * step * share * (long double)all->count};
}

static void take_in_rows(kl_job *job, const kl_value *array, const kl_value *codes, kl_part rows,
                         kl_moments *moments)
{
    int64_t columns = kl_columns(array);
    kl_stretch buffer = {0};
    kl_walk at = kl_walk_over(job, array, (kl_part){rows.first * columns, rows.end * columns});
    for (at.step = KL_MIN(kl_round_up(at.step, columns), kl_piece_length(columns / 8) * columns);
         kl_walk_on(&at);) {
        int64_t count = at.count / columns;
        const int32_t *groups = codes ? kl_elements_at(job, codes, at.first / columns, count, &buffer) : NULL;
#pragma omp parallel for num_threads(job->threads) if (columns > STRIP && count > 256)
        for (int64_t strip = 0; strip < columns; strip += STRIP)
            for (int64_t i = 0; i < count; i++)
                for (int64_t j = strip; (!groups || groups[i] >= 0) && j < KL_MIN(strip + STRIP, columns);
                     j++)
                    take_in(&moments[(groups ? groups[i] : 0) * columns + j],
                            kl_read_real(at.data, array->dtype, i * columns + j));
    }
    kl_free(buffer.data);
}

/* The rows are cut into bands by their shape alone, and the bands joined in order, so the outcome does not
 * depend on the ranks. A band falls to the rank that has its first row. */
kl_moments *kl_moments_of(kl_job *job, const kl_value *array, const kl_value *codes, int64_t groups)
{
    enum { MOST_BANDS = 1024, LEAST_BAND = 4096, MOST_ENTRIES = 1 << 14 };
    int64_t rows = kl_rows(array), entries = groups * kl_columns(array);
    int64_t most = KL_MAX(1, KL_MIN(MOST_BANDS, MOST_ENTRIES / KL_MAX(entries, 1))),
            length = KL_MAX(LEAST_BAND, kl_divide_up(rows, most)),
            bands = KL_MAX(1, kl_divide_up(rows, length));
    kl_moments *moments = kl_allocate(job, bands * entries, sizeof *moments);
    kl_part own = kl_own_part(job, rows);
    for (int64_t band = kl_divide_up(own.first, length);
         entries > 0 && band * length < own.end && kl_advance(job, (double)band / (double)bands) == KL_OK;
         band++)
        take_in_rows(job, array, codes, (kl_part){band * length, KL_MIN((band + 1) * length, rows)},
                     moments + band * entries);
    kl_pool_ranks(job, moments, bands * entries * (int64_t)sizeof *moments);
    for (int64_t i = entries; job->status == KL_OK && i < bands * entries; i++)
        join_moments(&moments[i % entries], moments[i]);
    return moments;
}

double kl_deviation(kl_moments moments)
{
    return moments.count > 1 ? (double)sqrtl(moments.squares / (long double)(moments.count - 1))
                             : (double)NAN;
}

static kl_value *description(kl_job *job, const kl_grid *grid, const kl_moments *moments,
                             const kl_value *groups)
{
    static const char *const fields[] = {"count", "missing", "min", "max", "mean", "std"};
    int64_t count = grid->column_count * (groups ? kl_elements(groups) : 1);
    const char **names = kl_allocate(job, count, sizeof *names);
    kl_value *result = kl_result(job, KL_PLAIN_RESULT),
             *group = groups ? kl_vector(job, groups->dtype, count) : NULL;
    kl_value *column = grid->has_names ? NULL : kl_vector(job, KL_INT64, count), *lists[KL_LENGTH(fields)];
    for (int i = 0; i < KL_LENGTH(fields); i++)
        lists[i] = kl_vector(job, i < 2 ? KL_INT64 : KL_FLOAT64, count);
    if (group) group->symbols = kl_texts_retain(groups->symbols);
    for (int64_t i = 0; job->status == KL_OK && i < count; i++) {
        kl_moments one = moments[i];
        const double numbers[] = {(double)one.count, (double)one.missing, one.low,
                                  one.high,          (double)one.mean,    kl_deviation(one)};
        for (int f = 0; f < KL_LENGTH(fields); f++)
            kl_convert((int64_t *)lists[f]->data + i, lists[f]->dtype,
                       f < 2 || one.count ? &numbers[f] : &(const double){(double)NAN}, KL_FLOAT64, 0);
        names[i] = kl_text(grid->names, i % grid->column_count);
        if (column) ((int64_t *)column->data)[i] = i % grid->column_count;
        if (group) ((int64_t *)group->data)[i] = kl_integer_at(groups, i / grid->column_count);
    }
    kl_add_field(job, result, "group", group, KL_COLUMN);
    kl_add_field(job, result, "column", column ? column : kl_text_vector(job, names, count), KL_COLUMN);
    for (int i = 0; i < KL_LENGTH(fields); i++) kl_add_field(job, result, fields[i], lists[i], KL_COLUMN);
    kl_free(names);
    return result;
}

kl_status kl_describe(kl_job *job, kl_value *value, kl_value *by, kl_value **out)
{
    kl_value *array = kl_as_numbers(job, value), *groups = NULL, *codes = NULL, *result = NULL;
    if (!array || (by && kl_encode_labels(job, by, kl_rows(array), &groups, &codes) != KL_OK))
        return job->status;
    kl_moments *moments = kl_moments_of(job, array, codes, groups ? kl_elements(groups) : 1);
    kl_grid grid;
    if (kl_grid_of(job, array, &grid) == KL_OK) result = description(job, &grid, moments, groups);
    kl_grid_free(&grid);
    kl_free(moments);
    kl_release(groups);
    kl_release(codes);
    return kl_deliver(job, result, out);
}

/* A column's values have `origin` taken off, and are divided by `unit`. */
typedef struct {
    long double origin, unit;
} column_scale;

typedef struct {
    const kl_value *base;
    const column_scale *scales; /* NULL makes each row's length 1 */
    const void *from;
    void *to;
} scale_task;

static kl_dtype scaled_dtype(const kl_value *array)
{
    return array->dtype == KL_FLOAT32 ? KL_FLOAT32 : KL_FLOAT64;
}

static void scale_rows(void *state, int64_t first, int64_t end)
{
    const scale_task *task = state;
    kl_dtype dtype = task->base->dtype, wanted = scaled_dtype(task->base);
    int64_t columns = kl_columns(task->base);
    for (int64_t i = first; i < end; i++) {
        column_scale row = {0, 0};
        for (int64_t j = 0; !task->scales && j < columns; j++) {
            long double value = kl_read_real(task->from, dtype, i * columns + j);
            row.unit += isnan(value) ? 0 : value * value;
        }
        row.unit = sqrtl(row.unit);
        for (int64_t j = 0; j < columns; j++) {
            column_scale by = task->scales ? task->scales[j] : row;
            double value = kl_read_real(task->from, dtype, i * columns + j),
                   scaled = by.unit > 0 ? (double)((value - by.origin) / by.unit) : value - value;
            kl_convert((char *)task->to + (i * columns + j) * kl_dtype_size(wanted), wanted, &scaled,
                       KL_FLOAT64, 0);
        }
    }
}

static void scale_elements(kl_job *job, const kl_value *base, const kl_value *scales, const void *from,
                           int64_t first, int64_t count, void *to)
{
    (void)first;
    kl_in_parallel(job, count / KL_MAX(1, kl_columns(base)), 8 * kl_columns(base), scale_rows,
                   &(scale_task){base, scales ? scales->data : NULL, from, to});
}

/* As bytes. */
static kl_value *scales_of(kl_job *job, const kl_value *array, kl_scaling scaling)
{
    kl_stage(job, 0.5);
    kl_moments *moments = kl_moments_of(job, array, NULL, 1);
    kl_value *scales = kl_matrix(job, KL_UINT8, kl_columns(array), sizeof(column_scale));
    for (int64_t j = 0; scales && j < kl_columns(array); j++)
        ((column_scale *)scales->data)[j] =
            scaling == KL_ZSCORE
                ? (column_scale){moments[j].mean, kl_deviation(moments[j])}
                : (column_scale){moments[j].low, (long double)moments[j].high - moments[j].low};
    kl_free(moments);
    kl_stage(job, 1);
    return scales;
}

/* The table again, with the scaled matrix's columns in place of its numeric ones. */
static kl_value *with_numbers(kl_job *job, const kl_value *table, kl_value *numbers)
{
    kl_value *columns = NULL, *made = kl_container(job, KL_TABLE);
    if (made && kl_transpose(job, numbers, &columns) == KL_OK)
        made->row_names = kl_texts_retain(table->row_names);
    for (int64_t i = 0, next = 0, rows = kl_rows(table); job->status == KL_OK && i < table->field_count;
         i++) {
        kl_value *own = table->fields[i].value,
                 *column = own->symbols ? kl_retain(own) : kl_view(job, columns, next++ * rows, rows);
        if (column && column != own) column->row_names = kl_texts_retain(table->row_names);
        kl_add_field(job, made, table->fields[i].name, column, 0);
    }
    if (made) made->matrix = kl_retain(numbers);
    kl_release(columns);
    kl_release(numbers);
    return made;
}

kl_status kl_scale(kl_job *job, kl_value *value, kl_scaling scaling, kl_value **out)
{
    bool is_table = job->status == KL_OK && value->kind == KL_TABLE && kl_numeric_columns(value) > 0;
    kl_value *array = is_table ? kl_table_matrix(job, value) : kl_as_numbers(job, value);
    if (!array || kl_refuse_infinity(job, array, kl_columns(array)) != KL_OK) return job->status;
    kl_value *scales = scaling == KL_UNIT_ROWS ? NULL : scales_of(job, array, scaling),
             *scaled = kl_mapped(job, array, scaled_dtype(array), kl_columns(array), scale_elements, scales);
    kl_release(scales);
    if (is_table) {
        kl_value *whole = kl_in_memory(job, scaled);
        kl_release(scaled);
        scaled = whole;
    }
    return kl_deliver(job, is_table && scaled ? with_numbers(job, value, scaled) : scaled, out);
}
