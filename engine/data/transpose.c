/* Transposing a matrix. A sparse one stays sparse. */
#include "engine/core/computed.h"
#include "engine/core/operand.h"
#include "engine/data/select.h"

enum { ELEMENT_WORK = 16 };

typedef struct {
    kl_computed computed;
    kl_value *input;
} transposition;

/* Any rows of the result take one read of the whole input. */
static void transpose(kl_job *job, const kl_computed *computed, kl_part rows, void *to, kl_findings *found)
{
    (void)found;
    kl_value *input = ((const transposition *)computed)->input;
    kl_arena arena = {.job = job};
    const kl_row_reader reader = kl_row_reader_open(&arena, input, kl_columns(input), KL_AS_DENSE);
    kl_transpose_pass pass = {rows.first, rows.end - rows.first, .pitch = kl_rows(input)};
    for (kl_row_cursor at = kl_rows_of(&reader, (kl_part){0, kl_rows(input)}, ELEMENT_WORK);
         kl_next_rows(&at);) {
        pass.to = (char *)to + at.rows.block.first_row * kl_dtype_size(input->dtype);
        job->device->backend->transpose(job->device, at.rows.block, &pass);
    }
    kl_arena_free(&arena);
}

static kl_value *transposed_dense(kl_job *job, kl_value *array)
{
    transposition *own = kl_computed_new(job, sizeof *own, transpose, array->dtype, kl_rows(array));
    if (own) {
        own->input = kl_add_input(job, &own->computed, array, KL_DENSE_INPUT);
        own->computed.lazy.granule = KL_MAX(1, kl_elements(array));
    }
    return kl_evaluated(
        job, kl_computed_array(job, (kl_computed *)own, 2, (int64_t[]){kl_columns(array), kl_rows(array)}),
        NULL);
}

/* A counting sort of the entries by column. */
static kl_value *transposed_sparse(kl_job *job, const kl_value *matrix)
{
    const kl_sparse *from = kl_sparse_of(matrix);
    const int64_t count = kl_elements(from->values), columns = kl_columns(matrix),
                  size = kl_dtype_size(matrix->dtype), *old_starts = from->starts->data;
    const int32_t *old_indices = from->indices->data;
    const kl_sparse to = {kl_vector(job, KL_INT64, columns + 1), kl_vector(job, KL_INT32, count),
                          kl_vector(job, matrix->dtype, count)};
    if (job->status == KL_OK) {
        int64_t *starts = to.starts->data;
        for (int64_t entry = 0; entry < count; entry++) starts[old_indices[entry]]++;
        for (int64_t j = 0; j < columns; j++) starts[j + 1] += starts[j];
        for (int64_t row = kl_rows(matrix) - 1; row >= 0 && kl_check(job) == KL_OK; row--)
            for (int64_t entry = old_starts[row]; entry < old_starts[row + 1]; entry++) {
                const int64_t place = --starts[old_indices[entry]];
                ((int32_t *)to.indices->data)[place] = (int32_t)row;
                memcpy((char *)to.values->data + place * size,
                       (const char *)from->values->data + entry * size, (size_t)size);
            }
    }
    return kl_matrix_of_entries(job, to, kl_rows(matrix));
}

kl_status kl_transpose(kl_job *job, kl_value *value, kl_value **out)
{
    kl_value *array = kl_as_numbers(job, value);
    if (!array) return job->status;
    const bool stays_sparse = kl_sparse_of(array) && kl_rows(array) <= INT32_MAX;
    kl_choose_device_of(job, array);
    kl_value *turned = stays_sparse ? transposed_sparse(job, array) : transposed_dense(job, array);
    if (!turned) return job->status;
    turned->row_names = kl_texts_retain(array->column_names);
    turned->column_names = kl_texts_retain(array->row_names);
    return kl_deliver(job, turned, out);
}

kl_value *kl_columns_as_rows(kl_job *job, kl_value *value)
{
    kl_value *turned = NULL;
    kl_transpose(job, value, &turned);
    kl_value *whole = kl_in_memory(job, turned);
    kl_release(turned);
    return whole;
}
