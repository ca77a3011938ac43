#include "formats/arrow/column.h"

#include "engine/core/memory.h"
#include "formats/reader.h"

static bool bit_at(const void *bits, int64_t index)
{
    return ((const uint8_t *)bits)[index >> 3] >> (index & 7) & 1;
}

static bool has_nulls(const struct ArrowArray *from)
{
    return from->null_count != 0 && from->buffers[0];
}

static bool is_null(const struct ArrowArray *from, int64_t index)
{
    return has_nulls(from) && !bit_at(from->buffers[0], from->offset + index);
}

static int64_t offset_at(const struct ArrowArray *from, int size, int64_t index)
{
    return kl_read_integer(from->buffers[1], size == 4 ? KL_INT32 : KL_INT64, from->offset + index);
}

static void set_null(kl_arrow_column *to, int64_t element)
{
    kl_value *array = to->array;
    if (array->symbols) ((int32_t *)array->data)[element] = -1;
    else if (array->dtype == KL_FLOAT32) ((float *)array->data)[element] = NAN;
    else if (array->dtype == KL_FLOAT64) ((double *)array->data)[element] = (double)NAN;
    else if (to->is_null || kl_grow(to->job, &to->is_null, kl_elements(array), 1))
        to->is_null[element] = true;
}

/* A view is a length, and then either the bytes, or a prefix, a buffer's number and an offset. */
static const char *string_at(const kl_arrow_type *type, const struct ArrowArray *from, int64_t index,
                             int64_t *length)
{
    enum { INLINE_BYTES = 12 };
    const int size = type->encoding.size;
    if (type->kind == KL_ARROW_STRINGS) {
        *length = offset_at(from, size, index + 1) - offset_at(from, size, index);
        return *length ? (const char *)from->buffers[2] + offset_at(from, size, index) : "";
    }
    const char *stored = size ? (const char *)from->buffers[1] + (from->offset + index) * size : "";
    int32_t view[4] = {size};
    if (type->kind == KL_ARROW_STRING_VIEWS) memcpy(view, stored, sizeof view);
    *length = view[0];
    if (type->kind == KL_ARROW_FIXED_STRINGS) return stored;
    return *length <= INLINE_BYTES ? stored + sizeof *view
                                   : (const char *)from->buffers[2 + view[2]] + view[3];
}

/* An empty string is missing, as in every other format. */
static int32_t code_of_string(kl_arrow_column *to, const struct ArrowArray *from, int64_t index)
{
    int64_t length = 0;
    const char *text = is_null(from, index) ? NULL : string_at(&to->type, from, index, &length);
    return length ? kl_texts_intern(to->job, to->array->symbols, text, length) : -1;
}

static void append_elements(kl_arrow_column *to, const struct ArrowArray *from, int64_t first, int64_t count)
{
    const kl_arrow_kind kind = to->type.kind;
    const int64_t size = to->type.encoding.size, at = to->element;
    char *data = to->array->data;
    to->element += count;
    if (kl_is_arrow_string(kind)) {
        for (int64_t i = 0; i < count; i++) ((int32_t *)data)[at + i] = code_of_string(to, from, first + i);
        return;
    }
    if (kind == KL_ARROW_BITS) {
        for (int64_t i = 0; i < count; i++)
            data[at + i] = (char)bit_at(from->buffers[1], from->offset + first + i);
    } else if (kind != KL_ARROW_NULLS && count > 0) {
        const char *stored = (const char *)from->buffers[1] + (from->offset + first) * size;
        if (kind == KL_ARROW_DECIMALS) memcpy(data + at * size, stored, (size_t)(count * size));
        else kl_decode(data + at * kl_dtype_size(to->array->dtype), stored, size, count, &to->type.encoding);
    }
    for (int64_t i = 0; i < count && (kind == KL_ARROW_NULLS || has_nulls(from)); i++)
        if (kind == KL_ARROW_NULLS || is_null(from, first + i)) set_null(to, at + i);
}

/* A dictionary's string is interned when a row first uses it, so that unused ones are not counted as levels.
 */
static void append_by_dictionary(kl_arrow_column *to, const struct ArrowArray *from, int64_t first,
                                 int64_t count)
{
    enum { UNSEEN = -2 };
    const struct ArrowArray *entries = from->dictionary;
    const bool are_strings = to->array->symbols;
    if (are_strings && !kl_grow(to->job, &to->codes_of_entries, entries->length, sizeof(int32_t))) return;
    int32_t *codes = to->codes_of_entries;
    for (int64_t entry = 0; are_strings && entry < entries->length; entry++) codes[entry] = UNSEEN;
    for (int64_t i = first; i < first + count; i++) {
        const int64_t entry = kl_read_integer(from->buffers[1], to->type.index_dtype, from->offset + i);
        if (is_null(from, i)) {
            set_null(to, to->element++);
        } else if (entry < 0 || entry >= entries->length) {
            kl_fail(to->job, KL_FILE_ERROR, "column %s is damaged: an index lies outside its dictionary",
                    to->name);
            return;
        } else if (are_strings) {
            if (codes[entry] == UNSEEN) codes[entry] = code_of_string(to, entries, entry);
            ((int32_t *)to->array->data)[to->element++] = codes[entry];
        } else {
            append_elements(to, entries, entry, 1);
        }
    }
}

/* `width` is a list's length. Any rows that came before were null. */
static bool make_array(kl_arrow_column *to, int64_t width)
{
    const bool are_decimals = to->type.kind == KL_ARROW_DECIMALS;
    const int64_t shape[] = {to->rows, are_decimals ? to->type.encoding.size : width};
    to->array =
        kl_first_rows(to->job, to->type.encoding.dtype, to->type.is_list || are_decimals ? 2 : 1, shape, 0);
    if (to->array && kl_is_arrow_string(to->type.kind)) to->array->symbols = kl_texts_new(to->job);
    while (to->job->status == KL_OK && to->element < to->row * width) set_null(to, to->element++);
    return to->job->status == KL_OK;
}

static void append_list(kl_arrow_column *to, const struct ArrowArray *from, int64_t index)
{
    const int size = to->type.offset_size;
    if (is_null(from, index)) {
        for (int64_t j = 0; to->array && j < to->array->shape[1]; j++) set_null(to, to->element++);
        return;
    }
    const int64_t start =
                      size ? offset_at(from, size, index) : (from->offset + index) * to->type.fixed_length,
                  length = size ? offset_at(from, size, index + 1) - start : to->type.fixed_length;
    if (!to->array && !make_array(to, length)) return;
    if (length == to->array->shape[1]) append_elements(to, from->children[0], start, length);
    else
        kl_fail(to->job, KL_FILE_ERROR,
                "the lists in column %s make no matrix, since their lengths differ: row %ld has %ld "
                "elements, and "
                "the rows before it %ld",
                to->name, to->row, length, to->array->shape[1]);
}

void kl_append_arrow_rows(kl_arrow_column *column, const struct ArrowArray *batch, int64_t first,
                          int64_t count)
{
    if (column->type.is_list) {
        for (int64_t i = 0; i < count && column->job->status == KL_OK; i++, column->row++)
            append_list(column, batch, first + i);
        if (!column->array && column->row == column->rows) make_array(column, column->type.fixed_length);
    } else if (column->array || make_array(column, 1)) {
        if (count > 0)
            (column->type.has_dictionary ? append_by_dictionary : append_elements)(column, batch, first,
                                                                                   count);
        column->row += count;
    }
}
