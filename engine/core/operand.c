#include "engine/core/operand.h"

#include <stdio.h>

#include "engine/core/source.h"
#include "engine/core/wording.h"

kl_dtype kl_promote(kl_dtype a, kl_dtype b)
{
    kl_dtype low = KL_MIN(a, b), high = KL_MAX(a, b);
    if (high == KL_FLOAT32 && low != KL_FLOAT32) return kl_dtype_size(low) <= 2 ? KL_FLOAT32 : KL_FLOAT64;
    if (kl_is_float(high) || kl_is_signed(low) == kl_is_signed(high)) return high;
    if (kl_dtype_size(low) > kl_dtype_size(high)) return low;
    return high == KL_UINT64 ? KL_FLOAT64 : (kl_dtype)(KL_INT16 + (high - KL_UINT8));
}

kl_dtype kl_table_dtype(const kl_value *table)
{
    kl_dtype dtype = KL_DTYPES;
    for (int i = 0; i < table->field_count; i++) {
        const kl_value *column = table->fields[i].value;
        if (!column->symbols) dtype = dtype == KL_DTYPES ? column->dtype : kl_promote(dtype, column->dtype);
    }
    return dtype == KL_DTYPES ? KL_FLOAT64 : dtype;
}

int64_t kl_numeric_columns(const kl_value *table)
{
    int64_t count = 0;
    for (int i = 0; i < table->field_count; i++) count += !table->fields[i].value->symbols;
    return count;
}

KL_INLINE void widen_rows(kl_dtype dtype, const kl_value *column, kl_part rows, double *to, int64_t stride)
{
    for (int64_t row = rows.first; row < rows.end; row++)
        to[row * stride] = kl_read_real(column->data, dtype, row);
}

/* Writes some of a column's rows to their place in the matrix. Most tables make float64, which has its own
 * loops. */
static void pack_rows(const kl_value *column, kl_part rows, const kl_value *matrix, int64_t place)
{
    const int64_t columns = kl_columns(matrix), size = kl_dtype_size(matrix->dtype);
    if (matrix->dtype == KL_FLOAT64) {
        KL_SPECIALISE(column->dtype, widen_rows, column, rows, (double *)matrix->data + place, columns)
        return;
    }
    for (int64_t row = rows.first; row < rows.end; row++)
        kl_convert((char *)matrix->data + (row * columns + place) * size, matrix->dtype,
                   (const char *)column->data + row * kl_dtype_size(column->dtype), column->dtype, 0);
}

static kl_status pack(kl_job *job, kl_value *table)
{
    enum { BAND = 1024 };
    int64_t rows = kl_rows(table), columns = kl_numeric_columns(table);
    kl_value *matrix = kl_matrix(job, kl_table_dtype(table), rows, columns);
    if (!matrix) return job->status;
    matrix->row_names = kl_texts_retain(table->row_names);
    matrix->column_names = kl_texts_new(job);
    for (const kl_field *field = table->fields; field < table->fields + table->field_count; field++)
        if (!field->value->symbols)
            kl_texts_add(job, matrix->column_names, field->name, (int64_t)strlen(field->name));
#pragma omp parallel for num_threads(job->threads) if (rows > BAND)
    for (int64_t first = 0; first < rows; first += BAND)
        for (int64_t i = 0, place = 0, count = kl_cancelled(job) ? 0 : table->field_count; i < count; i++)
            if (!table->fields[i].value->symbols)
                pack_rows(table->fields[i].value, (kl_part){first, KL_MIN(first + BAND, rows)}, matrix,
                          place++);
    kl_check(job);
    return kl_deliver(job, matrix, &table->table.matrix);
}

kl_value *kl_table_matrix(kl_job *job, kl_value *table)
{
    if (!table->table.matrix) pack(job, table);
    return table->table.matrix;
}

static kl_value *numbers_of_table(kl_job *job, kl_value *table)
{
    char left_out[400] = "";
    for (int i = 0; i < table->field_count; i++)
        if (table->fields[i].value->symbols)
            kl_append_to_list(left_out, sizeof left_out, table->fields[i].name);
    if (kl_numeric_columns(table) == 0) {
        if (kl_documents(table))
            kl_fail(job, KL_INVALID,
                    "this command needs numbers, and was given documents. Make their matrix with terms, as "
                    "in: x = terms d");
        else kl_fail(job, KL_INVALID, "this table has no numeric column, only text: %s", left_out);
        return NULL;
    }
    if (left_out[0])
        kl_note(job, "text columns are left out: %s%s", left_out,
                kl_documents(table) ? ". To use the documents' words, make their matrix with terms" : "");
    return kl_table_matrix(job, table);
}

static kl_value *no_array(kl_job *job, const kl_value *value)
{
    char fields[400] = "";
    for (int i = 0; i < value->field_count; i++)
        if (!(value->fields[i].flags & KL_HIDDEN))
            kl_append_to_list(fields, sizeof fields, value->fields[i].name);
    kl_fail(job, KL_INVALID, "a %s is not an array. Name one of its fields after a dot: %s",
            kl_kind_name(value), fields);
    return NULL;
}

kl_value *kl_as_symbols(kl_job *job, kl_value *value)
{
    if (job->status != KL_OK) return NULL;
    if (value->kind == KL_TABLE)
        return value->field_count == 1 ? value->fields[0].value : numbers_of_table(job, value);
    return kl_has_elements(value) ? value : no_array(job, value);
}

kl_value *kl_as_numbers(kl_job *job, kl_value *value)
{
    if (job->status == KL_OK && value->kind == KL_TABLE) return numbers_of_table(job, value);
    kl_value *array = kl_as_symbols(job, value);
    if (array && array->symbols)
        kl_fail(job, KL_INVALID, "this command needs numbers, and was given text. To tally text, use count");
    if (array && array->kind == KL_SEQUENCES)
        kl_fail(job, KL_INVALID,
                "this command needs an array, and was given sequences. Those go to count, transitions, "
                "markov and kmers");
    return job->status == KL_OK ? array : NULL;
}

kl_value *kl_as_labels(kl_job *job, kl_value *value, int64_t rows)
{
    if (job->status == KL_OK && value->kind == KL_TABLE && value->field_count > 1)
        kl_fail(job, KL_INVALID,
                "labels must be one column, and this table has %d. Name one after a dot, such as .%s",
                value->field_count, value->fields[value->field_count - 1].name);
    kl_value *labels = kl_as_symbols(job, value);
    if (labels && !kl_is_vector(labels))
        kl_fail(job, KL_INVALID, "labels must be a vector, and these are %s",
                kl_format_shape(labels->ndim, labels->shape).text);
    if (labels && rows >= 0 && kl_elements(labels) != rows)
        kl_fail(job, KL_INVALID, "there are %s rows but %s labels. Give one label a row",
                kl_format_count(rows).text, kl_format_count(kl_elements(labels)).text);
    return job->status == KL_OK ? labels : NULL;
}

kl_status kl_refuse_infinity(kl_job *job, const kl_value *array, int64_t columns)
{
    int64_t at = kl_first_flagged(job, array, KL_HAS_INFINITY).index;
    if (at < 0) return job->status;
    return kl_fail(job, KL_INVALID,
                   "row %ld holds an infinity, in column %s. Mend that row, or leave it out with select",
                   kl_caller_index(job, at / columns),
                   kl_format_column(job, array, columns, at % columns).text);
}
