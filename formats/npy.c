/* NumPy's .npy: a magic string, a Python dictionary that describes the array, and its elements. */
#include <errno.h>
#include <stdlib.h>

#include "engine/core/operand.h"
#include "engine/core/words.h"
#include "formats/output.h"
#include "formats/reader.h"

typedef struct {
    kl_raw_options layout;
    bool half;
} npy_header;

/* What follows `'key':` in the dictionary, or NULL. */
static const char *entry(const char *dictionary, const char *key)
{
    const char *at = strstr(dictionary, key);
    if (!at || !strchr("'\"", at[strlen(key)]) || !(at = strchr(at, ':'))) return NULL;
    return at + 1 + strspn(at + 1, " ");
}

static const char *unreadable_kind(char kind)
{
    switch (kind) {
    case '[': return "records with named fields";
    case 'c': return "complex numbers";
    case 'O': return "Python objects";
    case 'S':
    case 'U': return "text";
    case 'M':
    case 'm': return "dates or durations";
    default: return "a type that kloupe does not know";
    }
}

/* `type` is like '<f4'. */
static kl_status parse_type(kl_job *job, const kl_input *input, const char *type, npy_header *header)
{
    const char *code = type[0] == '[' || !type[0] ? type : type + 1 + strspn(type + 1, "<>|=");
    long size = code[0] ? strtol(code + 1, NULL, 10) : 0;
    header->layout.big_endian = code > type && code[-1] == '>';
    header->half = code[0] == 'f' && size == 2;
    for (int dtype = 0; dtype < KL_DTYPES; dtype++) {
        header->layout.dtype = (kl_dtype)dtype;
        if (kl_dtype_names[dtype][0] == (code[0] == 'b' ? 'u' : code[0]) &&
            kl_dtype_size((kl_dtype)dtype) == (header->half ? 4 : size))
            return KL_OK;
    }
    return kl_fail(job, KL_FILE_ERROR, "%s holds %s. Save it from NumPy as integers, float32 or float64",
                   input->path, unreadable_kind(code[0]));
}

static bool parse_shape(const char *text, kl_raw_options *layout)
{
    if (*text++ != '(') return false;
    while (*(text += strspn(text, " ,L")) != ')') {
        char *end;
        errno = 0;
        long long side = strtoll(text, &end, 10);
        if (end == text || errno || side < 0 || layout->rank == KL_MOST_DIMENSIONS) return false;
        layout->shape[layout->rank++] = side;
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
            input->path, kl_count_words(input->size).text);
    int64_t start = head[6] == 1 ? 10 : 12, length = head[8] | head[9] << 8;
    if (head[6] != 1) length |= (int64_t)(head[10] | head[11] << 8) << 16;
    header->layout.offset = start + length;
    if (header->layout.offset > input->size)
        return kl_fail(job, KL_FILE_ERROR, "%s is cut short: its header alone takes %s bytes, and it has %s",
                       input->path, kl_count_words(start + length).text, kl_count_words(input->size).text);

    char dictionary[sizeof input->head];
    snprintf(dictionary, sizeof dictionary, "%.*s", (int)KL_MIN(length, input->head_length - start),
             input->head + start);
    const char *type = entry(dictionary, "descr"), *order = entry(dictionary, "fortran_order"),
               *shape = entry(dictionary, "shape");
    if (type && parse_type(job, input, type, header) != KL_OK) return job->status;
    if (!type || !order || !shape || !parse_shape(shape, &header->layout))
        return kl_fail(job, KL_FILE_ERROR, "the header of %s is damaged, or declares more than %d dimensions",
                       input->path, KL_MOST_DIMENSIONS);
    header->layout.column_major = order[0] == 'T';
    if (header->layout.rank == 0) header->layout.shape[header->layout.rank++] = 1;
    return KL_OK;
}

kl_status kl_read_npy(kl_job *job, const kl_input *input, const kl_load_options *options, kl_value **out)
{
    npy_header header;
    if (read_header(job, input, &header) != KL_OK) return job->status;
    const kl_raw_options *layout = &header.layout;
    double needed = header.half ? 2 : (double)kl_dtype_size(layout->dtype);
    for (int i = 0; i < layout->rank; i++) needed *= (double)layout->shape[i];
    needed += (double)layout->offset;
    if (needed > (double)input->size)
        return kl_fail(job, KL_FILE_ERROR,
                       "%s is cut short: with its %s array it should have %s bytes, and it has %s. Fetch or "
                       "save it again",
                       input->path, kl_shape_words(layout->rank, layout->shape).text,
                       (needed < 0x1p62 ? kl_count_words((int64_t)needed) : kl_real_words(needed)).text,
                       kl_count_words(input->size).text);
    if (needed < (double)input->size)
        kl_note(job, "%s bytes follow the array, and are not read",
                kl_count_words(input->size - (int64_t)needed).text);
    return kl_read_binary(job, input, layout, header.half, options->limit, out);
}

kl_status kl_list_npy(kl_job *job, const kl_input *input, kl_objects *objects)
{
    npy_header header;
    if (read_header(job, input, &header) != KL_OK) return job->status;
    kl_object object = {.rank = header.layout.rank,
                        .type = header.half ? "float16" : kl_dtype_names[header.layout.dtype],
                        .is_array = true};
    memcpy(object.shape, header.layout.shape, sizeof object.shape);
    kl_add_object(job, objects, "/", object);
    return job->status;
}

kl_status kl_write_npy(kl_job *job, kl_value *value, FILE *file, kl_save_options options)
{
    (void)options;
    const kl_value *array = kl_as_numbers(job, value);
    if (!array) return job->status;
    char text[320];
    int64_t size = kl_dtype_size(array->dtype);
    int length = snprintf(text, sizeof text, "{'descr': '%c%c%ld', 'fortran_order': False, 'shape': (",
                          size > 1 ? '<' : '|', kl_dtype_names[array->dtype][0], size);
    for (int i = 0; i < array->rank; i++)
        length += snprintf(text + length, sizeof text - (size_t)length, "%ld, ", array->shape[i]);
    length += snprintf(text + length, sizeof text - (size_t)length, "), }");
    int padded = (int)kl_round_up(10 + length + 1, 64) - 10;
    fprintf(file, "\x93NUMPY%c%c%c%c%-*s\n", 1, 0, padded % 256, padded / 256, padded - 1, text);
    return kl_write_bytes(job, file, array->data, kl_bytes(array));
}
