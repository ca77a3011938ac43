/* Groups that make one value: sparse matrices, and AnnData's data frames and their columns. */
#include "engine/core/lazy.h"
#include "formats/hdf5/read.h"
#include "formats/sparse.h"

kl_value *kl_hdf5_read_sparse(const kl_hdf5_file *file, hid_t id, kl_object object, int64_t limit)
{
    static const char *const usual[] = {"indptr", "indices"}, *const matlab[] = {"jc", "ir"},
                             *const octave[] = {"cidx", "ridx"};
    const char *const *names = kl_hdf5_has(id, "MATLAB_sparse") ? matlab
                               : kl_hdf5_is_octave(id)          ? octave
                                                                : usual;
    bool is_empty = H5Lexists(id, "data", H5P_DEFAULT) <= 0;
    bool is_csr = strncmp(kl_hdf5_string(id, "encoding-type").text, "csr", 3) == 0 ||
                  strcmp(kl_hdf5_string(id, "h5sparse_format").text, "csr") == 0;
    kl_value *starts = kl_hdf5_read_child(file, id, names[0], 0),
             *values =
                 is_empty ? kl_vector(file->job, KL_FLOAT64, 0) : kl_hdf5_read_child(file, id, "data", 0),
             *indices = is_empty ? kl_retain(values) : kl_hdf5_read_child(file, id, names[1], 0);
    kl_stored_sparse stored = {
        is_csr ? KL_SPARSE_CSR : KL_SPARSE_CSC, {object.shape[0], object.shape[1]}, starts, indices, values};
    kl_value *matrix = kl_matrix_of_stored(file->job, kl_hdf5_name(id).text, stored, limit);

    /* The readers of columns and categories take their parts' elements from memory. */
    if (matrix && kl_is_lazy(matrix) && id != file->asked) kl_materialise(file->job, matrix);
    return kl_delivered(file->job, matrix);
}

kl_value *kl_decode_categories(kl_job *job, kl_value *codes, kl_value *categories)
{
    bool is_valid = job->status == KL_OK && codes->kind == KL_ARRAY && !kl_is_float(codes->dtype) &&
                    categories->kind == KL_ARRAY;
    kl_texts *names = is_valid ? kl_names_of_vector(job, categories) : NULL;
    kl_text_column labels = {0};
    for (int64_t i = 0; names && is_valid && i < kl_elements(codes); i++) {
        int64_t code = kl_integer_at(codes, i);
        const char *name = (is_valid = code < names->count) && code >= 0 ? kl_text(names, code) : NULL;
        kl_add_text(job, &labels, name, name ? (int64_t)strlen(name) : 0);
    }
    if (!is_valid)
        kl_fail(job, KL_FILE_ERROR, "a categorical column is damaged: its codes do not fit its categories");
    kl_texts_release(names);
    kl_release(codes);
    kl_release(categories);
    return kl_finish_text_column(job, &labels);
}

/* Marks the values under `mask` as missing. Numbers become float64 if any is. */
static kl_value *masked(kl_job *job, kl_value *values, const kl_value *mask)
{
    if (values->kind != KL_ARRAY || mask->kind != KL_ARRAY || kl_elements(values) != kl_elements(mask)) {
        kl_fail(job, KL_FILE_ERROR, "a column is damaged: its mask does not fit its values");
        return NULL;
    }
    bool any = false;
    for (int64_t i = 0; i < kl_elements(mask); i++) {
        any |= kl_real_at(mask, i) != 0;
        if (values->symbols && kl_real_at(mask, i) != 0) ((int32_t *)values->data)[i] = -1;
    }
    if (!any || values->symbols) return kl_retain(values);
    kl_value *widened = kl_vector(job, KL_FLOAT64, kl_elements(values));
    for (int64_t i = 0; widened && i < kl_elements(mask); i++)
        ((double *)widened->data)[i] = kl_real_at(mask, i) != 0 ? (double)NAN : kl_real_at(values, i);
    return widened;
}

kl_value *kl_hdf5_read_coded(const kl_hdf5_file *file, hid_t id, kl_object object, int64_t limit)
{
    if (strcmp(object.type, "categorical") == 0)
        return kl_decode_categories(file->job, kl_hdf5_read_child(file, id, "codes", limit),
                                    kl_hdf5_read_child(file, id, "categories", 0));
    kl_value *values = kl_hdf5_read_child(file, id, "values", limit),
             *mask = kl_hdf5_read_child(file, id, "mask", limit);
    kl_value *column = mask ? masked(file->job, values, mask) : NULL;
    kl_release(values);
    kl_release(mask);
    return column;
}

void kl_hdf5_add_column(const kl_hdf5_file *file, kl_value *table, const char *name, kl_value *column)
{
    if (file->job->status == KL_OK) {
        int64_t rows = table->row_names     ? table->row_names->count
                       : table->field_count ? kl_rows(table)
                                            : kl_rows(column);
        if (column->kind != KL_ARRAY || column->ndim != 1 || kl_rows(column) != rows)
            kl_fail(file->job, KL_FILE_ERROR,
                    "a table in %s is damaged: its column %s is not a vector of %ld", file->input->path, name,
                    rows);
        else if (!column->row_names) column->row_names = kl_texts_retain(table->row_names);
    }
    kl_add_field(file->job, table, name, column, 0);
}

kl_value *kl_hdf5_read_frame(const kl_hdf5_file *file, hid_t id, kl_object object, int64_t limit)
{
    (void)object;
    kl_job *job = file->job;
    kl_value *order = kl_hdf5_texts(job, id, "column-order"), *table = kl_container(job, KL_TABLE),
             *own_names = kl_hdf5_texts(job, id, "kloupe_columns");
    if (table) table->row_names = kl_hdf5_index_of(file, id, ".", limit);
    for (int64_t i = 0; order && i < kl_elements(order) && job->status == KL_OK; i++) {
        const char *path = kl_text_at(order, i),
                   *own = own_names && i < kl_elements(own_names) ? kl_text_at(own_names, i) : NULL;
        if (path)
            kl_hdf5_add_column(file, table, own ? own : path, kl_hdf5_read_child(file, id, path, limit));
    }
    if (job->status == KL_OK && table->field_count == 0 && table->row_names)
        kl_hdf5_add_column(file, table, "index", kl_vector_of_names(job, table->row_names));
    kl_release(order);
    kl_release(own_names);
    return kl_delivered(job, table);
}
