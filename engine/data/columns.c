#include "engine/data/columns.h"

#include "engine/core/grid.h"
#include "engine/core/memory.h"
#include "engine/core/operand.h"
#include "engine/core/parallel.h"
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

kl_moments *kl_moments_of(kl_job *job, const kl_value *array, const int32_t *codes, int64_t groups)
{
    int64_t columns = kl_columns(array), rows = kl_rows(array), band = kl_piece_length(columns / 8);
    kl_moments *moments = kl_allocate(job, groups * columns, sizeof *moments);
    for (int64_t first = 0; first < rows && kl_check(job) == KL_OK; first += band) {
#pragma omp parallel for num_threads(job->threads) if (columns > STRIP && rows > 1024)
        for (int64_t strip = 0; strip < columns; strip += STRIP)
            for (int64_t i = first; i < KL_MIN(first + band, rows); i++)
                for (int64_t j = strip; (!codes || codes[i] >= 0) && j < KL_MIN(strip + STRIP, columns); j++)
                    take_in(&moments[(codes ? codes[i] : 0) * columns + j],
                            kl_real_at(array, i * columns + j));
    }
    return moments;
}

double kl_deviation(kl_moments moments)
{
    return moments.count > 1 ? (double)sqrtl(moments.squares / (long double)(moments.count - 1))
                             : (double)NAN;
}

bool kl_make_unit(double *vector, int64_t length)
{
    double largest = 0, sum = 0;
    for (int64_t j = 0; j < length; j++) largest = fmax(largest, fabs(vector[j]));
    for (int64_t j = 0; j < length; j++) sum += vector[j] / largest * (vector[j] / largest);
    if (!(sum >= 1)) return false;
    for (int64_t j = 0; j < length; j++) vector[j] = vector[j] / largest / sqrt(sum);
    return true;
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
    kl_moments *moments =
        kl_moments_of(job, array, codes ? codes->data : NULL, groups ? kl_elements(groups) : 1);
    kl_grid grid;
    if (kl_grid_of(job, array, &grid) == KL_OK) result = description(job, &grid, moments, groups);
    kl_grid_free(&grid);
    kl_free(moments);
    kl_release(groups);
    kl_release(codes);
    return kl_deliver(job, result, out);
}

typedef struct {
    const kl_value *from;
    kl_value *to;
    kl_scaling scaling;
    const kl_moments *moments;
} scale_task;

static void scale_rows(void *state, int64_t first, int64_t end)
{
    const scale_task *task = state;
    int64_t columns = kl_columns(task->from);
    for (int64_t i = first; i < end; i++) {
        long double length = 0;
        for (int64_t j = 0; task->scaling == KL_UNIT_ROWS && j < columns; j++) {
            long double value = kl_real_at(task->from, i * columns + j);
            length += isnan(value) ? 0 : value * value;
        }
        length = sqrtl(length);
        for (int64_t j = 0; j < columns; j++) {
            const kl_moments *column = task->moments + (task->moments ? j : 0);
            long double origin = task->scaling == KL_UNIT_ROWS ? 0
                                 : task->scaling == KL_ZSCORE  ? column->mean
                                                               : column->low;
            long double unit = task->scaling == KL_UNIT_ROWS ? length
                               : task->scaling == KL_ZSCORE  ? column->squares
                                                             : (long double)column->high - column->low;
            double value = kl_real_at(task->from, i * columns + j),
                   scaled = unit > 0 ? (double)((value - origin) / unit) : value - value;
            kl_convert((char *)task->to->data + (i * columns + j) * kl_dtype_size(task->to->dtype),
                       task->to->dtype, &scaled, KL_FLOAT64, 0);
        }
    }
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
    const kl_value *array = is_table ? kl_table_matrix(job, value) : kl_as_numbers(job, value);
    if (!array || kl_refuse_infinity(job, array, kl_columns(array)) != KL_OK) return job->status;
    kl_moments *moments = scaling == KL_UNIT_ROWS ? NULL : kl_moments_of(job, array, NULL, 1);
    for (int64_t j = 0; moments && j < kl_columns(array); j++)
        moments[j].squares = kl_deviation(moments[j]); /* as scale_rows wants it */
    kl_value *scaled =
        kl_array(job, array->dtype == KL_FLOAT32 ? KL_FLOAT32 : KL_FLOAT64, array->rank, array->shape);
    if (scaled) {
        scaled->row_names = kl_texts_retain(array->row_names);
        scaled->column_names = kl_texts_retain(array->column_names);
        kl_in_parallel(job, kl_rows(array), 8 * kl_columns(array), scale_rows,
                       &(scale_task){array, scaled, scaling, moments});
    }
    kl_free(moments);
    return kl_deliver(job, is_table && scaled ? with_numbers(job, value, scaled) : scaled, out);
}
