/* Saves a whole workspace, exactly. */
#include "engine/core/memory.h"
#include "engine/data/steps.h"
#include "formats/hdf5/workspace_format.h"
#include "formats/hdf5/write.h"

static int64_t put_texts(const kl_hdf5_output *file, kl_archive *shared, kl_texts *texts)
{
    if (texts->mark < shared->count && shared->each[texts->mark] == texts) return texts->mark;
    if (!kl_grow(file->job, &shared->each, shared->count + 1, sizeof(kl_texts *))) return -1;
    texts->mark = shared->count;
    kl_value bytes = {
        .dtype = KL_UINT8, .ndim = 1, .shape = {texts->starts[texts->count]}, .data = texts->bytes};
    kl_hdf5_close(&(hid_t){
        kl_hdf5_put_numbers(file, file->id, kl_numbered_name("/texts/", shared->count).text, &bytes)});
    kl_add_to_crc(shared, bytes.data, bytes.shape[0]);
    shared->each[shared->count] = texts;
    return shared->count++;
}

/* The group `data` is a CSR matrix as AnnData has them, so `load` and other programs can read it alone. */
static void put_sparse(const kl_hdf5_output *file, kl_archive *shared, hid_t group, const kl_value *matrix)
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
    kl_add_entries_to_crc(shared, *entries);
}

static void put_value(const kl_hdf5_output *file, kl_archive *shared, hid_t group, const kl_value *value);

/* As attributes, an origin takes a fraction of the time that a value's groups would. */
static void put_origin(const kl_hdf5_output *file, kl_archive *shared, hid_t group, const kl_value *origin)
{
    for (int i = 0; i < origin->field_count; i++) {
        const kl_field part = origin->fields[i];
        if (part.value->symbols) kl_hdf5_put_string(file, group, part.name, kl_text_at(part.value, 0));
        else kl_hdf5_put_integer(file, group, part.name, kl_integer_at(part.value, 0));
    }
    kl_add_origin_to_crc(shared, origin);
}

static void put_steps(const kl_hdf5_output *file, kl_archive *shared, hid_t group, const kl_value *value)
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
        KL_SCOPED own = kl_hdf5_put_group(file, file->id, kl_numbered_name("/steps/", numbers[i]).text);
        put_value(file, shared, own, step);
    }
    kl_hdf5_put_integers(file, group, "steps", numbers, count);
    kl_add_to_crc(shared, numbers, count * (int64_t)sizeof *numbers);
    kl_free(numbers);
}

static void put_value(const kl_hdf5_output *file, kl_archive *shared, hid_t group, const kl_value *value)
{
    kl_hdf5_put_string(file, group, "kind", kl_workspace_kinds[value->kind]);
    if (value->kind == KL_RESULT)
        kl_hdf5_put_string(file, group, "type", kl_result_names[value->result.type]);
    if (kl_has_elements(value) && value->is_flag) kl_hdf5_put_integer(file, group, "is_flag", 1);
    if (kl_is_word_vectors(value)) kl_hdf5_put_integer(file, group, "is_vectors", 1);
    if (kl_sparse_of(value)) put_sparse(file, shared, group, value);
    else if (kl_has_elements(value)) kl_hdf5_close(&(hid_t){kl_hdf5_put_numbers(file, group, "data", value)});
    for (int role = 0; role < KL_LENGTH(kl_text_roles); role++) {
        kl_texts **texts = kl_texts_in(value, role);
        int64_t number = texts && *texts ? put_texts(file, shared, *texts) : -1;
        if (number >= 0) kl_hdf5_put_integer(file, group, kl_text_roles[role], number);
        kl_add_to_crc(shared, &number, sizeof number);
    }
    for (int i = 0; i < value->field_count && kl_check(file->job) == KL_OK; i++) {
        KL_SCOPED field = kl_hdf5_put_group(file, group, kl_numbered_name("", i).text);
        kl_hdf5_put_string(file, field, "name", value->fields[i].name);
        kl_hdf5_put_integer(file, field, "flags", value->fields[i].flags);
        put_value(file, shared, field, value->fields[i].value);
    }
    KL_SCOPED bags = kl_documents(value) ? kl_hdf5_put_group(file, group, "bags") : H5I_INVALID_HID;
    if (bags >= 0) put_value(file, shared, bags, kl_documents(value));
    if (value->origin) put_origin(file, shared, group, value->origin);
    put_steps(file, shared, group, value);
    kl_add_value_to_crc(file->job, shared, value, kl_sparse_of(value));
}

kl_status kl_save_workspace(kl_job *job, const kl_value *values, const char *path, bool overwrite)
{
    if (!kl_has_extension(path, ".h5 .hdf5"))
        return kl_fail(job, KL_INVALID, "save all writes HDF5, so %s must end in .h5", path);
    kl_output output;
    if (kl_output_open(job, path, overwrite, &output) == KL_OK) {
        kl_hdf5_output file = kl_hdf5_create(job, &output);
        kl_archive shared = {.step_serials = kl_texts_new(job)};
        kl_hdf5_put_integer(&file, file.id, "kloupe_workspace", KL_WORKSPACE_VERSION);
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
