#include "engine/core/text_column.h"

#include <utf8proc.h>

#include "engine/core/grid.h"
#include "engine/core/memory.h"

void kl_add_text(kl_job *job, kl_text_column *column, const char *text, int64_t length)
{
    if (!column->symbols) column->symbols = kl_texts_new(job);
    if (kl_grow(job, &column->codes, column->count + 1, sizeof *column->codes))
        column->codes[column->count++] = text ? kl_texts_gather(job, column->symbols, text, length) : -1;
}

static int64_t unit_at(const void *units, int64_t size, int64_t index)
{
    uint32_t unit = 0;
    memcpy(&unit, (const char *)units + index * size, (size_t)KL_MIN(size, 4));
    return unit;
}

void kl_add_code_units(kl_job *job, kl_text_column *column, const void *units, int64_t size, int64_t count)
{
    int64_t length = size == 1 && count > 0 ? (int64_t)strnlen(units, (size_t)count) : 0;
    for (int64_t i = 0, code; size > 1 && i < count && (code = unit_at(units, size, i)) &&
                              kl_grow(job, &column->recoded, length + 4, 1);
         i++) {
        if (code >> 10 == 0xd800 >> 10 && i + 1 < count && unit_at(units, size, i + 1) >> 10 == 0xdc00 >> 10)
            code = 0x10000 + ((code & 0x3ff) << 10) + (unit_at(units, size, ++i) & 0x3ff);
        if (code > 0x10ffff || !utf8proc_codepoint_valid((int32_t)code)) code = 0xfffd;
        length += utf8proc_encode_char((int32_t)code, (utf8proc_uint8_t *)column->recoded + length);
    }
    kl_add_text(job, column, length == 0 ? NULL : size == 1 ? units : column->recoded, length);
}

kl_value *kl_finish_text_column(kl_job *job, kl_text_column *column)
{
    if (!column->symbols) column->symbols = kl_texts_new(job);
    kl_value *vector = kl_vector_from(job, KL_INT32, column->count, column->codes);
    if (vector) {
        vector->symbols = kl_texts_retain(column->symbols);
        kl_texts_sort(job, vector->symbols, vector->data, column->count);
    }
    kl_texts_release(column->symbols);
    kl_free(column->codes);
    kl_free(column->recoded);
    *column = (kl_text_column){0};
    return kl_delivered(job, vector);
}

kl_value *kl_vector_of_names(kl_job *job, const kl_texts *names)
{
    kl_text_column column = {0};
    for (int64_t i = 0; i < names->count; i++)
        kl_add_text(job, &column, kl_text(names, i), (int64_t)strlen(kl_text(names, i)));
    return kl_finish_text_column(job, &column);
}

kl_texts *kl_names_of_vector(kl_job *job, const kl_value *vector)
{
    kl_texts *names = kl_texts_new(job);
    for (int64_t i = 0; job->status == KL_OK && i < kl_elements(vector); i++) {
        kl_cell cell = kl_cell_of(vector, i);
        const char *text = kl_cell_text(&cell);
        kl_texts_add(job, names, text, (int64_t)strlen(text));
    }
    if (job->status == KL_OK) return names;
    kl_texts_release(names);
    return NULL;
}
