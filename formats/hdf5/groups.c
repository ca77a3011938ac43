/* Groups that make one value: sparse matrices, and AnnData's data frames and their columns. */
#include "engine/core/lazy.h"
#include "formats/hdf5/read.h"
#include "formats/sparse.h"

kl_value *kl_hdf5_read_sparse(const kl_hdf5_file *file, hid_t id, kl_object object, int64_t limit)
{
    bool is_matlab = kl_hdf5_has(id, "MATLAB_sparse"), is_empty = H5Lexists(id, "data", H5P_DEFAULT) <= 0;
    bool is_csr = strncmp(kl_hdf5_string(id, "encoding-type").text, "csr", 3) == 0 ||
                  strcmp(kl_hdf5_string(id, "h5sparse_format").text, "csr") == 0;
    kl_value *starts = kl_hdf5_read_child(file, id, is_matlab ? "jc" : "indptr", 0),
             *values =
                 is_empty ? kl_vector(file->job, KL_FLOAT64, 0) : kl_hdf5_read_child(file, id, "data", 0),
             *indices =
                 is_empty ? kl_retain(values) : kl_hdf5_read_child(file, id, is_matlab ? "ir" : "indices", 0);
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

/* Returns the vector at `path` as names, or NULL if there is no such vector or the job fails. */
static kl_texts *names_at(const kl_hdf5_file *file, hid_t group, const char *path, int64_t limit)
{
    KL_SCOPED id = H5Oopen(group, path, H5P_DEFAULT);
    kl_hdf5_object found = kl_hdf5_describe(id);
    bool is_vector = found.object.ndim == 1 && (found.form == KL_HDF5_STRINGS ||
                                                found.form == KL_HDF5_NUMBERS || found.form == KL_HDF5_CODED);
    kl_value *vector = is_vector ? kl_hdf5_read(file, id, limit) : NULL;
    kl_texts *names = vector ? kl_names_of_vector(file->job, vector) : NULL;
    kl_release(vector);
    return names;
}

static kl_texts *index_of(const kl_hdf5_file *file, hid_t group, const char *frame, int64_t limit)
{
    KL_SCOPED id = H5Oopen(group, frame, H5P_DEFAULT);
    return kl_hdf5_has(id, "_index") ? names_at(file, id, kl_hdf5_string(id, "_index").text, limit) : NULL;
}

kl_value *kl_hdf5_read_frame(const kl_hdf5_file *file, hid_t id, kl_object object, int64_t limit)
{
    (void)object;
    kl_job *job = file->job;
    kl_value *order = kl_hdf5_texts(job, id, "column-order"), *table = kl_container(job, KL_TABLE),
             *own_names = kl_hdf5_texts(job, id, "kloupe_columns");
    if (table) table->row_names = index_of(file, id, ".", limit);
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

static void keep_if_fitting(kl_texts **place, kl_texts *names, int64_t count)
{
    if (names && names->count == count && !*place) *place = names;
    else kl_texts_release(names);
}

void kl_hdf5_add_names(const kl_hdf5_file *file, hid_t id, kl_value *array)
{
    /* In AnnData: the frames whose indices name an array's rows and columns. */
    static const struct {
        const char *path, *rows, *columns;
    } annotated[] = {{"/X", "/obs", "/var"},   {"/layers/", "/obs", "/var"}, {"/raw/X", "/obs", "/raw/var"},
                     {"/obsm/", "/obs", NULL}, {"/obsp/", "/obs", "/obs"},   {"/varm/", "/var", NULL},
                     {"/obs/", "/obs", NULL},  {"/var/", "/var", NULL}};
    kl_small_string name = kl_hdf5_name(id);
    int64_t rows = kl_rows(array), columns = array->ndim == 2 ? kl_columns(array) : -1;
    for (int i = 0; i < KL_LENGTH(annotated); i++) {
        const char *path = annotated[i].path, *rest = name.text + strlen(path);
        if (strncmp(name.text, path, strlen(path)) != 0 ||
            (rest[-1] == '/' ? strchr(rest, '/') != NULL : *rest != '\0'))
            continue;
        keep_if_fitting(&array->row_names, index_of(file, file->id, annotated[i].rows, rows), rows);
        if (annotated[i].columns)
            keep_if_fitting(&array->column_names, index_of(file, file->id, annotated[i].columns, 0), columns);
    }
    if (kl_hdf5_has(id, "kloupe_rows"))
        keep_if_fitting(&array->row_names,
                        names_at(file, file->id, kl_hdf5_string(id, "kloupe_rows").text, rows), rows);
    if (kl_hdf5_has(id, "kloupe_columns"))
        keep_if_fitting(&array->column_names,
                        names_at(file, file->id, kl_hdf5_string(id, "kloupe_columns").text, 0), columns);
    array->is_vectors = array->row_names && strcmp(kl_hdf5_string(id, "kloupe_kind").text, "vectors") == 0;
}
