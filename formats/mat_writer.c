/* Writes MATLAB's version 5 format. matio's writer is not used, since it reports no failed write and cannot
 * be cancelled. Each element starts with its size, so a dry run first measures each variable. */
#include <ctype.h>
#include <matio.h>
#include <utf8proc.h>

#include "engine/core/lazy.h"
#include "engine/core/memory.h"
#include "engine/core/small_string.h"
#include "engine/core/sparse.h"
#include "formats/reader.h"

enum { NAME_SIZE = 64 };

typedef struct {
    kl_job *job;
    FILE *file; /* NULL for a dry run, which only counts bytes */
    int64_t bytes;
} sink;

static void put(sink *to, const void *data, int64_t bytes)
{
    if (to->file && bytes > 0) fwrite(data, 1, (size_t)bytes, to->file);
    to->bytes += bytes;
}

static void put_tag(sink *to, enum matio_types type, int64_t bytes)
{
    put(to, (const uint32_t[]){type, (uint32_t)bytes}, 8);
}

static void pad(sink *to)
{
    put(to, (const char[8]){0}, -to->bytes & 7);
}

static void put_element(sink *to, enum matio_types type, const void *data, int64_t bytes)
{
    put_tag(to, type, bytes);
    put(to, data, bytes);
    pad(to);
}

static void put_head(sink *to, uint32_t class, int ndim, const int64_t *shape, const char *name)
{
    int32_t dimensions[KL_MAX_DIMENSIONS] = {1, 1};
    for (int i = 0; i < ndim; i++) dimensions[i] = (int32_t)shape[i];
    put_element(to, MAT_T_UINT32, (const uint32_t[]){class, 0}, 8);
    put_element(to, MAT_T_INT32, dimensions, 4 * KL_MAX(ndim, 2));
    put_element(to, MAT_T_INT8, name, (int64_t)strlen(name));
}

/* Returns the character at `*text` and moves past it. A stray byte is the replacement character. */
static int32_t next_character(const char **text)
{
    int32_t character;
    utf8proc_ssize_t length =
        utf8proc_iterate((const utf8proc_uint8_t *)*text, (utf8proc_ssize_t)strnlen(*text, 4), &character);
    *text += KL_MAX(length, 1);
    return length < 1 ? 0xfffd : character;
}

/* Text beyond ASCII is UTF-16, since Octave cuts UTF-8 to as many bytes as it has characters. The length
 * counts code units, as MATLAB's does. SciPy wants that many characters, so the data ends in a NUL, which it
 * drops, for each surrogate pair. */
static void put_text(sink *to, const char *text, const char *name)
{
    int64_t units = 0, pairs = 0, size = 1;
    for (const char *at = text; *at; units++) {
        int32_t character = next_character(&at);
        if (character > 0x7f) size = 2;
        pairs += character > 0xffff;
    }
    units += pairs;
    int64_t bytes = (units + pairs) * size;
    put_tag(to, MAT_T_MATRIX, 48 + kl_round_up((int64_t)strlen(name), 8) + kl_round_up(bytes, 8));
    put_head(to, MAT_C_CHAR, 2, (const int64_t[]){units > 0, units}, name);
    put_tag(to, size == 1 ? MAT_T_UTF8 : MAT_T_UTF16, bytes);
    while (*text) {
        int32_t character = next_character(&text), beyond = character - 0x10000;
        if (beyond >= 0) put(to, &(int32_t){0xd800 | beyond >> 10}, 2);
        put(to, &(int32_t){beyond >= 0 ? 0xdc00 | (beyond & 0x3ff) : character}, size);
    }
    while (pairs--) put(to, &(uint16_t){0}, 2);
    pad(to);
}

/* Converts the column-major index `place` to a row-major one. */
static int64_t row_major_index(const kl_value *array, int64_t place)
{
    int64_t index = 0;
    for (int i = 0; i < array->ndim; place /= array->shape[i++])
        index = index * array->shape[i] + place % array->shape[i];
    return index;
}

/* Writes `count` rows of one column of a sparse matrix, from row `first` on. `taken` counts each row's
 * entries in the columns before, so columns must be asked for in order. */
static void gather_sparse(const kl_sparse *entries, int32_t *taken, int64_t column, int64_t first,
                          int64_t count, char *to)
{
    const int64_t *starts = entries->starts->data, size = kl_dtype_size(entries->values->dtype);
    const int32_t *indices = entries->indices->data;
    memset(to, 0, (size_t)(count * size));
    for (int64_t row = first; row < first + count; row++) {
        int64_t entry = starts[row] + taken[row];
        if (entry == starts[row + 1] || indices[entry] != column) continue;
        memcpy(to + (row - first) * size, (const char *)entries->values->data + entry * size, (size_t)size);
        taken[row]++;
    }
}

static void gather_dense(const kl_value *array, int64_t place, int64_t count, char *to)
{
    const int64_t size = kl_dtype_size(array->dtype), stride = kl_columns(array) * size;
    const char *from = (const char *)array->data + row_major_index(array, place) * size;
    for (int64_t i = 0; i < count; i++) memcpy(to + i * size, from + i * stride, (size_t)size);
}

static void put_numbers(sink *to, const kl_value *array, const char *name)
{
    static const enum matio_classes classes[KL_DTYPES] = {
        MAT_C_INT8,   MAT_C_INT16,  MAT_C_INT32,  MAT_C_INT64,  MAT_C_UINT8,
        MAT_C_UINT16, MAT_C_UINT32, MAT_C_UINT64, MAT_C_SINGLE, MAT_C_DOUBLE};
    static const enum matio_types types[KL_DTYPES] = {MAT_T_INT8,   MAT_T_INT16,  MAT_T_INT32,  MAT_T_INT64,
                                                      MAT_T_UINT8,  MAT_T_UINT16, MAT_T_UINT32, MAT_T_UINT64,
                                                      MAT_T_SINGLE, MAT_T_DOUBLE};
    enum { PIECE = 8192 };
    put_head(to, classes[array->dtype] | (array->is_flag ? MAT_F_LOGICAL : 0), array->ndim, array->shape,
             name);
    put_tag(to, types[array->dtype], kl_bytes(array));
    int64_t rows = kl_rows(array), count = kl_elements(array);
    const kl_sparse *entries = kl_sparse_of(array);
    int32_t *taken = entries && to->file ? kl_allocate(to->job, rows, sizeof *taken) : NULL;
    if (!to->file) to->bytes += kl_bytes(array);
    for (int64_t done = 0, length; to->file && done < count && !ferror(to->file); done += length) {
        if (kl_advance(to->job, (double)done / (double)count) != KL_OK) break;
        char piece[PIECE * 8];
        length = KL_MIN(PIECE, rows - done % rows);
        if (entries) gather_sparse(entries, taken, done / rows, done % rows, length, piece);
        else gather_dense(array, done, length, piece);
        put(to, piece, length * kl_dtype_size(array->dtype));
    }
    kl_free(taken);
    pad(to);
}

/* Returns a legal MATLAB name: letters, digits and _, with a letter first. It is made unique among
 * `taken`. */
static const char *legal_name(kl_job *job, kl_texts *taken, const char *name)
{
    char legal[NAME_SIZE + 24] = "x";
    size_t length = !isascii(*name) || !isalpha(*name);
    for (const char *at = name; *at && length < NAME_SIZE - 12; at++)
        if ((*at & 0xc0) != 0x80) legal[length++] = (char)(isascii(*at) && isalnum(*at) ? *at : '_');
    int64_t number = taken->count;
    for (int64_t again = 2;
         job->status == KL_OK && kl_texts_intern(job, taken, legal, (int64_t)strlen(legal)) != number;
         again++)
        snprintf(legal + length, sizeof legal - length, "_%ld", again);
    if (strcmp(legal, name) != 0)
        kl_note(job, "MATLAB's names are plainer, so \"%s\" is saved as %s", name, legal);
    return job->status == KL_OK ? kl_text(taken, number) : "";
}

static void put_variable(sink *to, const kl_value *value, const char *name);

static void put_struct(sink *to, const kl_value *value, const char *name)
{
    kl_texts *taken = kl_texts_new(to->job);
    put_head(to, MAT_C_STRUCT, 0, NULL, name);
    put(to, (const uint32_t[]){4 << 16 | MAT_T_INT32, NAME_SIZE}, 8);
    put_tag(to, MAT_T_INT8, (int64_t)value->field_count * NAME_SIZE);
    for (int i = 0; taken && i < value->field_count; i++) {
        char field[NAME_SIZE] = "";
        snprintf(field, sizeof field, "%s", legal_name(to->job, taken, value->fields[i].name));
        put(to, field, sizeof field);
    }
    for (int i = 0; i < value->field_count; i++) put_variable(to, value->fields[i].value, "");
    kl_texts_release(taken);
}

static void put_body(sink *to, const kl_value *value, const char *name)
{
    if (kl_is_text(value)) {
        put_head(to, MAT_C_CELL, value->ndim, value->shape, name);
        for (int64_t i = 0, count = kl_elements(value); i < count && kl_check(to->job) == KL_OK; i++) {
            const char *text = kl_text_at(value, row_major_index(value, i));
            put_text(to, text ? text : "", "");
        }
    } else if (kl_has_elements(value)) {
        put_numbers(to, value, name);
    } else if (value->kind == KL_LIST) {
        put_head(to, MAT_C_CELL, 1, &(int64_t){value->field_count}, name);
        for (int i = 0; i < value->field_count; i++) put_variable(to, value->fields[i].value, "");
    } else {
        put_struct(to, value, name);
    }
}

static void put_variable(sink *to, const kl_value *value, const char *name)
{
    if (kl_is_text(value) && value->ndim == 0) {
        put_text(to, kl_text_at(value, 0) ? kl_text_at(value, 0) : "", name);
        return;
    }
    sink measured = {to->job, NULL, 0};
    put_body(&measured, value, name);
    if (measured.bytes > INT32_MAX)
        kl_fail(to->job, KL_INVALID,
                "a variable in a MAT file can have 2 GiB at most, and %s has %s. Save it as .h5, which "
                "MATLAB's h5read opens",
                name, kl_format_size((double)measured.bytes).text);
    if (to->job->status != KL_OK) return;
    put_tag(to, MAT_T_MATRIX, measured.bytes);
    put_body(to, value, name);
}

kl_status kl_write_mat(kl_job *job, kl_value *value, const kl_output *output, kl_save_options options)
{
    fprintf(output->file, "%-116s%c%c%c%c%c%c%c%c%c%cIM",
            "MATLAB 5.0 MAT-file, written by kloupe " KL_VERSION, 0, 0, 0, 0, 0, 0, 0, 0, 0, 1);
    sink to = {job, output->file, 0};
    kl_value *parts = kl_parts_to_save(job, value, options.name, options.origin);
    kl_texts *taken = kl_texts_new(job);
    for (int i = 0; job->status == KL_OK && i < parts->field_count; i++) {
        kl_value *part = parts->fields[i].value; /* to be written column-major */
        kl_value *whole = kl_sparse_of(part) ? kl_retain(part) : kl_in_memory(job, part);
        if (whole) put_variable(&to, whole, legal_name(job, taken, parts->fields[i].name));
        else kl_advise(job, ". Or save it as .h5");
        kl_release(whole);
    }
    kl_texts_release(taken);
    kl_release(parts);
    return job->status;
}
