#include "engine/data/subset.h"

#include <stdlib.h>

#include "engine/core/computed.h"

enum { ELEMENT_WORK = 8 };

typedef struct {
    kl_computed computed;
    kl_value *input, *rows, *columns; /* the last two may be NULL */
} gathering;

/* Returns the rows of the input that the listed ones from `listed->first` on span, and shortens the list
 * until those make one block. */
static kl_part next_span(const gathering *own, const kl_row_reader *reader, kl_part *listed)
{
    const kl_part all = {0, kl_rows(own->input)};
    const int64_t most = kl_rows_in_block(reader, all, ELEMENT_WORK);
    listed->end = KL_MIN(listed->end, listed->first + most);
    if (!own->rows) return *listed;
    if (!reader->job->device->is_gpu && !own->input->lazy) return all; /* which is read where it lies */
    const int64_t *rows = own->rows->data;
    kl_part span = {rows[listed->first], rows[listed->first] + 1};
    for (int64_t i = listed->first; i < listed->end; i++) {
        const kl_part wider = {KL_MIN(span.first, rows[i]), KL_MAX(span.end, rows[i] + 1)};
        if (wider.end - wider.first > most) listed->end = i;
        else span = wider;
    }
    return span;
}

static void gather(kl_job *job, const kl_computed *computed, kl_part rows, void *to, kl_findings *found)
{
    (void)found;
    const gathering *own = (const gathering *)computed;
    kl_arena arena = {.job = job};
    const kl_row_reader reader = kl_row_reader_open(&arena, own->input, kl_columns(own->input), KL_AS_DENSE);
    const int64_t *columns = own->columns ? kl_whole_on_device(job, own->columns) : NULL,
                  *list = own->rows ? kl_uploaded(&arena, (const int64_t *)own->rows->data + rows.first,
                                                  8 * (rows.end - rows.first))
                                    : NULL;
    for (kl_part listed = rows;
         listed.first < rows.end &&
         kl_advance(job, (double)(listed.first - rows.first) / (double)(rows.end - rows.first)) == KL_OK;
         listed = (kl_part){listed.end, rows.end}) {
        const kl_part span = next_span(own, &reader, &listed);
        const kl_block block = kl_read_rows(&reader, span.first, span.end - span.first).block;
        const kl_gather_pass pass = {list ? list + (listed.first - rows.first) : NULL, columns,
                                     listed.end - listed.first, computed->columns,
                                     kl_place_of_row(computed, to, listed.first - rows.first)};
        if (job->status == KL_OK) job->device->backend->gather(job->device, block, &pass);
    }
    kl_arena_free(&arena);
}

static int rising(const void *a, const void *b)
{
    const int64_t x = *(const int64_t *)a, y = *(const int64_t *)b;
    return (x > y) - (x < y);
}

/* Lists a row's chosen entries in their new order, each as its new column and then its place in the row.
 * `places` holds each old column's new one, plus 1, or else 0. Returns how many there are. */
static int64_t chosen_entries(const kl_sparse *from, int64_t row, const int64_t *places, int64_t *keys)
{
    const int64_t first = kl_integer_at(from->starts, row),
                  length = kl_integer_at(from->starts, row + 1) - first;
    const int32_t *indices = (const int32_t *)from->indices->data + first;
    int64_t count = 0;
    bool is_sorted = true;
    for (int64_t i = 0; i < length; i++) {
        if (!places[indices[i]]) continue;
        keys[count++] = (places[indices[i]] - 1) << 32 | i;
        is_sorted &= count == 1 || keys[count - 2] < keys[count - 1];
    }
    if (!is_sorted) qsort(keys, (size_t)count, sizeof *keys, rising);
    return count;
}

static kl_value *sparse_subset(kl_job *job, const kl_value *matrix, kl_subset chosen)
{
    const kl_sparse *from = kl_sparse_of(matrix);
    const int64_t size = kl_dtype_size(matrix->dtype);
    kl_arena arena = {.job = job};
    int64_t *places = kl_arena_alloc(&arena, kl_columns(matrix), sizeof *places),
            *keys = kl_arena_alloc(&arena, kl_columns(matrix), sizeof *keys), count = 0;
    kl_sparse to = {.starts = kl_vector(job, KL_INT64, chosen.row_count + 1)};
    for (int64_t j = 0; to.starts && j < chosen.column_count; j++)
        places[chosen.columns ? chosen.columns[j] : j] = j + 1;
    for (int64_t i = 0; i < chosen.row_count && kl_check(job) == KL_OK; i++)
        ((int64_t *)to.starts->data)[i + 1] = count +=
            chosen_entries(from, chosen.rows ? chosen.rows[i] : i, places, keys);
    to.indices = kl_vector(job, KL_INT32, count);
    to.values = kl_vector(job, matrix->dtype, count);
    for (int64_t i = 0, next = 0; i < chosen.row_count && kl_check(job) == KL_OK; i++) {
        const int64_t row = chosen.rows ? chosen.rows[i] : i,
                      length = chosen_entries(from, row, places, keys);
        const char *values = (const char *)from->values->data + kl_integer_at(from->starts, row) * size;
        for (int64_t k = 0; k < length; k++, next++) {
            ((int32_t *)to.indices->data)[next] = (int32_t)(keys[k] >> 32);
            memcpy((char *)to.values->data + next * size, values + (keys[k] & UINT32_MAX) * size,
                   (size_t)size);
        }
    }
    kl_arena_free(&arena);
    return kl_matrix_of_entries(job, to, chosen.column_count);
}

kl_value *kl_subset_of(kl_job *job, kl_value *array, kl_subset chosen, int ndim, const int64_t *shape)
{
    if (kl_sparse_of(array)) return sparse_subset(job, array, chosen);
    gathering *own = kl_computed_new(job, sizeof *own, gather, array->dtype, chosen.column_count);
    if (!own) return NULL;
    own->input = kl_add_input(job, &own->computed, array,
                              2 * chosen.row_count > kl_rows(array) ? KL_DENSE_INPUT : KL_UNCACHED_INPUT);
    if (chosen.rows) own->rows = kl_add_constants(job, &own->computed, chosen.rows, 8 * chosen.row_count);
    if (chosen.columns)
        own->columns = kl_add_constants(job, &own->computed, chosen.columns, 8 * chosen.column_count);
    kl_value *made = kl_computed_array(job, &own->computed, ndim, shape);
    if (made) made->symbols = kl_texts_retain(array->symbols);
    return made;
}
