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

/* Copies the nulls among `count` elements from `first` on. Once there is a list of flags, that takes no
 * branch. */
static void set_nulls(kl_arrow_column *to, int64_t at, const struct ArrowArray *from, int64_t first,
                      int64_t count)
{
    const void *is_valid = from->buffers[0];
    const int64_t offset = from->offset + first;
    int64_t i = 0;
    for (; i < count && !to->is_null; i++)
        if (!bit_at(is_valid, offset + i)) set_null(to, at + i);
    for (bool *flags = to->is_null; i < count; i++) flags[at + i] = !bit_at(is_valid, offset + i);
}

/* A view is a length, and then either the bytes, or a prefix, a buffer's number and an offset. */
static kl_text_view string_at(const kl_arrow_type *type, const struct ArrowArray *from, int64_t index)
{
    enum { INLINE_BYTES = 12 };
    const int size = type->encoding.size;
    if (type->kind == KL_ARROW_STRINGS) {
        const int64_t start = offset_at(from, size, index), length = offset_at(from, size, index + 1) - start;
        return (kl_text_view){length ? (const char *)from->buffers[2] + start : "", length};
    }
    const char *stored = size ? (const char *)from->buffers[1] + (from->offset + index) * size : "";
    if (type->kind == KL_ARROW_FIXED_STRINGS) return (kl_text_view){stored, size};
    int32_t view[4];
    memcpy(view, stored, sizeof view);
    return (kl_text_view){view[0] <= INLINE_BYTES ? stored + sizeof *view
                                                  : (const char *)from->buffers[2 + view[2]] + view[3],
                          view[0]};
}

/* An empty string is missing, as in every other format. */
static void gather_strings(kl_arrow_column *to, const struct ArrowArray *from, int64_t first, int64_t count,
                           int32_t *codes)
{
    for (int64_t done = 0; done < count; done += KL_TEXT_BATCH) {
        kl_text_view batch[KL_TEXT_BATCH];
        const int64_t size = KL_MIN(KL_TEXT_BATCH, count - done);
        for (int64_t i = 0, index = first + done; i < size; i++, index++)
            batch[i] = is_null(from, index) ? (kl_text_view){"", 0} : string_at(&to->type, from, index);
        kl_texts_gather_batch(to->job, to->array->symbols, batch, size, codes + done);
    }
}

static void append_elements(kl_arrow_column *to, const struct ArrowArray *from, int64_t first, int64_t count)
{
    const kl_arrow_kind kind = to->type.kind;
    const int64_t size = to->type.encoding.size, at = to->element;
    char *data = to->array->data;
    to->element += count;
    if (kl_is_arrow_string(kind)) {
        gather_strings(to, from, first, count, (int32_t *)data + at);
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
    for (int64_t i = 0; kind == KL_ARROW_NULLS && i < count; i++) set_null(to, at + i);
    if (kind != KL_ARROW_NULLS && has_nulls(from)) set_nulls(to, at, from, first, count);
}

/* Keeps a copy of a dictionary of strings, and returns whether it equals the one before. Each batch of a row
 * group brings the same dictionary, but at a new address. */
static bool is_same_dictionary(kl_arrow_column *to, const struct ArrowArray *entries)
{
    const int size = to->type.encoding.size;
    const int64_t length_before = to->dictionary_length;
    to->dictionary_length = 0;
    if (to->type.kind != KL_ARROW_STRINGS || entries->length == 0 || has_nulls(entries)) return false;
    const char *offsets = (const char *)entries->buffers[1] + entries->offset * size;
    const int64_t start = offset_at(entries, size, 0);
    const size_t offset_bytes = (size_t)((entries->length + 1) * size),
                 text_bytes = (size_t)(offset_at(entries, size, entries->length) - start);
    const char *text = text_bytes ? (const char *)entries->buffers[2] + start : "";
    if (!kl_grow(to->job, &to->dictionary, (int64_t)(offset_bytes + text_bytes), 1)) return false;
    to->dictionary_length = entries->length;
    if (entries->length == length_before && memcmp(to->dictionary, offsets, offset_bytes) == 0 &&
        memcmp(to->dictionary + offset_bytes, text, text_bytes) == 0)
        return true;
    memcpy(to->dictionary, offsets, offset_bytes);
    memcpy(to->dictionary + offset_bytes, text, text_bytes);
    return false;
}

/* Returns the dictionary entry of an element, or -1 if it is null or the job fails. */
KL_INLINE int64_t entry_at(const kl_arrow_column *to, const struct ArrowArray *from, kl_dtype dtype,
                           int64_t index)
{
    if (is_null(from, index)) return -1;
    const int64_t entry = kl_read_integer(from->buffers[1], dtype, from->offset + index);
    if (entry >= 0 && entry < from->dictionary->length) return entry;
    kl_fail(to->job, KL_FILE_ERROR, "column %s is damaged: an index lies outside its dictionary", to->name);
    return -1;
}

/* A dictionary's string is added when a row first uses it, so that unused ones are not counted as levels. */
KL_INLINE void append_codes(kl_arrow_column *to, const struct ArrowArray *from, kl_dtype dtype, int64_t first,
                            int64_t count)
{
    enum { UNSEEN = -2 };
    const struct ArrowArray *entries = from->dictionary;
    if (!kl_grow(to->job, &to->codes_of_entries, entries->length, sizeof(int32_t))) return;
    int32_t *known = to->codes_of_entries, *codes = (int32_t *)to->array->data + to->element;
    if (!is_same_dictionary(to, entries))
        for (int64_t entry = 0; entry < entries->length; entry++) known[entry] = UNSEEN;
    for (int64_t i = 0; i < count; i++) {
        const int64_t entry = entry_at(to, from, dtype, first + i);
        if (entry >= 0 && known[entry] == UNSEEN) gather_strings(to, entries, entry, 1, &known[entry]);
        codes[i] = entry < 0 ? -1 : known[entry];
    }
    to->element += count;
}

/* Parquet's indices are int32, and get a loop of their own. */
static void append_by_dictionary(kl_arrow_column *to, const struct ArrowArray *from, int64_t first,
                                 int64_t count)
{
    const kl_dtype dtype = to->type.index_dtype;
    if (to->array->symbols && dtype == KL_INT32) append_codes(to, from, KL_INT32, first, count);
    else if (to->array->symbols) append_codes(to, from, dtype, first, count);
    for (int64_t i = first; !to->array->symbols && i < first + count; i++) {
        const int64_t entry = entry_at(to, from, dtype, i);
        if (entry < 0) set_null(to, to->element++);
        else append_elements(to, from->dictionary, entry, 1);
    }
}

/* `width` is a list's length. Any rows that came before were null. */
static bool make_array(kl_arrow_column *to, int64_t width)
{
    const bool are_decimals = to->type.kind == KL_ARROW_DECIMALS;
    const int64_t shape[] = {to->rows, are_decimals ? to->type.encoding.size : width};
    to->array =
        kl_unset_array(to->job, to->type.encoding.dtype, to->type.is_list || are_decimals ? 2 : 1, shape);
    if (!to->array && to->type.is_list) kl_advise(to->job, ". To read only its first rows, add limit=");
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
