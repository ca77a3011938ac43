/* NumPy's .npz: a zip archive of .npy files, which may be the parts of one of SciPy's sparse matrices. */
#include <unistd.h>
#include <zip.h>

#include "engine/core/memory.h"
#include "formats/reader.h"
#include "formats/sparse.h"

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
    int copy = dup(input->descriptor), code = 0;
    archive opened = {job, input, zip_fdopen(copy, 0, &code)};
    if (opened.zip) return opened;
    close(copy);
    zip_error_t error;
    zip_error_init_with_code(&error, code);
    kl_fail(job, KL_FILE_ERROR, "%s is cut short, damaged or not a .npz file (%s). Fetch or save it again",
            input->path, zip_error_strerror(&error));
    zip_error_fini(&error);
    return opened;
}

static zip_int64_t find_member(const archive *in, const char *name)
{
    char file[1024];
    snprintf(file, sizeof file, "%s.npy", name + (name[0] == '/'));
    return zip_name_locate(in->zip, kl_has_extension(name, ".npy") ? name : file, 0);
}

/* Decompresses a member, or only its head. Reading to its end verifies its CRC. The caller frees
 * `out->input.memory` with kl_free. */
static kl_status unpack(const archive *in, zip_uint64_t index, bool whole, member *out)
{
    enum { PIECE = 8 << 20 };
    zip_stat_t about = {0};
    zip_file_t *file =
        zip_stat_index(in->zip, index, 0, &about) == 0 ? zip_fopen_index(in->zip, index, 0) : NULL;
    snprintf(out->path, sizeof out->path, "%s in %s", about.name ? about.name : "a member", in->input->path);
    int64_t size = (int64_t)KL_MIN(about.size, (zip_uint64_t)1 << 62), done = 0, got = 1;
    int64_t wanted = whole ? size : KL_MIN(size, (int64_t)sizeof out->input.head);
    char *memory =
        kl_fits_in_memory(in->job, (double)wanted, out->path) ? kl_allocate(in->job, wanted + 1, 1) : NULL;
    while (file && memory && got > 0 && kl_advance(in->job, (double)done / (double)(wanted + 1)) == KL_OK) {
        got = zip_fread(file, memory + done, (zip_uint64_t)KL_MIN(PIECE, wanted + whole - done));
        done += KL_MAX(got, 0);
    }
    if (got < 0 || done != wanted || !file)
        kl_fail(in->job, KL_FILE_ERROR, "%s cannot be unpacked (%s). Fetch or save it again", out->path,
                file ? zip_file_strerror(file) : zip_strerror(in->zip));
    if (file) zip_fclose(file);
    kl_input_in_memory(out->path, memory, in->job->status == KL_OK ? size : 0, &out->input);
    return in->job->status;
}

static kl_value *read_member(const archive *in, const char *name, int64_t limit)
{
    zip_int64_t index = find_member(in, name);
    if (index < 0)
        kl_fail(in->job, KL_FILE_ERROR, "the sparse matrix in %s has no %s", in->input->path, name);
    member one = {0};
    kl_value *value = NULL;
    if (in->job->status == KL_OK && unpack(in, (zip_uint64_t)index, true, &one) == KL_OK)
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
        kl_fail(in->job, KL_FILE_ERROR,
                "%s is a zip archive with no NumPy array in it. Unpack it; or if it is a workbook, save the "
                "sheet as CSV",
                in->input->path);
    return in->job->status;
}

static kl_value *read_sparse(const archive *in, const char *form, int64_t limit)
{
    kl_job *job = in->job;
    bool is_coo = strcmp(form, "coo") == 0;
    if (!is_coo && strcmp(form, "csr") != 0 && strcmp(form, "csc") != 0)
        kl_fail(job, KL_FILE_ERROR, "%s is a sparse matrix in %s form. Save it from SciPy after .tocsr()",
                in->input->path, form);
    kl_value *parts[] = {read_member(in, "shape", 0), read_member(in, is_coo ? "row" : "indptr", 0),
                         read_member(in, is_coo ? "col" : "indices", 0), read_member(in, "data", 0)},
             *dense = NULL;
    if (job->status == KL_OK && (kl_elements(parts[0]) != 2 || kl_is_float(parts[0]->dtype)))
        kl_fail(job, KL_FILE_ERROR, "the sparse array in %s is not a matrix. Reshape it in SciPy",
                in->input->path);
    if (job->status == KL_OK)
        dense = kl_densify(job, in->input->path,
                           (kl_stored_sparse){is_coo           ? KL_SPARSE_COO
                                              : form[2] == 'r' ? KL_SPARSE_CSR
                                                               : KL_SPARSE_CSC,
                                              {kl_integer_at(parts[0], 0), kl_integer_at(parts[0], 1)},
                                              parts[1],
                                              parts[2],
                                              parts[3]},
                           limit);
    for (int i = 0; i < 4; i++) kl_release(parts[i]);
    return dense;
}

static kl_value *read_object(const archive *in, const kl_objects *objects, const char *path, int64_t limit)
{
    bool is_sparse = !path && find_member(in, "format") >= 0 && find_member(in, "shape") >= 0 &&
                     find_member(in, "data") >= 0;
    kl_value *form = is_sparse ? read_member(in, "format", 0) : NULL, *value = NULL;
    if (form && form->symbols && kl_elements(form) == 1 && kl_text_at(form, 0)) {
        value = read_sparse(in, kl_text_at(form, 0), limit);
    } else if (path || (path = kl_only_object(in->job, in->input, objects))) {
        if (find_member(in, path) < 0) kl_refuse_path(in->job, in->input, path, objects);
        value = read_member(in, path, limit);
    }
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
