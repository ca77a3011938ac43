/* NumPy's .npy: a magic string, a Python dictionary that describes the array, and its elements. */
#include "formats/npy.h"

#include <errno.h>
#include <stdlib.h>

#include "engine/core/memory.h"
#include "engine/core/operand.h"
#include "engine/core/small_string.h"
#include "engine/core/text_column.h"
#include "formats/reader.h"

typedef struct {
    kl_layout layout;
    int unit;            /* the bytes in a character, if the elements are strings */
    const char *refused; /* the elements' type, if it cannot be read */
} npy_header;

/* Returns what follows `'key':` in the dictionary, or NULL. */
static const char *entry(const char *dictionary, const char *key)
{
    const char *at = strstr(dictionary, key);
    if (!at || !strchr("'\"", at[strlen(key)]) || !(at = strchr(at, ':'))) return NULL;
    return at + 1 + strspn(at + 1, " ");
}

static const char *unreadable_kind(char kind)
{
    switch (kind) {
    case '[': return "record";
    case 'c': return "complex";
    case 'O': return "Python object";
    case 'M':
    case 'm': return "date or duration";
    default: return "an unknown type of";
    }
}

/* `type` is like '<f4'. */
static void parse_type(const char *type, npy_header *header)
{
    const char *code = type[0] == '[' || !type[0] ? type : type + 1 + strspn(type + 1, "<>|=");
    long size = code[0] ? strtol(code + 1, NULL, 10) : 0;
    bool big_endian = code > type && code[-1] == '>',
         is_long = code[0] == 'f' && size == sizeof(long double) && !big_endian;
    header->unit = code[0] == 'S' ? 1 : code[0] == 'U' && !big_endian ? 4 : 0;
    if (header->unit && size > 0 && size < 1 << 24) {
        header->layout.encoding.size = (int)size * header->unit;
        return;
    }
    for (kl_dtype dtype = 0; dtype < KL_DTYPES; dtype++) {
        header->layout.encoding = (kl_encoding){dtype, (int)size, .big_endian = big_endian};
        if (kl_dtype_names[dtype][0] == (code[0] == 'b' ? 'u' : code[0]) &&
            kl_dtype_size(dtype) == (is_long                       ? 8
                                     : code[0] == 'f' && size == 2 ? 4
                                                                   : size))
            return;
    }
    header->refused = unreadable_kind(code[0]);
}

static bool parse_shape(const char *text, kl_layout *layout)
{
    if (*text++ != '(') return false;
    while (*(text += strspn(text, " ,L")) != ')') {
        char *end;
        errno = 0;
        long long dimension = strtoll(text, &end, 10);
        if (end == text || errno || dimension < 0 || layout->ndim == KL_MAX_DIMENSIONS) return false;
        layout->shape[layout->ndim++] = dimension;
        text = end;
    }
    return true;
}

static kl_status read_header(kl_job *job, const kl_input *input, npy_header *header)
{
    *header = (npy_header){0};
    const unsigned char *head = (const unsigned char *)input->head;
    if (input->size < 12 || memcmp(head, "\x93NUMPY", 6) != 0)
        return kl_fail(
            job, KL_FILE_ERROR,
            "%s does not start as a .npy file does. It has %s bytes: is it cut short, or another format?",
            input->path, kl_format_count(input->size).text);
    int64_t start = head[6] == 1 ? 10 : 12, length = head[8] | head[9] << 8;
    if (head[6] != 1) length |= (int64_t)(head[10] | head[11] << 8) << 16;
    header->layout.offset = start + length;
    if (header->layout.offset > input->size)
        return kl_fail(job, KL_FILE_ERROR, "%s is cut short: its header alone takes %s bytes, and it has %s",
                       input->path, kl_format_count(start + length).text, kl_format_count(input->size).text);

    char dictionary[sizeof input->head];
    snprintf(dictionary, sizeof dictionary, "%.*s", (int)KL_MIN(length, input->head_length - start),
             input->head + start);
    const char *type = entry(dictionary, "descr"), *order = entry(dictionary, "fortran_order"),
               *shape = entry(dictionary, "shape");
    if (type) parse_type(type, header);
    if (header->refused) return KL_OK;
    if (!type || !order || !shape || !parse_shape(shape, &header->layout))
        return kl_fail(job, KL_FILE_ERROR, "the header of %s is damaged, or declares more than %d dimensions",
                       input->path, KL_MAX_DIMENSIONS);
    header->layout.column_major = order[0] == 'T';
    if (header->layout.ndim == 0) header->layout.shape[header->layout.ndim++] = 1;
    return KL_OK;
}

static kl_value *read_strings(kl_job *job, const kl_input *input, const npy_header *header, int64_t limit)
{
    const kl_layout *layout = &header->layout;
    if (layout->column_major && layout->ndim > 1) kl_refuse_object(job, input, NULL, "Fortran-ordered text");
    kl_value *form = kl_first_rows(job, KL_INT32, layout->ndim, layout->shape, limit);
    int64_t size = layout->encoding.size, count = form ? kl_elements(form) : 0;
    char *bytes = kl_allocate(job, count, size);
    kl_text_column column = {0};
    if (bytes) kl_read_at(job, input, bytes, layout->offset, count * size);
    for (int64_t i = 0; i < count && job->status == KL_OK; i++)
        kl_add_code_units(job, &column, bytes + i * size, header->unit, size / header->unit);
    kl_value *strings = kl_finish_text_column(job, &column);
    if (strings) memcpy(strings->shape, form->shape, sizeof form->shape);
    if (strings) strings->ndim = form->ndim;
    kl_free(bytes);
    kl_release(form);
    return strings;
}

kl_status kl_read_npy(kl_job *job, const kl_input *input, const kl_load_options *options, kl_value **out)
{
    npy_header header;
    if (read_header(job, input, &header) != KL_OK) return job->status;
    if (header.refused) return kl_refuse_object(job, input, NULL, header.refused);
    const kl_layout *layout = &header.layout;
    double needed = (double)layout->offset + kl_stored_bytes(layout);
    if (needed > (double)input->size)
        return kl_fail(job, KL_FILE_ERROR,
                       "%s is cut short: with its %s array it should have %s bytes, and it has %s. Fetch or "
                       "save it again",
                       input->path, kl_format_shape(layout->ndim, layout->shape).text,
                       kl_format_large_count(needed).text, kl_format_count(input->size).text);
    if (needed < (double)input->size)
        kl_note(job, "%s bytes follow the array, and are not read",
                kl_format_count(input->size - (int64_t)needed).text);
    return kl_deliver(job,
                      header.unit ? read_strings(job, input, &header, options->limit)
                                  : kl_read_binary(job, input, layout, options->limit),
                      out);
}

bool kl_is_plain_npy(kl_job *job, const kl_input *input, kl_layout *layout)
{
    npy_header header;
    if (read_header(job, input, &header) != KL_OK || header.refused || header.unit) return false;
    *layout = header.layout;
    return kl_is_native(&layout->encoding) && !layout->column_major &&
           (double)layout->offset + kl_stored_bytes(layout) == (double)input->size;
}

kl_status kl_list_npy(kl_job *job, const kl_input *input, kl_objects *objects)
{
    npy_header header;
    if (read_header(job, input, &header) != KL_OK) return job->status;
    kl_object object = {.ndim = header.layout.ndim,
                        .type = header.refused ? header.refused
                                : header.unit  ? "text"
                                               : kl_encoding_name(&header.layout.encoding),
                        .use = header.refused ? KL_UNUSABLE
                               : header.unit  ? KL_LABELS
                                              : KL_DATA};
    memcpy(object.shape, header.layout.shape, sizeof object.shape);
    kl_add_object(job, objects, "/", object);
    return job->status;
}

kl_npy_header kl_npy_header_for(const kl_value *array, const char *type)
{
    char own[32], text[300];
    int64_t size = kl_dtype_size(array->dtype);
    snprintf(own, sizeof own, "%c%c%ld", size > 1 ? '<' : '|', kl_dtype_names[array->dtype][0], size);
    int length =
        snprintf(text, sizeof text, "{'descr': '%s', 'fortran_order': False, 'shape': (", type ? type : own);
    for (int i = 0; i < array->ndim; i++)
        length += snprintf(text + length, sizeof text - (size_t)length, "%ld, ", array->shape[i]);
    length += snprintf(text + length, sizeof text - (size_t)length, "), }");
    int padded = (int)kl_round_up(10 + length + 1, 64) - 10;
    kl_npy_header header;
    header.length = snprintf(header.bytes, sizeof header.bytes, "\x93NUMPY%c%c%c%c%-*s\n", 1, 0, padded % 256,
                             padded / 256, padded - 1, text);
    return header;
}

kl_status kl_write_npy(kl_job *job, kl_value *value, const kl_output *output, kl_save_options options)
{
    (void)options;
    const kl_value *array = kl_as_numbers(job, value);
    if (!array) return job->status;
    if (array->row_names || array->column_names)
        kl_note(
            job,
            "a .npy file has no place for the names of rows and columns. To keep them, save as .h5 or .csv");
    kl_npy_header header = kl_npy_header_for(array, NULL);
    fwrite(header.bytes, 1, (size_t)header.length, output->file);
    return kl_write_elements(job, output->file, array);
}
