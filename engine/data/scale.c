/* Bringing columns, or rows, to one scale. */
#include <assert.h>

#include "engine/core/computed.h"
#include "engine/core/operand.h"
#include "engine/data/columns.h"
#include "engine/data/moments.h"
#include "engine/data/rows.h"
#include "engine/data/select.h"
#include "engine/data/steps.h"
#include "engine/data/tables.h"

enum { ELEMENT_WORK = 32 };

typedef struct {
    kl_computed computed;
    kl_value *input, *scales, *divisors;
} column_scaling;

static void scale_columns(kl_job *job, const kl_computed *computed, kl_part rows, void *to,
                          kl_findings *found)
{
    (void)found;
    const column_scaling *own = (const column_scaling *)computed;
    kl_arena arena = {.job = job};
    const kl_row_reader reader = kl_row_reader_open(&arena, own->input, computed->columns, KL_AS_DENSE);
    kl_scale_pass pass = {kl_whole_on_device(job, own->scales), kl_whole_on_device(job, own->divisors), NULL,
                          computed->dtype};
    for (kl_row_cursor at = kl_rows_of(&reader, rows, ELEMENT_WORK); kl_next_rows(&at);) {
        pass.to = kl_place_of_row(computed, to, at.rows.block.first_row - rows.first);
        job->device->backend->scale_columns(job->device, at.rows.block, &pass);
    }
    kl_arena_free(&arena);
}

/* A constant column is centred to 0, and divided by 1. */
static void choose_scale(kl_moments moments, kl_scaling scaling, kl_column_scale *scale, kl_divisor *divisor)
{
    kl_double_double spread = moments.deviation;
    *scale = kl_centring_scale(moments, moments.unit);
    if (moments.squares == 0) {
        spread.high = 1;
    } else if (scaling == KL_MINMAX) {
        *scale = (kl_column_scale){moments.unit, moments.low * moments.unit, 0};
        spread = kl_two_sum(moments.high * moments.unit, -scale->origin);
    }
    *divisor = (kl_divisor){spread.high, spread.low, 1 / spread.high};
}

/* Adds each column's kl_column_scale and kl_divisor to the step, as rows of three numbers. */
static void fit_columns(kl_job *job, kl_value *array, kl_scaling scaling, kl_value *step)
{
    static_assert(sizeof(kl_column_scale) == 24 && sizeof(kl_divisor) == 24, "each is three float64");
    const int64_t columns = kl_columns(array);
    const kl_stage outer = kl_begin_stage(job, 0.6);
    kl_moments *moments = kl_moments_of(job, array, columns);
    kl_end_stage(job, outer);
    kl_refuse_infinite_columns(job, array, moments);
    kl_value *scales = kl_matrix(job, KL_FLOAT64, columns, 3),
             *divisors = kl_matrix(job, KL_FLOAT64, columns, 3);
    for (int64_t j = 0; divisors && j < columns; j++)
        choose_scale(moments[j], scaling, (kl_column_scale *)scales->data + j,
                     (kl_divisor *)divisors->data + j);
    kl_add_field(job, step, "scales", scales, 0);
    kl_add_field(job, step, "divisors", divisors, 0);
    kl_free(moments);
}

/* Returns the rows of one of a step's tables that belong to the array's columns. */
static kl_value *numbers_for(kl_job *job, const kl_value *step, const char *field, const kl_value *array)
{
    kl_value *all = kl_get(step, field);
    kl_texts *names = kl_step_reads(step);
    if (!names || !array->column_names || kl_are_same_texts(names, array->column_names))
        return kl_retain(all);
    kl_texts_index(job, names);
    kl_value *some = kl_matrix(job, KL_FLOAT64, kl_columns(array), 3);
    for (int64_t j = 0; some && j < kl_columns(array); j++)
        memcpy((double *)some->data + 3 * j,
               (const double *)all->data + 3 * kl_texts_find(names, kl_text(array->column_names, j)),
               3 * sizeof(double));
    return some;
}

static kl_value *with_scaled_columns(kl_job *job, kl_value *array, const kl_value *step)
{
    kl_value *scales = numbers_for(job, step, "scales", array),
             *divisors = numbers_for(job, step, "divisors", array);
    column_scaling *own =
        kl_computed_new(job, sizeof *own, scale_columns, kl_real_dtype(array), kl_columns(array));
    if (own) {
        own->input = kl_add_input(job, &own->computed, array, KL_DENSE_INPUT);
        own->scales = kl_add_input(job, &own->computed, scales, KL_UNCACHED_INPUT);
        own->divisors = kl_add_input(job, &own->computed, divisors, KL_UNCACHED_INPUT);
    }
    kl_release(scales);
    kl_release(divisors);
    kl_begin_step(job, 1);
    return kl_evaluated(
        job, kl_with_names_of(array, kl_computed_array(job, (kl_computed *)own, array->ndim, array->shape)),
        NULL);
}

static kl_value *with_scaled_rows(kl_job *job, kl_value *array, kl_scaling scaling)
{
    const kl_row_pass pass = {scaling == KL_UNIT_ROWS ? KL_ROW_NORM : KL_ROW_SUM, KL_WRITE_QUOTIENTS,
                              .dtype = kl_real_dtype(array)};
    kl_begin_step(job, 0.3);
    kl_refuse_infinite_rows(job, array);
    kl_begin_step(job, 1);
    if (kl_sparse_of(array)) return kl_divided_sparse_rows(job, array, pass);
    return kl_evaluated(job, kl_reduced_rows(job, array, kl_columns(array), pass), NULL);
}

/* Returns the table with the scaled matrix's columns in place of its numeric ones. */
static kl_value *with_numbers(kl_job *job, const kl_value *table, kl_value *numbers)
{
    kl_value *columns = kl_columns_as_rows(job, numbers), *made = kl_container(job, KL_TABLE);
    if (made) made->row_names = kl_texts_retain(table->row_names);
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

bool kl_scales_columns(const kl_value *step)
{
    return kl_get(step, "scales");
}

static kl_value *scaled_by(kl_job *job, const kl_value *step, kl_value *array)
{
    if (job->status != KL_OK) return NULL;
    return kl_scales_columns(step)
               ? with_scaled_columns(job, array, step)
               : with_scaled_rows(job, array, (kl_scaling)kl_integer_at(kl_get(step, "method"), 0));
}

kl_value *kl_repeat_scaling(kl_job *job, const kl_value *step, kl_value *matrix)
{
    kl_value *scaled = scaled_by(job, step, matrix);
    if (scaled && !scaled->column_names) scaled->column_names = kl_texts_retain(kl_step_reads(step));
    return scaled;
}

kl_status kl_scale(kl_job *job, kl_value *value, kl_scaling scaling, kl_value **out)
{
    bool is_table = job->status == KL_OK && value->kind == KL_TABLE && kl_numeric_columns(value) > 0;
    kl_value *array = is_table ? kl_table_matrix(job, value) : kl_as_numbers(job, value);
    if (!array || kl_choose_device(job, 3 * ELEMENT_WORK * (double)kl_stored_entries(array)) != KL_OK)
        return job->status;
    kl_value *step = kl_new_step(job, KL_SCALE_STEP, array);
    kl_add_field(job, step, "method", kl_integer(job, scaling), 0);
    if (scaling < KL_UNIT_ROWS) fit_columns(job, array, scaling, step);
    kl_value *scaled = scaled_by(job, step, array);
    if (is_table) {
        kl_value *whole = kl_in_memory(job, scaled);
        kl_release(scaled);
        scaled = whole;
    }
    kl_value *made = is_table && scaled ? with_numbers(job, value, scaled) : scaled;
    return kl_deliver(job, kl_remember(job, made, value, step), out);
}
