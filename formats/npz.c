/* NumPy's .npz: a zip archive of .npy files, which may be the parts of one of SciPy's sparse matrices. */
#include "engine/core/memory.h"
#include "engine/core/text_column.h"
#include "formats/npy.h"
#include "formats/reader.h"
#include "formats/sparse.h"
#include "formats/zip_archive.h"

typedef struct {
    kl_job *job;
    const kl_input *input;
    zip_t *zip;
} archive;

typedef struct {
    kl_input input;
    char path[1024];
} member;

static archive open_archive(kl_job *job, const kl_input *input)
{
    return (archive){job, input, kl_open_zip(job, input, "a .npz file")};
}

static zip_int64_t find_member(const archive *in, const char *name)
{
    char file[1024];
    snprintf(file, sizeof file, "%s.npy", name + (name[0] == '/'));
    return zip_name_locate(in->zip, kl_has_extension(name, ".npy") ? name : file, 0);
}

typedef struct {
    int64_t skipped, length;
    bool is_to_end; /* reading to the member's end verifies its CRC */
} extent;

/* Decompresses part of a member. `path` is for messages. */
static void decompress(const archive *in, zip_uint64_t index, const char *path, extent part, char *to)
{
    enum { PIECE = 8 << 20 };
    if (in->job->status != KL_OK) return;
    zip_file_t *file = zip_fopen_index(in->zip, index, 0);
    char spare[4096];
    int64_t done = -part.skipped, got = 1;
    while (file && got > 0 && done < part.length + part.is_to_end &&
           kl_advance(in->job, (double)KL_MAX(done, 0) / (double)(part.length + 1)) == KL_OK) {
        if (done < 0) got = zip_fread(file, spare, KL_MIN(sizeof spare, (zip_uint64_t)-done));
        else if (done == part.length) got = zip_fread(file, spare, 1);
        else got = zip_fread(file, to + done, (zip_uint64_t)KL_MIN(PIECE, part.length - done));
        done += KL_MAX(got, 0);
    }
    if (got < 0 || done != part.length || !file)
        kl_fail(in->job, KL_FILE_ERROR, "%s cannot be unpacked (%s). Fetch or save it again", path,
                file ? zip_file_strerror(file) : zip_strerror(in->zip));
    if (file) zip_fclose(file);
}

/* Decompresses a member, or only its head. The caller frees `out->input.memory` with kl_free. */
static kl_status unpack(const archive *in, zip_uint64_t index, bool whole, member *out)
{
    zip_stat_t about = {0};
    zip_stat_index(in->zip, index, 0, &about);
    snprintf(out->path, sizeof out->path, "%s in %s", about.name ? about.name : "a member", in->input->path);
    int64_t size = (int64_t)KL_MIN(about.size, (zip_uint64_t)1 << 62);
    int64_t wanted = whole ? size : KL_MIN(size, (int64_t)sizeof out->input.head);
    char *memory =
        kl_fits_in_memory(in->job, (double)wanted, out->path) ? kl_allocate(in->job, wanted + 1, 1) : NULL;
    decompress(in, index, out->path, (extent){0, wanted, whole}, memory);
    kl_input_in_memory(out->path, memory, in->job->status == KL_OK ? size : 0, &out->input);
    return in->job->status;
}

/* Decompresses a member straight into its array. Returns NULL, without failing the job, if its elements need
 * decoding. */
static kl_value *read_plain_member(const archive *in, zip_uint64_t index)
{
    member head;
    kl_layout layout;
    bool is_plain = unpack(in, index, false, &head) == KL_OK &&
                    kl_is_plain_npy(in->job, &head.input, &layout) &&
                    kl_fits_in_memory(in->job, kl_stored_bytes(&layout), head.path);
    kl_value *array = is_plain ? kl_array(in->job, layout.encoding.dtype, layout.ndim, layout.shape) : NULL;
    if (array) decompress(in, index, head.path, (extent){layout.offset, kl_bytes(array), true}, array->data);
    kl_free((void *)head.input.memory);
    return kl_delivered(in->job, array);
}

static kl_value *read_member(const archive *in, const char *name, int64_t limit)
{
    zip_int64_t index = find_member(in, name);
    if (index < 0)
        kl_fail(in->job, KL_FILE_ERROR, "the sparse matrix in %s has no %s", in->input->path, name);
    member one = {0};
    kl_value *value = in->job->status == KL_OK && !limit ? read_plain_member(in, (zip_uint64_t)index) : NULL;
    if (!value && in->job->status == KL_OK && unpack(in, (zip_uint64_t)index, true, &one) == KL_OK)
        kl_read_npy(in->job, &one.input, &(kl_load_options){.limit = limit}, &value);
    kl_free((void *)one.input.memory);
    return value;
}

static kl_status list_members(const archive *in, kl_objects *objects)
{
    for (zip_int64_t i = 0; in->job->status == KL_OK && i < zip_get_num_entries(in->zip, 0); i++) {
        const char *name = zip_get_name(in->zip, (zip_uint64_t)i, 0);
        member one;
        kl_objects own = {0};
        if (!name || !kl_has_extension(name, ".npy") || strncmp(name, "__MACOSX/", 9) == 0) continue;
        if (unpack(in, (zip_uint64_t)i, false, &one) == KL_OK &&
            kl_list_npy(in->job, &one.input, &own) == KL_OK) {
            snprintf(one.path, sizeof one.path, "%.*s", (int)strlen(name) - 4, name);
            kl_add_object(in->job, objects, one.path, *own.each);
        }
        kl_objects_free(&own);
        kl_free((void *)one.input.memory);
    }
    if (objects->count == 0)
        kl_fail(in->job, KL_FILE_ERROR, "%s is a zip archive with no NumPy array in it. Unpack it",
                in->input->path);
    return in->job->status;
}

/* Returns the first `count` names in a member, or NULL if it is absent or is not so many strings. */
static kl_texts *read_names(const archive *in, const char *name, int64_t count)
{
    kl_value *vector = find_member(in, name) >= 0 ? read_member(in, name, count) : NULL;
    bool fits = vector && vector->symbols && vector->ndim == 1 && kl_elements(vector) == count;
    kl_texts *names = fits ? kl_names_of_vector(in->job, vector) : NULL;
    kl_release(vector);
    return names;
}

static void add_names(const archive *in, kl_value *array)
{
    array->row_names = read_names(in, "row_names", kl_rows(array));
    array->column_names = read_names(in, "column_names", kl_columns(array));
}

static kl_value *read_sparse(const archive *in, const char *form, int64_t limit)
{
    kl_job *job = in->job;
    bool is_coo = strcmp(form, "coo") == 0;
    if (!is_coo && strcmp(form, "csr") != 0 && strcmp(form, "csc") != 0)
        kl_fail(job, KL_FILE_ERROR, "%s is a sparse matrix in %s form. Save it from SciPy after .tocsr()",
                in->input->path, form);
    kl_value *shape = read_member(in, "shape", 0);
    if (shape && (kl_elements(shape) != 2 || kl_is_float(shape->dtype)))
        kl_fail(job, KL_FILE_ERROR, "the sparse array in %s is not a matrix. Reshape it in SciPy",
                in->input->path);
    kl_stored_sparse stored = {.order = is_coo                     ? KL_SPARSE_COO
                                        : strcmp(form, "csr") == 0 ? KL_SPARSE_CSR
                                                                   : KL_SPARSE_CSC};
    for (int i = 0; job->status == KL_OK && i < 2; i++) stored.shape[i] = kl_integer_at(shape, i);
    kl_release(shape);
    stored.major = read_member(in, is_coo ? "row" : "indptr", 0);
    stored.minor = read_member(in, is_coo ? "col" : "indices", 0);
    stored.values = read_member(in, "data", 0);
    kl_value *matrix = kl_matrix_of_stored(job, in->input->path, stored, limit);
    if (matrix) add_names(in, matrix);
    return matrix;
}

static bool holds_names(const kl_object *object)
{
    return object->use == KL_LABELS && object->ndim == 1 &&
           (strcmp(object->path, "row_names") == 0 || strcmp(object->path, "column_names") == 0);
}

/* Returns the array that the archive's other members, if any, give the names of; or NULL. */
static const kl_object *named_array(const kl_objects *objects)
{
    const kl_object *array = NULL, *end = objects->each + objects->count;
    for (const kl_object *each = objects->each; each < end; each++) {
        if (!holds_names(each) && array) return NULL;
        if (!holds_names(each)) array = each;
    }
    for (const kl_object *each = objects->each; array && each < end; each++) {
        const int side = each->path[0] == 'c';
        if (each != array && (array->ndim <= side || each->shape[0] != array->shape[side])) return NULL;
    }
    return array;
}

static kl_value *read_dense(const archive *in, const kl_objects *objects, const char *path, int64_t limit)
{
    const kl_object *named = named_array(objects);
    if (!path) path = named ? named->path : kl_only_object(in->job, in->input, objects);
    if (!path) return NULL;
    if (find_member(in, path) < 0) kl_refuse_path(in->job, in->input, path, objects);
    kl_value *array = read_member(in, path, limit);
    if (array && named && find_member(in, path) == find_member(in, named->path)) add_names(in, array);
    return array;
}

static kl_value *read_object(const archive *in, const kl_objects *objects, const char *path, int64_t limit)
{
    bool is_sparse = !path && find_member(in, "format") >= 0 && find_member(in, "shape") >= 0 &&
                     find_member(in, "data") >= 0;
    kl_value *form = is_sparse ? read_member(in, "format", 0) : NULL;
    kl_value *value = form && form->symbols && kl_elements(form) == 1 && kl_text_at(form, 0)
                          ? read_sparse(in, kl_text_at(form, 0), limit)
                          : read_dense(in, objects, path, limit);
    kl_release(form);
    return value;
}

kl_status kl_read_npz(kl_job *job, const kl_input *input, const kl_load_options *options, kl_value **out)
{
    archive in = open_archive(job, input);
    kl_objects objects = {0};
    kl_begin_step(job, 0);
    list_members(&in, &objects);
    kl_begin_step(job, 1);
    kl_value *value =
        job->status == KL_OK ? read_object(&in, &objects, options->object, options->limit) : NULL;
    kl_objects_free(&objects);
    if (in.zip) zip_discard(in.zip);
    return kl_deliver(job, value, out);
}

kl_status kl_list_npz(kl_job *job, const kl_input *input, kl_objects *objects)
{
    archive in = open_archive(job, input);
    list_members(&in, objects);
    if (in.zip) zip_discard(in.zip);
    return job->status;
}
