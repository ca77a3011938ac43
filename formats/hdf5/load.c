/* Finds the object that is to be loaded, and hands it to its reader. */
#include "formats/hdf5/read.h"

enum { MAX_PATH_LENGTH = 2048 };

/* Before 0.8, AnnData pointed from a column's codes to their categories. */
static kl_value *with_old_categories(const kl_hdf5_file *file, hid_t id, kl_value *codes)
{
    KL_SCOPED attribute =
        kl_hdf5_has(id, "categories") ? H5Aopen(id, "categories", H5P_DEFAULT) : H5I_INVALID_HID;
    KL_SCOPED space = H5Aget_space(attribute);
    hobj_ref_t reference;
    if (!codes || H5Sget_simple_extent_npoints(space) != 1 ||
        H5Aread(attribute, H5T_STD_REF_OBJ, &reference) < 0)
        return codes;
    KL_SCOPED categories = H5Rdereference2(id, H5P_DEFAULT, H5R_OBJECT, &reference);
    if (kl_hdf5_has(categories, "categories")) return codes;
    return kl_decode_categories(file->job, codes, kl_hdf5_read(file, categories, 0));
}

/* Before 0.7, AnnData's frames were records, and /uns held the categories of each column of codes. */
static kl_value *with_oldest_categories(const kl_hdf5_file *file, hid_t id, kl_value *table)
{
    const kl_small_string name = kl_hdf5_name(id);
    if (!table || (strcmp(name.text, "/obs") != 0 && strcmp(name.text, "/var") != 0 &&
                   strcmp(name.text, "/raw.var") != 0))
        return table;
    for (int i = 0; i < table->field_count && file->job->status == KL_OK; i++) {
        kl_field *column = &table->fields[i];
        char path[MAX_PATH_LENGTH];
        snprintf(path, sizeof path, "/uns/%s_categories", column->name);
        KL_SCOPED categories = H5Dopen2(id, path, H5P_DEFAULT);
        if (categories < 0 || column->value->symbols || kl_is_float(column->value->dtype)) continue;
        kl_value *labels =
            kl_decode_categories(file->job, kl_retain(column->value), kl_hdf5_read(file, categories, 0));
        kl_release(labels ? column->value : NULL);
        if (labels) column->value = labels;
    }
    return kl_delivered(file->job, table);
}

kl_value *kl_hdf5_read(const kl_hdf5_file *file, hid_t id, int64_t limit)
{
    static kl_hdf5_reader *const readers[] = {
        [KL_HDF5_NUMBERS] = kl_hdf5_read_numbers, [KL_HDF5_EMPTY] = kl_hdf5_read_empty,
        [KL_HDF5_RANGE] = kl_hdf5_read_range,     [KL_HDF5_STRINGS] = kl_hdf5_read_strings,
        [KL_HDF5_RECORDS] = kl_hdf5_read_records, [KL_HDF5_CELLS] = kl_hdf5_read_cells,
        [KL_HDF5_SPARSE] = kl_hdf5_read_sparse,   [KL_HDF5_CODED] = kl_hdf5_read_coded,
        [KL_HDF5_FRAME] = kl_hdf5_read_frame,     [KL_HDF5_PANDAS] = kl_hdf5_read_pandas};
    enum { MAX_DEPTH = 8 };
    kl_hdf5_object found = kl_hdf5_describe(id);
    kl_hdf5_file inner = *file;
    if (!readers[found.form] || ++inner.depth > MAX_DEPTH)
        kl_refuse_object(file->job, file->input, kl_hdf5_name(id).text,
                         readers[found.form] ? "nested" : found.object.type);
    if (H5Iget_type(id) == H5I_DATASET) kl_hdf5_check_storage(file, id);
    if (file->job->status != KL_OK) return NULL;
    kl_value *value = readers[found.form](&inner, id, found.object, limit);
    return (found.form == KL_HDF5_RECORDS ? with_oldest_categories : with_old_categories)(&inner, id, value);
}

kl_value *kl_hdf5_read_child(const kl_hdf5_file *file, hid_t group, const char *name, int64_t limit)
{
    KL_SCOPED id = H5Oopen(group, name, H5P_DEFAULT);
    if (id < 0)
        kl_fail(file->job, KL_FILE_ERROR, "%s in %s is damaged: it has no %s", kl_hdf5_name(group).text,
                file->input->path, name);
    return kl_hdf5_read(file, id, limit);
}

/* Fails the job at the first component of the path that is a dangling link, if there is one. */
static void explain_broken_link(const kl_hdf5_file *file, const char *whole)
{
    for (const char *end = whole; *end && file->job->status == KL_OK;) {
        char path[MAX_PATH_LENGTH], target[1024] = "";
        end += 1 + strcspn(end + 1, "/");
        snprintf(path, sizeof path, "%.*s", (int)(end - whole), whole);
        KL_SCOPED id = H5Oopen(file->id, path, H5P_DEFAULT);
        H5L_info_t link;
        if (id >= 0 || H5Lget_info(file->id, path, &link, H5P_DEFAULT) < 0) continue;
        const char *other = file->input->path, *object = target;
        if (link.type == H5L_TYPE_HARD) kl_fail(file->job, KL_FILE_ERROR, "%s in %s is damaged", path, other);
        H5Lget_val(file->id, path, target, sizeof target - 1, H5P_DEFAULT);
        if (link.type == H5L_TYPE_EXTERNAL)
            H5Lunpack_elink_val(target, KL_MIN(link.u.val_size, sizeof target), NULL, &other, &object);
        kl_fail(file->job, KL_FILE_ERROR, "%s is a link to %s in %s, which cannot be found", path, object,
                other);
    }
}

static void explain_absence(const kl_hdf5_file *file, hid_t id, const char *path)
{
    kl_objects objects = {0};
    char prefix[MAX_PATH_LENGTH];
    snprintf(prefix, sizeof prefix, "%s%s%s", path[0] == '/' ? "" : "/", path,
             kl_has_extension(path, "/") ? "" : "/");
    if (id < 0) explain_broken_link(file, path);
    if (file->job->status == KL_OK) kl_hdf5_walk(file, &objects);
    if (id < 0) kl_refuse_path(file->job, file->input, path, &objects);
    else
        kl_fail(file->job, KL_INVALID, "%s in %s is a %s, not an array. Name one in it with path=: %s", path,
                file->input->path, kl_hdf5_describe(id).object.type, kl_names_among(&objects, prefix).text);
    kl_objects_free(&objects);
}

/* Opens an object by its path. In a MATLAB file, s.field also stands for s/field. */
static hid_t open_object(const kl_hdf5_file *file, const char *path)
{
    hid_t id = H5Oopen(file->id, path, H5P_DEFAULT);
    char slashed[MAX_PATH_LENGTH];
    snprintf(slashed, sizeof slashed, "%s", path);
    for (char *dot; (dot = strchr(slashed, '.'));) *dot = '/';
    return id < 0 && strncmp(file->input->head, "MATLAB", 6) == 0 ? H5Oopen(file->id, slashed, H5P_DEFAULT)
                                                                  : id;
}

static kl_value *load(const kl_hdf5_file *file, const char *path, int64_t limit)
{
    KL_SCOPED id = open_object(file, path);
    const kl_hdf5_form form = kl_hdf5_describe(id).form;
    if (id < 0 || form == KL_HDF5_GROUP) explain_absence(file, id, path);
    kl_hdf5_file own = *file;
    if (!kl_hdf5_has(id, "categories")) own.asked = id;
    kl_value *value = kl_hdf5_read(&own, id, limit);
    if (value && value->kind == KL_ARRAY) kl_hdf5_add_names(file, id, value);
    if (value && form == KL_HDF5_NUMBERS && value->ndim > 1 && kl_hdf5_is_octave(id))
        kl_note(file->job, "Octave wrote this, with the sides in reverse. transpose turns a matrix back");
    return value;
}

kl_status kl_read_hdf5(kl_job *job, const kl_input *input, const kl_load_options *options, kl_value **out)
{
    kl_hdf5_file file = kl_hdf5_open(job, input);
    kl_objects objects = {0};
    const char *path = options->object;
    kl_hdf5_watch(&file);
    if (!path && kl_hdf5_has(file.id, "kloupe_workspace"))
        kl_fail(job, KL_INVALID, "%s holds a whole workspace. Open it with: restore %s", input->path,
                input->path);
    if (!path && kl_hdf5_is_loom(&file)) path = "/matrix";
    if (!path && job->status == KL_OK && kl_hdf5_walk(&file, &objects) == KL_OK)
        path = kl_only_object(job, input, &objects);
    kl_value *value = job->status == KL_OK ? load(&file, path, options->limit) : NULL;
    kl_objects_free(&objects);
    kl_hdf5_watch(NULL);
    kl_hdf5_close(&file.id);
    return kl_deliver(job, value, out);
}
