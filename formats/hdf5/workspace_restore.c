/* Restores a whole workspace, of any version so far. */
#include "engine/core/memory.h"
#include "engine/data/steps.h"
#include "formats/hdf5/read.h"
#include "formats/hdf5/workspace_format.h"
#include "formats/sparse.h"

enum { MAX_DEPTH = 12 };

static kl_status refuse(const kl_hdf5_file *file)
{
    return kl_fail(file->job, KL_FILE_ERROR,
                   "%s was damaged or changed after it was saved, so nothing is restored. "
                   "Its arrays may still load one by one: contents %s",
                   file->input->path, file->input->path);
}

/* Returns an integer attribute, or -1 if there is none. */
static int64_t integer_of(hid_t object, const char *attribute)
{
    KL_SCOPED id = kl_hdf5_has(object, attribute) ? H5Aopen(object, attribute, H5P_DEFAULT) : H5I_INVALID_HID;
    KL_SCOPED space = id >= 0 ? H5Aget_space(id) : H5I_INVALID_HID;
    int64_t number;
    return space >= 0 && H5Sget_simple_extent_npoints(space) == 1 &&
                   H5Aread(id, H5T_NATIVE_INT64, &number) >= 0
               ? KL_MAX(number, -1)
               : -1;
}

static int index_among(const kl_hdf5_file *file, const char *const *names, int count, const char *name)
{
    for (int i = 0; i < count; i++)
        if (strcmp(names[i], name) == 0) return i;
    refuse(file);
    return 0;
}

/* Returns a reference to list of text `number`, reading it on first use. Lists are numbered in that order. */
static kl_texts *take_texts(const kl_hdf5_file *file, kl_archive *shared, int64_t number)
{
    kl_job *job = file->job;
    if (number > shared->count) refuse(file);
    if (number == shared->count && kl_grow(job, &shared->each, number + 1, sizeof(kl_texts *))) {
        kl_value *bytes = kl_hdf5_read_child(file, file->id, kl_numbered_name("/texts/", number).text, 0);
        kl_texts *texts = shared->each[shared->count++] = kl_texts_new(job);
        const char *at = texts ? bytes->data : NULL, *end = at ? at + kl_bytes(bytes) : NULL;
        kl_add_to_crc(shared, at, end - at);
        for (int64_t length; at < end; at += length + 1)
            kl_texts_add(job, texts, at, length = (int64_t)strnlen(at, (size_t)(end - at)));
        kl_release(bytes);
    }
    return job->status == KL_OK ? kl_texts_retain(shared->each[number]) : NULL;
}

static kl_value *take_bare_value(const kl_hdf5_file *file, hid_t group)
{
    kl_kind kind = (kl_kind)index_among(file, kl_workspace_kinds, KL_LENGTH(kl_workspace_kinds),
                                        kl_hdf5_string(group, "kind").text);
    if (kind == KL_RESULT)
        return kl_result(file->job, (kl_result_type)index_among(file, kl_result_names, KL_RESULT_TYPES,
                                                                kl_hdf5_string(group, "type").text));
    if (kind > KL_SEQUENCES) return kl_container(file->job, kind);
    KL_SCOPED data = H5Dopen2(group, "data", H5P_DEFAULT);
    kl_hdf5_object found = kl_hdf5_describe(data);
    if (found.form != KL_HDF5_NUMBERS) refuse(file);
    kl_value *value = kl_hdf5_read(file, data, 0);
    if (!value) return NULL;
    value->kind = kind;
    value->ndim = found.object.ndim;
    value->is_flag = kl_hdf5_has(group, "is_flag");
    value->is_vectors = kl_hdf5_has(group, "is_vectors");
    return value;
}

static kl_value *take_sparse(const kl_hdf5_file *file, kl_archive *shared, hid_t group)
{
    KL_SCOPED data = H5Gopen2(group, "data", H5P_DEFAULT);
    kl_hdf5_object found = kl_hdf5_describe(data);
    if (found.form != KL_HDF5_SPARSE) refuse(file);
    kl_sparse entries;
    entries.starts = kl_hdf5_read_child(file, data, "indptr", 0);
    entries.indices = kl_hdf5_read_child(file, data, "indices", 0);
    entries.values = kl_hdf5_read_child(file, data, "data", 0);
    if (kl_is_canonical(file->job, entries, found.object.shape)) kl_add_entries_to_crc(shared, entries);
    else refuse(file);
    kl_value *matrix = kl_matrix_of_entries(file->job, entries, found.object.shape[1]);
    if (matrix) matrix->is_flag = kl_hdf5_has(group, "is_flag");
    if (matrix) matrix->is_vectors = kl_hdf5_has(group, "is_vectors");
    return matrix;
}

static kl_value *take_value(const kl_hdf5_file *file, kl_archive *shared, hid_t group, int depth);

static void add_text_attribute(const kl_hdf5_file *file, hid_t group, const char *name, kl_value *origin)
{
    kl_value *text = kl_hdf5_texts(file->job, group, name);
    if (text && kl_elements(text) == 1 && kl_text_at(text, 0)) text->ndim = 0;
    else refuse(file);
    kl_add_field(file->job, origin, name, text, 0);
}

static kl_value *take_origin(const kl_hdf5_file *file, kl_archive *shared, hid_t group)
{
    kl_job *job = file->job;
    kl_value *origin = kl_result(job, KL_PLAIN_RESULT);
    add_text_attribute(file, group, "command", origin);
    const int64_t seed = integer_of(group, "seed");
    if (seed >= 0) kl_add_field(job, origin, "seed", kl_integer(job, seed), 0);
    add_text_attribute(file, group, "version", origin);
    if (job->status == KL_OK) kl_add_origin_to_crc(shared, origin);
    return origin;
}

/* Steps, like lists of text, are numbered in the order of their first use. No step has steps of its own. */
static void take_steps(const kl_hdf5_file *file, kl_archive *shared, hid_t group, kl_value *value, int depth)
{
    kl_job *job = file->job;
    double *numbers = kl_hdf5_has(group, "steps") ? kl_allocate(job, KL_MAX_STEPS, sizeof *numbers) : NULL;
    if (!numbers) return;
    const int count = kl_hdf5_numbers(group, "steps", numbers, KL_MAX_STEPS);
    value->steps = kl_container(job, KL_LIST);
    for (int i = 0; job->status == KL_OK && i < count; i++) {
        const int known = shared->steps->field_count;
        KL_SCOPED own = numbers[i] == known
                            ? H5Gopen2(file->id, kl_numbered_name("/steps/", known).text, H5P_DEFAULT)
                            : H5I_INVALID_HID;
        if (own >= 0) kl_add_field(job, shared->steps, "", take_value(file, shared, own, depth + 1), 0);
        if (!(numbers[i] >= 0 && numbers[i] < shared->steps->field_count)) refuse(file);
        else kl_add_field(job, value->steps, "", kl_retain(shared->steps->fields[(int)numbers[i]].value), 0);
    }
    for (int i = 0; job->status == KL_OK && i < count; i++)
        kl_add_to_crc(shared, &(int64_t){(int64_t)numbers[i]}, sizeof(int64_t));
    kl_free(numbers);
}

static kl_value *take_value(const kl_hdf5_file *file, kl_archive *shared, hid_t group, int depth)
{
    kl_job *job = file->job;
    if (depth > MAX_DEPTH) refuse(file);
    const bool is_sparse = kl_hdf5_has(group, "is_sparse");
    kl_value *value = is_sparse ? take_sparse(file, shared, group) : take_bare_value(file, group);
    for (int role = 0; value && role < KL_LENGTH(kl_text_roles); role++) {
        int64_t number = integer_of(group, kl_text_roles[role]);
        if (number >= 0 && !kl_texts_in(value, role)) refuse(file);
        else if (number >= 0) *kl_texts_in(value, role) = take_texts(file, shared, number);
        kl_add_to_crc(shared, &number, sizeof number);
    }
    for (int i = 0; kl_check(job) == KL_OK && H5Lexists(group, kl_numbered_name("", i).text, H5P_DEFAULT) > 0;
         i++) {
        KL_SCOPED field = H5Gopen2(group, kl_numbered_name("", i).text, H5P_DEFAULT);
        kl_value *name = kl_hdf5_texts(job, field, "name");
        const char *text = name && kl_elements(name) == 1 ? kl_text_at(name, 0) : NULL;
        kl_add_field(job, value, text ? text : "", take_value(file, shared, field, depth + 1),
                     (unsigned)integer_of(field, "flags"));
        kl_release(name);
    }
    for (int role = 0; job->status == KL_OK && role < KL_LENGTH(kl_value_roles); role++) {
        if (H5Lexists(group, kl_value_roles[role], H5P_DEFAULT) <= 0) continue;
        KL_SCOPED part = H5Gopen2(group, kl_value_roles[role], H5P_DEFAULT);
        if (part >= 0 && !kl_value_in(value, role)) refuse(file);
        else if (part >= 0) *kl_value_in(value, role) = take_value(file, shared, part, depth + 1);
    }
    if (job->status == KL_OK && !value->origin && kl_hdf5_has(group, "command"))
        value->origin = take_origin(file, shared, group);
    if (job->status == KL_OK) take_steps(file, shared, group, value, depth);
    if (job->status == KL_OK) kl_add_value_to_crc(job, shared, value, is_sparse);
    return kl_delivered(job, value);
}

/* Version 1 kept no steps, so a fit, or data that was neither loaded nor generated, may have had any. */
static void mark_unknown_steps(kl_job *job, const kl_value *values)
{
    for (int i = 0; i < values->field_count; i++) {
        const kl_field *each = &values->fields[i];
        const kl_value *made_by = each->value->origin ? kl_get(each->value->origin, "command") : NULL;
        const char *command = made_by ? kl_text_at(made_by, 0) : "";
        const bool may_have_steps = each->value->kind == KL_RESULT
                                        ? kl_get(each->value, "centroids") != NULL
                                        : !strstr(command, "load ") && !strstr(command, "generate ");
        if (may_have_steps) kl_remember(job, each->value, NULL, kl_new_step(job, KL_UNKNOWN_STEP, NULL));
    }
}

static kl_value *take_workspace(const kl_hdf5_file *file)
{
    const char *path = file->input->path;
    int64_t version = integer_of(file->id, "kloupe_workspace");
    if (version < 1)
        kl_fail(file->job, KL_INVALID, "%s was not written by save all. To read an array from it: load %s",
                path, path);
    if (version > KL_WORKSPACE_VERSION)
        kl_fail(file->job, KL_FILE_ERROR,
                "%s is in workspace format version %ld, from kloupe %s. This is kloupe " KL_VERSION
                ", which reads up to version %d, so use a newer one",
                path, version, kl_hdf5_string(file->id, "version").text, KL_WORKSPACE_VERSION);
    KL_SCOPED group = H5Gopen2(file->id, "values", H5P_DEFAULT);
    kl_archive shared = {.steps = kl_container(file->job, KL_LIST)};
    kl_value *values = take_value(file, &shared, group, 0);
    if (shared.crc != integer_of(file->id, "crc32")) refuse(file);
    while (shared.count) kl_texts_release(shared.each[--shared.count]);
    kl_free(shared.each);
    kl_release(shared.steps);
    if (version == 1 && file->job->status == KL_OK) mark_unknown_steps(file->job, values);
    return values;
}

kl_status kl_restore_workspace(kl_job *job, const char *path, kl_value **out)
{
    kl_input input;
    kl_value *values = NULL;
    if (kl_input_open(job, path, &input) == KL_OK) {
        kl_hdf5_file file = kl_hdf5_open(job, &input);
        kl_hdf5_watch(&file);
        if (file.id >= 0) values = take_workspace(&file);
        kl_hdf5_watch(NULL);
        kl_hdf5_close(&file.id);
    }
    kl_input_close(&input);
    return kl_deliver(job, values, out);
}
