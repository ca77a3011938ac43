#include "engine/core/sparse.h"

#include "engine/core/lazy.h"

typedef struct {
    kl_lazy lazy;
    kl_sparse entries;
    int64_t columns;
} sparse_lazy;

KL_INLINE void scatter_row(kl_dtype dtype, const kl_sparse *from, int64_t row, char *to)
{
    const int64_t *starts = from->starts->data, size = kl_dtype_size(dtype);
    const int32_t *indices = from->indices->data;
    for (int64_t entry = starts[row]; entry < starts[row + 1]; entry++)
        memcpy(to + indices[entry] * size, (const char *)from->values->data + entry * size, (size_t)size);
}

static kl_status densify(kl_job *job, kl_lazy *lazy, int64_t first, int64_t count, void *to)
{
    const sparse_lazy *own = (const sparse_lazy *)lazy;
    const kl_dtype dtype = own->entries.values->dtype;
    const int64_t first_row = first / lazy->unit, row_bytes = own->columns * kl_dtype_size(dtype);
#pragma omp parallel for num_threads(job->threads) if (count > 1 << 18)
    for (int64_t i = 0; i < count / lazy->unit; i++) {
        char *row = memset((char *)to + i * row_bytes, 0, (size_t)row_bytes);
        KL_SPECIALISE(dtype, scatter_row, &own->entries, first_row + i, row)
    }
    return job->status;
}

static void release_entries(kl_sparse entries)
{
    kl_release(entries.starts);
    kl_release(entries.indices);
    kl_release(entries.values);
}

static void close_sparse(kl_lazy *lazy)
{
    release_entries(((sparse_lazy *)lazy)->entries);
}

bool kl_suits_sparse(int64_t rows, int64_t columns, int64_t entries, kl_dtype dtype)
{
    const double size = (double)kl_dtype_size(dtype);
    return columns <= INT32_MAX &&
           8 * ((double)rows + 1) + (4 + size) * (double)entries < (double)rows * (double)columns * size / 4;
}

kl_value *kl_matrix_of_entries(kl_job *job, kl_sparse entries, int64_t columns)
{
    sparse_lazy *own = kl_allocate(job, 1, sizeof *own);
    if (!own) {
        release_entries(entries);
        return NULL;
    }
    *own = (sparse_lazy){{densify, close_sparse, .unit = KL_MAX(columns, 1), .granule = 1}, entries, columns};
    const int64_t rows = kl_elements(entries.starts) - 1;
    const kl_dtype dtype = entries.values->dtype;
    const bool stays_sparse = kl_suits_sparse(rows, columns, kl_elements(entries.values), dtype);
    kl_value *matrix = kl_lazy_array(job, &own->lazy, dtype, 2, (int64_t[]){rows, columns});
    if (matrix && !stays_sparse) kl_materialise(job, matrix);
    return kl_delivered(job, matrix);
}

kl_value *kl_with_entries(kl_job *job, const kl_value *matrix, kl_value *values)
{
    const kl_sparse *pattern = kl_sparse_of(matrix);
    kl_sparse entries = {kl_retain(pattern->starts), kl_retain(pattern->indices), values};
    return kl_with_names_of(matrix, kl_matrix_of_entries(job, entries, kl_columns(matrix)));
}

const kl_sparse *kl_sparse_of(const kl_value *value)
{
    return kl_is_lazy(value) && value->lazy->read == densify ? &((const sparse_lazy *)value->lazy)->entries
                                                             : NULL;
}

int64_t kl_stored_entries(const kl_value *array)
{
    return kl_elements(kl_sparse_of(array) ? kl_sparse_of(array)->values : array);
}
