#include "app/render/json.h"

#include <utf8proc.h>

#include "engine/core/grid.h"

void write_json_string(FILE *out, const char *text)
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

static void write_element(FILE *out, const kl_value *array, int64_t index)
{
    kl_cell cell = kl_cell_of(array, index);
    if (array->is_flag) fputs(kl_integer_at(array, index) ? "true" : "false", out);
    else if (cell.kind == KL_CELL_TEXT && cell.text) write_json_string(out, cell.text);
    else if (cell.kind == KL_CELL_TEXT || !isfinite(cell.real)) fputs("null", out);
    else fputs(kl_cell_text(&cell), out);
}

static void write_slice(const kl_job *job, FILE *out, const kl_value *array, int dimension, int64_t *next)
{
    if (dimension == array->rank) {
        write_element(out, array, (*next)++);
        return;
    }
    fputc('[', out);
    for (int64_t i = 0; i < array->shape[dimension] && !kl_cancelled(job); i++) {
        if (i > 0) fputc(',', out);
        write_slice(job, out, array, dimension + 1, next);
    }
    fputc(']', out);
}

static void write_fields(const kl_job *job, FILE *out, const kl_value *container, const char *separator)
{
    for (const kl_field *field = container->fields;
         field && field < container->fields + container->field_count; field++) {
        if (field->flags & (KL_LONG | KL_HIDDEN)) continue;
        fputs(separator, out);
        separator = ",";
        if (container->kind != KL_LIST) {
            write_json_string(out, field->name);
            fputc(':', out);
        }
        write_json_value(job, out, field->value);
    }
}

void write_json_value(const kl_job *job, FILE *out, const kl_value *value)
{
    if (value->data) {
        write_slice(job, out, value, 0, &(int64_t){0});
        return;
    }
    fputc(value->kind == KL_LIST ? '[' : '{', out);
    write_fields(job, out, value, "");
    fputc(value->kind == KL_LIST ? ']' : '}', out);
}

void write_json_fields(const kl_job *job, FILE *out, const kl_value *result)
{
    write_fields(job, out, result, ",");
}

/* Track 0 has the commands, and each phase has one of its own. The clock is in microseconds. */
static void write_event(FILE *out, const char *category, int track, kl_span span, double origin_ms,
                        const char *device)
{
    fputs(",\n{\"name\":", out);
    write_json_string(out, span.name);
    fprintf(out,
            ",\"cat\":\"%s\",\"ph\":\"X\",\"pid\":1,\"tid\":%d,\"ts\":%.3f,\"dur\":%.3f,\"args\":{\"bytes\":%"
            "ld,\"device\":",
            category, track, (span.start_ms - origin_ms) * 1e3, span.ms * 1e3, span.bytes);
    write_json_string(out, device);
    fputs("}}", out);
}

void write_json_trace(FILE *out, const timed_command *commands, int count, const char *tag)
{
    fputs("{\"displayTimeUnit\":\"ms\",\"traceEvents\":[\n{\"name\":\"process_name\",\"ph\":\"M\",\"pid\":1,"
          "\"tid\":0,\"ts\":0,\"args\":{\"name\":",
          out);
    write_json_string(out, tag[0] ? tag : "kloupe");
    fputs("}}", out);
    for (int track = 0; track <= KL_PHASES; track++)
        fprintf(out,
                ",\n{\"name\":\"thread_name\",\"ph\":\"M\",\"pid\":1,\"tid\":%d,\"ts\":0,\"args\":{\"name\":"
                "\"%s\"}}",
                track, track ? kl_phase_name((kl_phase)(track - 1)) : "command");
    for (const timed_command *one = commands; one < commands + count; one++) {
        const kl_timeline *timeline = &one->timeline;
        double origin = commands->timeline.start_ms;
        write_event(out, "command", 0,
                    (kl_span){.name = one->command, .start_ms = timeline->start_ms, .ms = timeline->total_ms},
                    origin, timeline->device);
        for (int i = 0; i < timeline->span_count; i++)
            write_event(out, kl_phase_name(timeline->spans[i].phase), (int)timeline->spans[i].phase + 1,
                        timeline->spans[i], origin, timeline->device);
    }
    fputs("\n]}\n", out);
}
