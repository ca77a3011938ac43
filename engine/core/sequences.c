#include "engine/core/sequences.h"

#include "engine/core/grid.h"
#include "engine/core/memory.h"
#include "engine/core/operand.h"
#include "engine/core/text_column.h"

kl_value *kl_cut_into_sequences(kl_job *job, kl_value *elements, kl_value *starts)
{
    if (elements) elements->kind = KL_SEQUENCES;
    kl_add_field(job, elements, "starts", starts, 0);
    return kl_delivered(job, elements);
}

/* Writes a vector's elements as numbers in `symbols`, which gains the vector's own. */
static void pool_codes(kl_job *job, const kl_value *vector, kl_texts *symbols, int32_t *to, int64_t stride)
{
    const kl_texts *own = vector->symbols;
    const int64_t count = own ? own->count : 0;
    int32_t *numbers = kl_allocate(job, count, sizeof *numbers);
    for (int64_t i = 0; numbers && i < count; i++)
        numbers[i] = kl_texts_intern(job, symbols, kl_text(own, i), kl_text_length(own, i));
    for (int64_t i = 0, length = kl_check(job) == KL_OK ? kl_elements(vector) : 0; i < length; i++) {
        const int64_t code = own ? kl_integer_at(vector, i) : -1;
        to[i * stride] = code >= 0 && code < count ? numbers[code] : -1;
    }
    kl_free(numbers);
}

kl_value *kl_text_matrix(kl_job *job, const kl_value *table)
{
    kl_value *matrix = kl_matrix(job, KL_INT32, kl_rows(table), table->field_count);
    if (!matrix) return NULL;
    matrix->symbols = kl_texts_new(job);
    for (int j = 0; j < table->field_count; j++)
        pool_codes(job, table->fields[j].value, matrix->symbols, (int32_t *)matrix->data + j,
                   table->field_count);
    if (job->status == KL_OK) kl_texts_sort(job, matrix->symbols, matrix->data, kl_elements(matrix));
    return kl_delivered(job, matrix);
}

static kl_value *joined_texts(kl_job *job, const kl_value *list, const int64_t *starts)
{
    kl_value *all = kl_vector(job, KL_INT32, starts[list->field_count]);
    if (!all) return NULL;
    all->symbols = kl_texts_new(job);
    for (int i = 0; i < list->field_count; i++)
        pool_codes(job, list->fields[i].value, all->symbols, (int32_t *)all->data + starts[i], 1);
    if (job->status == KL_OK) kl_texts_sort(job, all->symbols, all->data, kl_elements(all));
    return all;
}

static kl_value *joined_numbers(kl_job *job, const kl_value *list, const int64_t *starts, kl_dtype dtype)
{
    kl_value *all = kl_vector(job, dtype, starts[list->field_count]);
    for (int i = 0; all && i < list->field_count; i++) {
        const kl_value *one = list->fields[i].value;
        for (int64_t at = starts[i]; at < starts[i + 1]; at++)
            kl_convert((char *)all->data + starts[i] * kl_dtype_size(dtype), dtype, one->data, one->dtype,
                       at - starts[i]);
    }
    return all;
}

kl_value *kl_joined_sequences(kl_job *job, const kl_value *list)
{
    kl_value *starts = job->status == KL_OK ? kl_vector(job, KL_INT64, list->field_count + 1) : NULL;
    if (!starts) return NULL;
    int64_t *places = starts->data;
    kl_dtype dtype = KL_DTYPES;
    bool has_text = false;
    for (int i = 0; i < list->field_count; i++) {
        const kl_value *one = list->fields[i].value;
        places[i + 1] = places[i] + kl_elements(one);
        if (one->symbols) has_text = true;
        else if (kl_elements(one) > 0)
            dtype = dtype == KL_DTYPES ? one->dtype : kl_promote(dtype, one->dtype);
    }
    if (has_text && dtype != KL_DTYPES)
        kl_fail(job, KL_FILE_ERROR,
                "some of these sequences are text and some are numbers. Save them all as one or the other");
    return kl_cut_into_sequences(job,
                                 has_text ? joined_texts(job, list, places)
                                          : joined_numbers(job, list, places, KL_MIN(dtype, KL_FLOAT64)),
                                 starts);
}

static void add_spelled(kl_job *job, const kl_value *sequences, int64_t first, int64_t end,
                        kl_text_column *column)
{
    const bool is_letters = sequences->symbols && sequences->dtype == KL_UINT8;
    int64_t length = 0;
    for (int64_t at = first; at < end; at++) {
        kl_cell cell = kl_cell_of(sequences, at);
        const char *text = kl_is_missing_text(&cell) || isnan(cell.real) ? "?" : kl_cell_text(&cell);
        if (!kl_grow(job, &column->recoded, length + (int64_t)strlen(text) + 2, 1)) return;
        if (at > first && !is_letters) column->recoded[length++] = ' ';
        length = stpcpy(column->recoded + length, text) - column->recoded;
    }
    kl_add_text(job, column, length ? column->recoded : "", length);
}

kl_value *kl_spelled_sequences(kl_job *job, const kl_value *sequences, int64_t limit)
{
    const int64_t *starts = kl_get(sequences, "starts")->data;
    kl_text_column column = {0};
    for (int64_t i = 0; i < kl_rows(sequences) && !(limit && i == limit) && kl_check(job) == KL_OK; i++)
        add_spelled(job, sequences, starts[i], starts[i + 1], &column);
    kl_value *vector = kl_finish_text_column(job, &column);
    if (vector) vector->row_names = kl_texts_retain(sequences->row_names);
    return vector;
}
