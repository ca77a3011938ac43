/* Saves and restores a whole workspace, exactly. kloupe-workspace(7) describes the format. Changing it, or
 * the fields of any result, needs a new version and a way to open the old. */
#include <libdeflate.h>

#include "engine/core/lazy.h"
#include "engine/data/steps.h"
#include "formats/hdf5/read.h"
#include "formats/hdf5/write.h"
#include "formats/sparse.h"

enum { VERSION = 2, MAX_DEPTH = 12 };

static const char *const kinds[] = {"array", "sequences", "table", "result", "list"};
static const char *const text_roles[] = {"symbols", "row_names", "column_names"};
static const char *const value_roles[] = {"bags", "origin"};

/* Returns the member of `value` that `text_roles[role]` names, or NULL if its kind has none. */
static kl_texts **texts_in(const kl_value *value, int role)
{
    kl_value *own = (kl_value *)value;
    return (kl_texts * *const[]){kl_has_elements(own) ? &own->symbols : NULL, &own->row_names,
                                 &own->column_names}[role];
}

/* Returns the member of `value` that `value_roles[role]` names, or NULL if its kind has none. */
static kl_value **value_in(const kl_value *value, int role)
{
    kl_value *own = (kl_value *)value;
    return (kl_value * *const[]){own->kind == KL_TABLE ? &own->table.documents : NULL, &own->origin}[role];
}

/* The lists of text and the steps met so far, and a running checksum. Values often share those, and each is
 * saved once. */
typedef struct {
    kl_texts **each;
    int64_t count;
    kl_texts *step_serials; /* while saving: each step's, at its number */
    kl_value *steps;        /* while restoring: a list */
    uint32_t crc;           /* of all that has been written or read */
} archive_state;

static void add_to_crc(archive_state *shared, const void *data, int64_t bytes)
{
    if (bytes > 0) shared->crc = libdeflate_crc32(shared->crc, data, (size_t)bytes);
}

static void add_entries_to_crc(archive_state *shared, kl_sparse entries)
{
    add_to_crc(shared, entries.starts->data, kl_bytes(entries.starts));
    add_to_crc(shared, entries.indices->data, kl_bytes(entries.indices));
    add_to_crc(shared, entries.values->data, kl_bytes(entries.values));
}

/* Checksums everything about a value but its fields' values, its lists of text, and its entries if the file
 * has it sparse. */
static void add_value_to_crc(kl_job *job, archive_state *shared, const kl_value *value, bool is_sparse)
{
    const kl_value *array = kl_has_elements(value) ? value : &(kl_value){0};
    int64_t facts[] = {value->kind,        value->kind == KL_RESULT ? value->result.type : 0,
                       array->is_flag,     array->is_vectors,
                       value->field_count, array->dtype,
                       array->ndim,        kl_documents(value) != NULL};
    add_to_crc(shared, facts, sizeof facts);
    add_to_crc(shared, array->shape, array->ndim * 8);
    if (kl_has_elements(value) && !is_sparse)
        for (kl_walk at = kl_walk_over(job, value, kl_all_elements(value)); kl_walk_on(&at);)
            add_to_crc(shared, at.data, at.count * kl_dtype_size(value->dtype));
    for (int i = 0; i < value->field_count; i++) {
        add_to_crc(shared, value->fields[i].name, (int64_t)strlen(value->fields[i].name) + 1);
        add_to_crc(shared, &value->fields[i].flags, sizeof value->fields[i].flags);
    }
}

static kl_small_string numbered(const char *stem, int64_t number)
{
    kl_small_string words;
    snprintf(words.text, sizeof words.text, "%s%ld", stem, number);
    return words;
}

static int64_t put_texts(const kl_hdf5_output *file, archive_state *shared, kl_texts *texts)
{
    if (texts->mark < shared->count && shared->each[texts->mark] == texts) return texts->mark;
    if (!kl_grow(file->job, &shared->each, shared->count + 1, sizeof(kl_texts *))) return -1;
    texts->mark = shared->count;
    kl_value bytes = {
        .dtype = KL_UINT8, .ndim = 1, .shape = {texts->starts[texts->count]}, .data = texts->bytes};
    kl_hdf5_close(
        &(hid_t){kl_hdf5_put_numbers(file, file->id, numbered("/texts/", shared->count).text, &bytes)});
    add_to_crc(shared, bytes.data, bytes.shape[0]);
    shared->each[shared->count] = texts;
    return shared->count++;
}

/* The group `data` is a CSR matrix as AnnData has them, so `load` and other programs can read it alone. */
static void put_sparse(const kl_hdf5_output *file, archive_state *shared, hid_t group, const kl_value *matrix)
{
    const kl_sparse *entries = kl_sparse_of(matrix);
    KL_SCOPED data = kl_hdf5_put_group(file, group, "data");
    kl_hdf5_put_integer(file, group, "is_sparse", 1);
    kl_hdf5_put_string(file, data, "encoding-type", "csr_matrix");
    kl_hdf5_put_string(file, data, "encoding-version", "0.1.0");
    kl_hdf5_put_integers(file, data, "shape", matrix->shape, 2);
    kl_hdf5_close(&(hid_t){kl_hdf5_put_numbers(file, data, "indptr", entries->starts)});
    kl_hdf5_close(&(hid_t){kl_hdf5_put_numbers(file, data, "indices", entries->indices)});
    kl_hdf5_close(&(hid_t){kl_hdf5_put_numbers(file, data, "data", entries->values)});
    add_entries_to_crc(shared, *entries);
}

static void put_value(const kl_hdf5_output *file, archive_state *shared, hid_t group, const kl_value *value);

static void put_steps(const kl_hdf5_output *file, archive_state *shared, hid_t group, const kl_value *value)
{
    const int count = kl_step_count(value);
    int64_t *numbers = count ? kl_allocate(file->job, count, sizeof *numbers) : NULL;
    if (!numbers) return;
    for (int i = 0; i < count; i++) {
        const kl_value *step = kl_step_at(value, i);
        const int64_t known = shared->step_serials->count;
        numbers[i] = kl_texts_intern(file->job, shared->step_serials, (const char *)&step->serial,
                                     sizeof step->serial);
        if (numbers[i] < known) continue;
        KL_SCOPED own = kl_hdf5_put_group(file, file->id, numbered("/steps/", numbers[i]).text);
        put_value(file, shared, own, step);
    }
    kl_hdf5_put_integers(file, group, "steps", numbers, count);
    add_to_crc(shared, numbers, count * (int64_t)sizeof *numbers);
    kl_free(numbers);
}

static void put_value(const kl_hdf5_output *file, archive_state *shared, hid_t group, const kl_value *value)
{
    kl_hdf5_put_string(file, group, "kind", kinds[value->kind]);
    if (value->kind == KL_RESULT)
        kl_hdf5_put_string(file, group, "type", kl_result_names[value->result.type]);
    if (kl_has_elements(value) && value->is_flag) kl_hdf5_put_integer(file, group, "is_flag", 1);
    if (kl_is_word_vectors(value)) kl_hdf5_put_integer(file, group, "is_vectors", 1);
    if (kl_sparse_of(value)) put_sparse(file, shared, group, value);
    else if (kl_has_elements(value)) kl_hdf5_close(&(hid_t){kl_hdf5_put_numbers(file, group, "data", value)});
    for (int role = 0; role < KL_LENGTH(text_roles); role++) {
        kl_texts **texts = texts_in(value, role);
        int64_t number = texts && *texts ? put_texts(file, shared, *texts) : -1;
        if (number >= 0) kl_hdf5_put_integer(file, group, text_roles[role], number);
        add_to_crc(shared, &number, sizeof number);
    }
    for (int i = 0; i < value->field_count && kl_check(file->job) == KL_OK; i++) {
        KL_SCOPED field = kl_hdf5_put_group(file, group, numbered("", i).text);
        kl_hdf5_put_string(file, field, "name", value->fields[i].name);
        kl_hdf5_put_integer(file, field, "flags", value->fields[i].flags);
        put_value(file, shared, field, value->fields[i].value);
    }
    for (int role = 0; role < KL_LENGTH(value_roles); role++) {
        kl_value **held = value_in(value, role);
        KL_SCOPED part = held && *held ? kl_hdf5_put_group(file, group, value_roles[role]) : H5I_INVALID_HID;
        if (part >= 0) put_value(file, shared, part, *held);
    }
    put_steps(file, shared, group, value);
    add_value_to_crc(file->job, shared, value, kl_sparse_of(value));
}

kl_status kl_save_workspace(kl_job *job, const kl_value *values, const char *path, bool overwrite)
{
    if (!kl_has_extension(path, ".h5 .hdf5"))
        return kl_fail(job, KL_INVALID, "save all writes HDF5, so %s must end in .h5", path);
    kl_output output;
    if (kl_output_open(job, path, overwrite, &output) == KL_OK) {
        kl_hdf5_output file = kl_hdf5_create(job, &output);
        archive_state shared = {.step_serials = kl_texts_new(job)};
        kl_hdf5_put_integer(&file, file.id, "kloupe_workspace", VERSION);
        kl_hdf5_put_string(&file, file.id, "version", KL_VERSION);
        kl_hdf5_close(&(hid_t){kl_hdf5_put_group(&file, file.id, "texts")});
        kl_hdf5_close(&(hid_t){kl_hdf5_put_group(&file, file.id, "steps")});
        hid_t group = kl_hdf5_put_group(&file, file.id, "values");
        put_value(&file, &shared, group, values);
        kl_hdf5_close(&group);
        kl_hdf5_put_integer(&file, file.id, "crc32", shared.crc);
        kl_hdf5_finish(&file);
        kl_free(shared.each);
        kl_texts_release(shared.step_serials);
    }
    return kl_output_close(job, &output);
}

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
    double number;
    return kl_hdf5_numbers(object, attribute, &number, 1) && number >= 0 && number < 0x1p53 ? (int64_t)number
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
static kl_texts *take_texts(const kl_hdf5_file *file, archive_state *shared, int64_t number)
{
    kl_job *job = file->job;
    if (number > shared->count) refuse(file);
    if (number == shared->count && kl_grow(job, &shared->each, number + 1, sizeof(kl_texts *))) {
        kl_value *bytes = kl_hdf5_read_child(file, file->id, numbered("/texts/", number).text, 0);
        kl_texts *texts = shared->each[shared->count++] = kl_texts_new(job);
        const char *at = texts ? bytes->data : NULL, *end = at ? at + kl_bytes(bytes) : NULL;
        add_to_crc(shared, at, end - at);
        for (int64_t length; at < end; at += length + 1)
            kl_texts_add(job, texts, at, length = (int64_t)strnlen(at, (size_t)(end - at)));
        kl_release(bytes);
    }
    return job->status == KL_OK ? kl_texts_retain(shared->each[number]) : NULL;
}

static kl_value *take_bare_value(const kl_hdf5_file *file, hid_t group)
{
    kl_kind kind = (kl_kind)index_among(file, kinds, KL_LENGTH(kinds), kl_hdf5_string(group, "kind").text);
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

static kl_value *take_sparse(const kl_hdf5_file *file, archive_state *shared, hid_t group)
{
    KL_SCOPED data = H5Gopen2(group, "data", H5P_DEFAULT);
    kl_hdf5_object found = kl_hdf5_describe(data);
    if (found.form != KL_HDF5_SPARSE) refuse(file);
    kl_sparse entries;
    entries.starts = kl_hdf5_read_child(file, data, "indptr", 0);
    entries.indices = kl_hdf5_read_child(file, data, "indices", 0);
    entries.values = kl_hdf5_read_child(file, data, "data", 0);
    if (kl_is_canonical(file->job, entries, found.object.shape)) add_entries_to_crc(shared, entries);
    else refuse(file);
    kl_value *matrix = kl_matrix_of_entries(file->job, entries, found.object.shape[1]);
    if (matrix) matrix->is_flag = kl_hdf5_has(group, "is_flag");
    if (matrix) matrix->is_vectors = kl_hdf5_has(group, "is_vectors");
    return matrix;
}

static kl_value *take_value(const kl_hdf5_file *file, archive_state *shared, hid_t group, int depth);

/* Steps, like lists of text, are numbered in the order of their first use. No step has steps of its own. */
static void take_steps(const kl_hdf5_file *file, archive_state *shared, hid_t group, kl_value *value,
                       int depth)
{
    kl_job *job = file->job;
    double *numbers = kl_hdf5_has(group, "steps") ? kl_allocate(job, KL_MAX_STEPS, sizeof *numbers) : NULL;
    if (!numbers) return;
    const int count = kl_hdf5_numbers(group, "steps", numbers, KL_MAX_STEPS);
    value->steps = kl_container(job, KL_LIST);
    for (int i = 0; job->status == KL_OK && i < count; i++) {
        const int known = shared->steps->field_count;
        KL_SCOPED own = numbers[i] == known ? H5Gopen2(file->id, numbered("/steps/", known).text, H5P_DEFAULT)
                                            : H5I_INVALID_HID;
        if (own >= 0) kl_add_field(job, shared->steps, "", take_value(file, shared, own, depth + 1), 0);
        if (!(numbers[i] >= 0 && numbers[i] < shared->steps->field_count)) refuse(file);
        else kl_add_field(job, value->steps, "", kl_retain(shared->steps->fields[(int)numbers[i]].value), 0);
    }
    for (int i = 0; job->status == KL_OK && i < count; i++)
        add_to_crc(shared, &(int64_t){(int64_t)numbers[i]}, sizeof(int64_t));
    kl_free(numbers);
}

static kl_value *take_value(const kl_hdf5_file *file, archive_state *shared, hid_t group, int depth)
{
    kl_job *job = file->job;
    if (depth > MAX_DEPTH) refuse(file);
    const bool is_sparse = kl_hdf5_has(group, "is_sparse");
    kl_value *value = is_sparse ? take_sparse(file, shared, group) : take_bare_value(file, group);
    for (int role = 0; value && role < KL_LENGTH(text_roles); role++) {
        int64_t number = integer_of(group, text_roles[role]);
        if (number >= 0 && !texts_in(value, role)) refuse(file);
        else if (number >= 0) *texts_in(value, role) = take_texts(file, shared, number);
        add_to_crc(shared, &number, sizeof number);
    }
    for (int i = 0; kl_check(job) == KL_OK && H5Lexists(group, numbered("", i).text, H5P_DEFAULT) > 0; i++) {
        KL_SCOPED field = H5Gopen2(group, numbered("", i).text, H5P_DEFAULT);
        kl_value *name = kl_hdf5_texts(job, field, "name");
        const char *text = name && kl_elements(name) == 1 ? kl_text_at(name, 0) : NULL;
        kl_add_field(job, value, text ? text : "", take_value(file, shared, field, depth + 1),
                     (unsigned)integer_of(field, "flags"));
        kl_release(name);
    }
    for (int role = 0; job->status == KL_OK && role < KL_LENGTH(value_roles); role++) {
        if (H5Lexists(group, value_roles[role], H5P_DEFAULT) <= 0) continue;
        KL_SCOPED part = H5Gopen2(group, value_roles[role], H5P_DEFAULT);
        if (part >= 0 && !value_in(value, role)) refuse(file);
        else if (part >= 0) *value_in(value, role) = take_value(file, shared, part, depth + 1);
    }
    if (job->status == KL_OK) take_steps(file, shared, group, value, depth);
    if (job->status == KL_OK) add_value_to_crc(job, shared, value, is_sparse);
    return kl_delivered(job, value);
}

/* Version 1 kept no steps, so a fit, or data that was neither loaded nor generated, may have had any. */
static void mark_unknown_steps(kl_job *job, const kl_value *values)
{
    for (const kl_field *each = values->fields; each < values->fields + values->field_count; each++) {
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
    if (version > VERSION)
        kl_fail(file->job, KL_FILE_ERROR,
                "%s is in workspace format version %ld, from kloupe %s. This is kloupe " KL_VERSION
                ", which reads up to version %d, so use a newer one",
                path, version, kl_hdf5_string(file->id, "version").text, VERSION);
    KL_SCOPED group = H5Gopen2(file->id, "values", H5P_DEFAULT);
    archive_state shared = {.steps = kl_container(file->job, KL_LIST)};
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
        if (file.id >= 0) values = take_workspace(&file);
        kl_hdf5_close(&file.id);
    }
    kl_input_close(&input);
    return kl_deliver(job, values, out);
}
