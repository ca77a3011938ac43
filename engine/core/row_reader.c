#include "engine/core/row_reader.h"

/* A block is short enough for its pass to hold so many bytes for each row. */
enum { ROW_SCRATCH = 8 };

static kl_source whole_source(kl_arena *arena, kl_value *array, int64_t columns)
{
    return kl_source_of_part(arena, array, columns, array->dtype,
                             (kl_part){0, kl_elements(array) / KL_MAX(columns, 1)});
}

kl_row_reader kl_row_reader_open(kl_arena *arena, kl_value *array, int64_t columns, kl_row_form form)
{
    const kl_sparse *sparse =
        form == KL_AS_STORED && columns == kl_columns(array) ? kl_sparse_of(array) : NULL;
    if (!sparse) return (kl_row_reader){arena->job, columns, .values = whole_source(arena, array, columns)};
    return (kl_row_reader){arena->job,
                           columns,
                           sparse,
                           whole_source(arena, sparse->values, 1),
                           whole_source(arena, sparse->indices, 1),
                           whole_source(arena, sparse->starts, 1)};
}

static void keep_elements(kl_job *job, kl_value *array, kl_part elements)
{
    const int64_t size = kl_dtype_size(array->dtype);
    if (job->status == KL_OK && job->device->is_gpu)
        kl_make_resident(job, array, elements.first * size, (elements.end - elements.first) * size);
}

void kl_keep_resident(kl_job *job, kl_value *array, kl_row_form form)
{
    const kl_sparse *sparse = form == KL_AS_STORED ? kl_sparse_of(array) : NULL;
    if (!sparse) {
        keep_elements(job, array, kl_own_elements(job, array));
        return;
    }
    const kl_part rows = kl_own_part(job, kl_rows(array)),
                  entries = {kl_integer_at(sparse->starts, rows.first),
                             kl_integer_at(sparse->starts, rows.end)};
    keep_elements(job, sparse->starts, (kl_part){rows.first, rows.end + 1});
    keep_elements(job, sparse->indices, entries);
    keep_elements(job, sparse->values, entries);
}

/* Whether an array's rows can be read where they lie on the GPU, so that a block takes no memory. */
static bool is_uploaded(const kl_job *job, const kl_value *array)
{
    return job->device->is_gpu && array->copy.uploaded == kl_bytes(array);
}

static int64_t sparse_rows_in_block(const kl_row_reader *reader, kl_part rows, double work)
{
    const kl_job *job = reader->job;
    const bool is_in_place = is_uploaded(job, reader->sparse->values) &&
                             is_uploaded(job, reader->sparse->indices) &&
                             is_uploaded(job, reader->sparse->starts);
    const int64_t *starts = reader->sparse->starts->data,
                  most = KL_MIN(reader->values.max_rows,
                                kl_band_length(job, (kl_band_cost){work, is_in_place ? 1 : 8, 1}));
    int64_t end = rows.first + 1;
    for (int64_t left = rows.end - rows.first; left > 1; left -= left / 2) {
        const int64_t further = end + left / 2;
        if (starts[further] - starts[rows.first] <= most) end = further;
    }
    return KL_MIN(end - rows.first, kl_band_length(job, (kl_band_cost){0, ROW_SCRATCH, 1}));
}

int64_t kl_rows_in_block(const kl_row_reader *reader, kl_part rows, double work)
{
    if (reader->sparse) return sparse_rows_in_block(reader, rows, work);
    const kl_value *array = reader->values.array;
    const int64_t bytes = KL_MAX(1, reader->columns * kl_dtype_size(array->dtype));
    const int64_t charged = is_uploaded(reader->job, array) ? ROW_SCRATCH : KL_MAX(bytes, ROW_SCRATCH);
    int64_t count = kl_band_length(reader->job, (kl_band_cost){work * (double)reader->columns, charged, 1});
    if (array->lazy && !array->lazy->is_on_gpu && !kl_is_computed_on_device(array))
        count = KL_MIN(count, KL_MAX(1, kl_host_scratch(reader->job) / bytes));
    return KL_MIN(KL_MIN(count, reader->values.max_rows), rows.end - rows.first);
}

static const void *elements_on_device(const kl_source *source, int64_t first, int64_t count)
{
    return count > 0 ? kl_matching_block(source, (kl_block){.rows = count, .first_row = first}).data : NULL;
}

kl_entries kl_read_rows(const kl_row_reader *reader, int64_t first, int64_t count)
{
    kl_entries rows = {{NULL, reader->values.dtype, count, reader->columns, first},
                       .count = count * reader->columns};
    if (!reader->sparse) {
        rows.block.data = elements_on_device(&reader->values, first, count);
        return rows;
    }
    const int64_t *starts = (const int64_t *)reader->sparse->starts->data + first;
    rows.count = starts[count] - *starts;
    rows.starts = elements_on_device(&reader->starts, first, count + 1);
    rows.indices = elements_on_device(&reader->indices, *starts, rows.count);
    rows.block.data = elements_on_device(&reader->values, *starts, rows.count);
    return rows;
}

bool kl_next_rows(kl_row_cursor *cursor)
{
    kl_job *job = cursor->reader->job;
    const kl_part part = cursor->part,
                  left = {cursor->rows.block.first_row + cursor->rows.block.rows, part.end};
    if (job->status != KL_OK) return false;
    if (left.first >= left.end || cursor->reader->columns == 0) {
        kl_advance(job, 1);
        return false;
    }
    int64_t count = kl_rows_in_block(cursor->reader, left, cursor->work);
    if (count < left.end - left.first)
        count = KL_MIN(KL_MAX(count / cursor->multiple, 1) * cursor->multiple, left.end - left.first);
    cursor->rows = kl_read_rows(cursor->reader, left.first, count);
    return kl_advance(job, (double)(left.first - part.first) / (double)(part.end - part.first)) == KL_OK;
}
