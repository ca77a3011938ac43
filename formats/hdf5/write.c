/* Saves one value in the form that other programs expect. */
#include "formats/hdf5/write.h"

#include "engine/core/grid.h"
#include "engine/core/lazy.h"

/* Returns `outcome`, a libhdf5 call's result, and fails the job if it is negative. */
static hid_t checked(const kl_hdf5_output *file, hid_t outcome)
{
    if (outcome < 0)
        kl_fail(file->job, KL_FILE_ERROR, "cannot write %s: %s", file->output->path, kl_hdf5_reason().text);
    return outcome;
}

/* Version 1.8 of the format checksums its own structures, and takes attributes of any size. */
kl_hdf5_output kl_hdf5_create(kl_job *job, const kl_output *output)
{
    kl_hdf5_start();
    kl_hdf5_output file = {job, output, H5I_INVALID_HID};
    KL_SCOPED access = H5Pcreate(H5P_FILE_ACCESS);
    H5Pset_sieve_buf_size(access, 0); /* or a write could be put off until its dataset is closed, unchecked */
    H5Pset_libver_bounds(access, H5F_LIBVER_V18, H5F_LIBVER_V18);
#if H5_VERSION_GE(1, 12, 1) || (H5_VERSION_GE(1, 10, 7) && H5_VERS_MINOR == 10)
    H5Pset_file_locking(access, false, true); /* no other program knows the temporary file */
#endif
    file.id = checked(&file, H5Fcreate(output->temporary, H5F_ACC_TRUNC, H5P_DEFAULT, access));
    return file;
}

kl_status kl_hdf5_finish(const kl_hdf5_output *file)
{
    if (file->id >= 0) checked(file, H5Fflush(file->id, H5F_SCOPE_LOCAL));
    if (file->id >= 0) checked(file, H5Fclose(file->id));
    return file->job->status;
}

hid_t kl_hdf5_put_group(const kl_hdf5_output *file, hid_t parent, const char *name)
{
    return file->job->status == KL_OK
               ? checked(file, H5Gcreate2(parent, name, H5P_DEFAULT, H5P_DEFAULT, H5P_DEFAULT))
               : H5I_INVALID_HID;
}

static hid_t space_of(const kl_value *array)
{
    hsize_t dimensions[KL_MAX_DIMENSIONS];
    for (int i = 0; i < array->ndim; i++) dimensions[i] = (hsize_t)array->shape[i];
    return array->ndim ? H5Screate_simple(array->ndim, dimensions, NULL) : H5Screate(H5S_SCALAR);
}

/* Writes a dataset in bands of rows, between which the job can be cancelled. If `data` is NULL, the array's
 * own elements are written. */
static hid_t put_dataset(const kl_hdf5_output *file, hid_t parent, const char *name, const kl_value *array,
                         hid_t type, const char *data)
{
    if (file->job->status != KL_OK) return H5I_INVALID_HID;
    KL_SCOPED space = space_of(array);
    hid_t id = checked(file, H5Dcreate2(parent, name, type, space, H5P_DEFAULT, H5P_DEFAULT, H5P_DEFAULT));
    int64_t rows = array->ndim && kl_elements(array) ? array->shape[0] : kl_elements(array),
            row_bytes = kl_columns(array) * (int64_t)H5Tget_size(type);
    hsize_t start[KL_MAX_DIMENSIONS] = {0}, count[KL_MAX_DIMENSIONS];
    H5Sget_simple_extent_dims(space, count, NULL);
    kl_buffer buffer = {0};
    for (int64_t row = 0; row < rows && kl_advance(file->job, (double)row / (double)rows) == KL_OK;
         row += (int64_t)count[0]) {
        start[0] = (hsize_t)row;
        count[0] = (hsize_t)KL_MIN(kl_divide_up(kl_host_scratch(file->job), row_bytes), rows - row);
        KL_SCOPED band = H5Screate_simple(KL_MAX(array->ndim, 1), count, NULL);
        if (array->ndim) H5Sselect_hyperslab(space, H5S_SELECT_SET, start, NULL, count, NULL);
        const void *from = data ? data + row * row_bytes
                                : kl_elements_at(file->job, array, row * kl_columns(array),
                                                 (int64_t)count[0] * kl_columns(array), &buffer);
        if (from) checked(file, H5Dwrite(id, type, band, space, H5P_DEFAULT, from));
    }
    kl_free(buffer.data);
    return id;
}

hid_t kl_hdf5_put_numbers(const kl_hdf5_output *file, hid_t parent, const char *name, const kl_value *array)
{
    return put_dataset(file, parent, name, array, kl_hdf5_native(array->dtype), NULL);
}

static hid_t string_type(void)
{
    hid_t type = H5Tcopy(H5T_C_S1);
    H5Tset_size(type, H5T_VARIABLE);
    H5Tset_cset(type, H5T_CSET_UTF8);
    return type;
}

static void put_attribute(const kl_hdf5_output *file, hid_t object, const char *name, hid_t type,
                          int64_t count, const void *data)
{
    if (file->job->status != KL_OK) return;
    KL_SCOPED space =
        count < 0 ? H5Screate(H5S_SCALAR) : H5Screate_simple(1, &(hsize_t){(hsize_t)count}, NULL);
    KL_SCOPED id = checked(file, H5Acreate2(object, name, type, space, H5P_DEFAULT, H5P_DEFAULT));
    if (id >= 0) checked(file, H5Awrite(id, type, data));
}

void kl_hdf5_put_string(const kl_hdf5_output *file, hid_t object, const char *name, const char *text)
{
    KL_SCOPED type = string_type();
    put_attribute(file, object, name, type, -1, &text);
}

void kl_hdf5_put_integer(const kl_hdf5_output *file, hid_t object, const char *name, int64_t number)
{
    put_attribute(file, object, name, H5T_NATIVE_INT64, -1, &number);
}

void kl_hdf5_put_integers(const kl_hdf5_output *file, hid_t object, const char *name, const int64_t *numbers,
                          int count)
{
    put_attribute(file, object, name, H5T_NATIVE_INT64, count, numbers);
}

/* Missing text is an empty string. */
static hid_t put_strings(const kl_hdf5_output *file, hid_t parent, const char *name, const kl_value *array)
{
    KL_SCOPED type = string_type();
    const char **texts = kl_allocate(file->job, kl_elements(array), sizeof *texts);
    for (int64_t i = 0, count = kl_elements(array); texts && i < count; i++) {
        const char *text = kl_read_cell(file->job, array, i).text;
        texts[i] = text ? text : "";
    }
    hid_t id = put_dataset(file, parent, name, array, type, (const char *)texts);
    kl_free(texts);
    return id;
}

/* A list or a result within a result is a group. */
static hid_t put_value(const kl_hdf5_output *file, hid_t parent, const char *name, const kl_value *value)
{
    if (kl_has_elements(value))
        return (value->symbols ? put_strings : kl_hdf5_put_numbers)(file, parent, name, value);
    hid_t group = kl_hdf5_put_group(file, parent, name);
    for (int i = 0; i < value->field_count; i++) {
        char number[16];
        snprintf(number, sizeof number, "%d", i);
        kl_hdf5_close(&(hid_t){put_value(file, group, value->kind == KL_LIST ? number : value->fields[i].name,
                                         value->fields[i].value)});
    }
    return group;
}

/* An HDF5 name cannot hold a slash, or be empty or a dot. A column with such a name is named by its
 * position. */
static kl_texts *dataset_names(kl_job *job, const kl_value *parts)
{
    kl_texts *names = kl_texts_new(job);
    for (int i = 0; names && i < parts->field_count; i++) {
        const char *name = parts->fields[i].name;
        if (name[0] && strcmp(name, ".") != 0 && !strchr(name, '/'))
            kl_texts_intern(job, names, name, (int64_t)strlen(name));
        for (int64_t number = i; job->status == KL_OK && names->count == i; number++) {
            char other[32];
            kl_texts_intern(job, names, other, snprintf(other, sizeof other, "column_%ld", number));
        }
    }
    return names;
}

/* These attributes make the root a data frame as AnnData has them. */
static void mark_as_table(const kl_hdf5_output *file, const kl_value *table, const kl_texts *names)
{
    KL_SCOPED type = string_type();
    const char **texts = kl_allocate(file->job, table->field_count, sizeof *texts);
    kl_hdf5_put_string(file, file->id, "encoding-type", "dataframe");
    if (table->row_names) kl_hdf5_put_string(file, file->id, "_index", kl_text(names, table->field_count));
    for (int i = 0; texts && i < table->field_count; i++) texts[i] = kl_text(names, i);
    put_attribute(file, file->id, "column-order", type, table->field_count, texts);
    for (int i = 0; texts && i < table->field_count; i++) texts[i] = table->fields[i].name;
    put_attribute(file, file->id, "kloupe_columns", type, table->field_count, texts);
    kl_free(texts);
}

static void put_origin(const kl_hdf5_output *file, const kl_value *origin)
{
    if (!origin) kl_hdf5_put_string(file, file->id, "version", KL_VERSION);
    for (int i = 0; origin && i < origin->field_count; i++) {
        const kl_field *field = &origin->fields[i];
        if (field->value->symbols)
            kl_hdf5_put_string(file, file->id, field->name, kl_text_at(field->value, 0));
        else kl_hdf5_put_integer(file, file->id, field->name, kl_integer_at(field->value, 0));
    }
}

kl_status kl_write_hdf5(kl_job *job, kl_value *value, const kl_output *output, kl_save_options options)
{
    (void)options;
    kl_value *parts = kl_parts_to_save(job, value, "data", NULL);
    if (!parts) return job->status;
    kl_hdf5_output file = kl_hdf5_create(job, output);
    kl_texts *names = dataset_names(job, parts);
    const char *rows = NULL;
    for (int i = 0; i < parts->field_count; i++)
        if (parts->fields[i].flags & KL_EXPORT_ONLY) rows = parts->fields[i].name;
    for (int i = 0; job->status == KL_OK && i < parts->field_count; i++) {
        const kl_value *part = parts->fields[i].value;
        KL_SCOPED id = put_value(&file, file.id, kl_text(names, i), part);
        if (rows && part->row_names) kl_hdf5_put_string(&file, id, "kloupe_rows", rows);
        if (part == value && value->column_names)
            kl_hdf5_put_string(&file, id, "kloupe_columns", "column_names");
        if (part == value) kl_hdf5_put_string(&file, id, "kloupe_kind", kl_kind_name(value));
    }
    if (job->status == KL_OK && value->kind == KL_TABLE) mark_as_table(&file, value, names);
    put_origin(&file, options.origin);
    kl_texts_release(names);
    kl_release(parts);
    return kl_hdf5_finish(&file);
}
