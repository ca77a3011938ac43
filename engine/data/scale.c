/* Bringing columns, or rows, to one scale. */
#include "engine/core/lazy.h"
#include "engine/core/operand.h"
#include "engine/core/parallel.h"
#include "engine/data/columns.h"
#include "engine/data/select.h"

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
    kl_begin_step(job, 0.5);
    kl_moments *moments = kl_moments_of(job, array, NULL, 1);
    kl_value *scales = kl_matrix(job, KL_UINT8, kl_columns(array), sizeof(column_scale));
    for (int64_t j = 0; scales && j < kl_columns(array); j++)
        ((column_scale *)scales->data)[j] =
            scaling == KL_ZSCORE
                ? (column_scale){moments[j].mean, kl_long_deviation(moments[j])}
                : (column_scale){moments[j].low, (long double)moments[j].high - moments[j].low};
    kl_free(moments);
    kl_begin_step(job, 1);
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
    if (made) made->table.matrix = kl_retain(numbers);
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
