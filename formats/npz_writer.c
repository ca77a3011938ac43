/* Writes .npz as numpy.savez does, and a sparse matrix as scipy.sparse.save_npz does, without compression.
 * libzip pulls each member's bytes from a callback, so lazy arrays are written by blocks. */
#include <errno.h>
#include <utf8proc.h>
#include <zip.h>

#include "engine/core/grid.h"
#include "engine/core/lazy.h"
#include "engine/core/sparse.h"
#include "engine/core/text_column.h"
#include "formats/npy.h"
#include "formats/reader.h"

typedef struct {
    kl_job *job;
    const kl_output *output;
    kl_arena arena; /* the members, which libzip reads when it closes the archive */
    zip_t *zip;
    int64_t bytes, bytes_done; /* of all the members */
    int write_error;           /* the errno of a failed write, or 0 */
} archive;

typedef struct {
    archive *owner;
    const kl_value *array; /* NULL if the header and `fixed` are all there is */
    const char *fixed;
    kl_npy_header header;
    int64_t element_bytes, body_bytes, position;
    kl_buffer buffer; /* a block of a lazy array, or one string */
} member;

/* Returns the number of characters, and writes them to `to` unless it is NULL. Stray bytes are replaced. */
static int64_t to_utf32(const char *text, int32_t *to)
{
    int64_t count = 0;
    for (utf8proc_ssize_t length; text && *text; text += KL_MAX(length, 1), count++) {
        utf8proc_int32_t character;
        length =
            utf8proc_iterate((const utf8proc_uint8_t *)text, (utf8proc_ssize_t)strnlen(text, 4), &character);
        if (to) to[count] = length < 1 ? 0xfffd : character;
    }
    return count;
}

/* Returns a member's bytes from its position on, and how many lie together there. NULL if the job fails. */
static const char *next_bytes(member *from, int64_t *length)
{
    kl_job *job = from->owner->job;
    const int64_t offset = from->position - from->header.length, size = from->element_bytes;
    *length = offset < 0 ? -offset : from->body_bytes - offset;
    if (offset < 0) return from->header.bytes + from->position;
    if (!from->array) return from->fixed + offset;
    if (from->array->symbols) {
        if (!kl_grow(job, &from->buffer.data, size, 1)) return NULL;
        to_utf32(kl_read_cell(job, from->array, offset / size).text,
                 memset(from->buffer.data, 0, (size_t)size));
        *length = size - offset % size;
        return from->buffer.data + offset % size;
    }
    const int64_t step = KL_MAX(1, kl_host_scratch(job) / size), first = offset / size / step * step,
                  count = KL_MIN(step, kl_elements(from->array) - first);
    const char *block = kl_elements_at(job, from->array, first, count, &from->buffer);
    *length = (first + count) * size - offset;
    return block ? block + (offset - first * size) : NULL;
}

static int64_t read_member(member *from, char *to, int64_t wanted)
{
    archive *owner = from->owner;
    wanted = KL_MIN(wanted, from->header.length + from->body_bytes - from->position);
    for (int64_t done = 0, length; done < wanted; done += length, from->position += length) {
        const char *bytes = next_bytes(from, &length);
        if (!bytes) return -1;
        length = KL_MIN(length, wanted - done);
        memcpy(to + done, bytes, (size_t)length);
    }
    owner->bytes_done += wanted;
    return kl_advance(owner->job, (double)owner->bytes_done / (double)owner->bytes) == KL_OK ? wanted : -1;
}

/* The cause of a failure is kept in the job or the archive, so libzip is told only that there was one. */
static zip_int64_t report_error(void *data, zip_uint64_t length)
{
    return zip_error_to_data(&(zip_error_t){.zip_err = ZIP_ER_WRITE}, data, length);
}

static zip_int64_t serve_member(void *state, void *data, zip_uint64_t length, zip_source_cmd_t command)
{
    member *own = state;
    zip_stat_t *about = data;
    switch (command) {
    case ZIP_SOURCE_SUPPORTS: return ZIP_SOURCE_SUPPORTS_READABLE;
    case ZIP_SOURCE_OPEN: return own->position = 0;
    case ZIP_SOURCE_READ: return read_member(own, data, (int64_t)length);
    case ZIP_SOURCE_STAT:
        zip_stat_init(about);
        about->size = (zip_uint64_t)(own->header.length + own->body_bytes);
        about->valid = ZIP_STAT_SIZE;
        return sizeof *about;
    case ZIP_SOURCE_ERROR: return report_error(data, length);
    case ZIP_SOURCE_CLOSE:
    case ZIP_SOURCE_FREE:
        kl_free(own->buffer.data);
        own->buffer = (kl_buffer){0};
        return 0;
    default: return -1;
    }
}

/* Gives libzip the output's temporary file as an empty archive. kl_output_close commits or removes it. */
static zip_int64_t serve_archive(void *state, void *data, zip_uint64_t length, zip_source_cmd_t command)
{
    archive *own = state;
    FILE *file = own->output->file;
    const zip_source_args_seek_t *seek = data;
    zip_int64_t outcome = 0;
    switch (command) {
    case ZIP_SOURCE_SUPPORTS: return ZIP_SOURCE_SUPPORTS_WRITABLE;
    case ZIP_SOURCE_STAT:
        zip_stat_init(data);
        ((zip_stat_t *)data)->valid = ZIP_STAT_SIZE;
        return sizeof(zip_stat_t);
    case ZIP_SOURCE_ERROR: return report_error(data, length);
    case ZIP_SOURCE_WRITE:
        outcome = fwrite(data, 1, length, file) == length ? (zip_int64_t)length : -1;
        break;
    case ZIP_SOURCE_SEEK_WRITE: outcome = fseeko(file, seek->offset, seek->whence); break;
    case ZIP_SOURCE_TELL_WRITE: outcome = ftello(file); break;
    default: break;
    }
    if (outcome < 0) own->write_error = errno;
    return outcome;
}

static void cannot_write(archive *to, zip_error_t *error)
{
    kl_fail(to->job, KL_FILE_ERROR, "cannot write %s: %s", to->output->path,
            to->write_error ? strerror(to->write_error) : zip_error_strerror(error));
}

static void add_member(archive *to, const char *name, member described)
{
    const int64_t length = (int64_t)(strlen(name) + sizeof ".npy");
    char *file = kl_arena_alloc(&to->arena, length, 1);
    member *own = kl_arena_alloc(&to->arena, 1, sizeof *own);
    if (!own) return;
    snprintf(file, (size_t)length, "%s.npy", name);
    *own = described;
    own->owner = to;
    to->bytes += own->header.length + own->body_bytes;
    zip_source_t *source = zip_source_function(to->zip, serve_member, own);
    zip_int64_t index = source ? zip_file_add(to->zip, file, source, ZIP_FL_ENC_GUESS) : -1;
    if (index < 0) zip_source_free(source);
    if (index < 0 || zip_set_file_compression(to->zip, (zip_uint64_t)index, ZIP_CM_STORE, 0) != 0)
        cannot_write(to, zip_get_error(to->zip));
}

/* Text is NumPy's strings of one width, and missing text an empty one. */
static void add_array(archive *to, const char *name, const kl_value *array)
{
    int64_t width = 1;
    for (int64_t i = 0; array->symbols && i < array->symbols->count; i++)
        width = KL_MAX(width, to_utf32(kl_text(array->symbols, i), NULL));
    char type[32];
    snprintf(type, sizeof type, "<U%ld", width);
    const int64_t size = array->symbols ? 4 * width : kl_dtype_size(array->dtype);
    add_member(to, name,
               (member){.array = array,
                        .header = kl_npy_header_for(array, array->symbols ? type : NULL),
                        .element_bytes = size,
                        .body_bytes = kl_elements(array) * size});
}

/* A list or a result within a result is a folder of members. */
static void add_value(archive *to, const char *name, const kl_value *value)
{
    if (kl_has_elements(value)) add_array(to, name, value);
    for (int i = 0; !kl_has_elements(value) && i < value->field_count; i++) {
        char path[1024];
        if (value->kind == KL_LIST) snprintf(path, sizeof path, "%s/%d", name, i);
        else snprintf(path, sizeof path, "%s/%s", name, value->fields[i].name);
        add_value(to, path, value->fields[i].value);
    }
}

/* SciPy wants the row starts and the indices in one type, which is int32 if that holds the entries' count. */
static kl_value *starts_for_scipy(kl_job *job, const kl_sparse *entries)
{
    if (kl_elements(entries->values) > INT32_MAX) return kl_retain(entries->starts);
    kl_value *starts = kl_vector(job, KL_INT32, kl_elements(entries->starts));
    for (int64_t i = 0; starts && i < starts->shape[0]; i++)
        kl_convert(starts->data, KL_INT32, entries->starts->data, KL_INT64, i);
    return starts;
}

static kl_value *parts_of_sparse(kl_job *job, const kl_value *matrix)
{
    const kl_sparse *entries = kl_sparse_of(matrix);
    kl_value *parts = kl_result(job, KL_PLAIN_RESULT);
    kl_add_field(job, parts, "indices", kl_retain(entries->indices), 0);
    kl_add_field(job, parts, "indptr", starts_for_scipy(job, entries), 0);
    kl_add_field(job, parts, "shape", kl_vector_from(job, KL_INT64, 2, matrix->shape), 0);
    kl_add_field(job, parts, "data", kl_retain(entries->values), 0);
    if (matrix->row_names)
        kl_add_field(job, parts, "row_names", kl_vector_of_names(job, matrix->row_names), 0);
    if (matrix->column_names)
        kl_add_field(job, parts, "column_names", kl_vector_of_names(job, matrix->column_names), 0);
    return kl_delivered(job, parts);
}

static void open_archive(archive *to)
{
    zip_error_t error;
    zip_error_init(&error);
    zip_source_t *source = zip_source_function_create(serve_archive, to, &error);
    to->zip = source ? zip_open_from_source(source, ZIP_CREATE | ZIP_TRUNCATE, &error) : NULL;
    if (!to->zip) {
        cannot_write(to, &error);
        zip_source_free(source);
    }
    zip_error_fini(&error);
}

kl_status kl_write_npz(kl_job *job, kl_value *value, const kl_output *output, kl_save_options options)
{
    kl_value *parts = kl_sparse_of(value) ? parts_of_sparse(job, value)
                                          : kl_parts_to_save(job, value, options.name, options.origin);
    if (!parts) return job->status;
    archive to = {job, output, .arena = {.job = job}};
    open_archive(&to);
    if (kl_sparse_of(value))
        add_member(
            &to, "format",
            (member){.fixed = "csr", .header = kl_npy_header_for(&(kl_value){0}, "|S3"), .body_bytes = 3});
    for (int i = 0; i < parts->field_count; i++)
        add_value(&to, parts->fields[i].name, parts->fields[i].value);
    if (to.bytes == 0) kl_fail(job, KL_INVALID, "this value has no array to save");
    if (job->status == KL_OK && zip_close(to.zip) != 0) cannot_write(&to, zip_get_error(to.zip));
    else if (job->status == KL_OK) to.zip = NULL;
    if (to.zip) zip_discard(to.zip);
    kl_arena_free(&to.arena);
    kl_release(parts);
    return job->status;
}
