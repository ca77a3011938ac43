#include "formats/json.h"

#include <utf8proc.h>

#include "engine/core/grid.h"
#include "engine/core/source.h"
#include "formats/reader.h"

void kl_write_json_string(FILE *out, const char *text)
{
    fputc('"', out);
    while (*text) {
        utf8proc_int32_t character;
        utf8proc_ssize_t length =
            utf8proc_iterate((const utf8proc_uint8_t *)text, (utf8proc_ssize_t)strnlen(text, 4), &character);
        if (length < 1) fputs("\\ufffd", out);
        else if (character == '"' || character == '\\') fprintf(out, "\\%c", character);
        else if (character == '\n') fputs("\\n", out);
        else if (character < ' ' || (character >= 0x7f && character < 0xa0) ||
                 (character >= 0x2028 && character <= 0x202e))
            fprintf(out, "\\u%04x", (unsigned)character);
        else fwrite(text, 1, (size_t)length, out);
        text += KL_MAX(length, 1);
    }
    fputc('"', out);
}

static void write_element(kl_job *job, FILE *out, const kl_value *array, int64_t index)
{
    kl_cell cell = kl_read_cell(job, array, index);
    if (job->status != KL_OK) fputs("null", out);
    else if (array->is_flag) fputs(kl_integer_at(array, index) ? "true" : "false", out);
    else if (kl_is_missing_text(&cell) || !isfinite(cell.real)) fputs("null", out);
    else if (cell.kind == KL_CELL_TEXT) kl_write_json_string(out, kl_cell_text(&cell));
    else fputs(kl_cell_text(&cell), out);
}

static void write_slice(kl_job *job, FILE *out, const kl_value *array, int dimension, int64_t *next)
{
    if (dimension == array->ndim) {
        write_element(job, out, array, (*next)++);
        return;
    }
    fputc('[', out);
    for (int64_t i = 0; i < array->shape[dimension] && job->status == KL_OK && !kl_cancelled(job); i++) {
        if (i > 0) fputc(',', out);
        write_slice(job, out, array, dimension + 1, next);
    }
    fputc(']', out);
}

static void write_fields(kl_job *job, FILE *out, const kl_value *container, const char *separator)
{
    for (const kl_field *field = container->fields;
         field && field < container->fields + container->field_count; field++) {
        if (field->flags & (KL_LONG | KL_HIDDEN)) continue;
        fputs(separator, out);
        separator = ",";
        if (container->kind != KL_LIST) {
            kl_write_json_string(out, field->name);
            fputc(':', out);
        }
        kl_write_json_value(job, out, field->value);
    }
}

void kl_write_json_value(kl_job *job, FILE *out, const kl_value *value)
{
    if (kl_has_elements(value)) {
        write_slice(job, out, value, 0, &(int64_t){0});
        return;
    }
    fputc(value->kind == KL_LIST ? '[' : '{', out);
    write_fields(job, out, value, "");
    fputc(value->kind == KL_LIST ? ']' : '}', out);
}

void kl_write_json_fields(kl_job *job, FILE *out, const kl_value *result)
{
    write_fields(job, out, result, ",");
}

/* An array with no names is saved as bare nested lists, and anything else as an object of its parts. */
kl_status kl_write_json(kl_job *job, kl_value *value, const kl_output *output, kl_save_options options)
{
    kl_value *parts = kl_parts_to_save(job, value, options.name, options.origin);
    if (!parts) return job->status;
    kl_write_json_value(job, output->file,
                        parts->field_count == 1 && kl_has_elements(value) ? parts->fields->value : parts);
    fputc('\n', output->file);
    for (int i = 0; i < parts->field_count; i++) {
        const kl_value *part = parts->fields[i].value;
        if (kl_has_elements(part) && kl_first_flagged(job, part, KL_HAS_INFINITY).index >= 0)
            kl_note(job, "JSON has no infinity, so it is saved as null, like NaN");
    }
    kl_release(parts);
    return job->status;
}
