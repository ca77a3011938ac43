#include "app/render/trace.h"

#include "formats/json.h"

/* Track 0 has the commands, and each phase has one of its own. The last is the GPU's second stream. */
enum { COPY_STREAM = KL_PHASES + 1 };

/* Writes one span as an event. The format's times are in microseconds. */
static void write_event(FILE *out, const char *category, int track, kl_span span, double origin_ms,
                        const char *device)
{
    fputs(",\n{\"name\":", out);
    kl_write_json_string(out, span.name);
    fprintf(out,
            ",\"cat\":\"%s\",\"ph\":\"X\",\"pid\":1,\"tid\":%d,\"ts\":%.3f,\"dur\":%.3f,\"args\":{\"bytes\":%"
            "ld,\"device\":",
            category, track, (span.start_ms - origin_ms) * 1e3, span.ms * 1e3, span.bytes);
    kl_write_json_string(out, device);
    fputs("}}", out);
}

void write_json_trace(FILE *out, const timed_command *commands, int count, const char *tag)
{
    fputs("{\"displayTimeUnit\":\"ms\",\"traceEvents\":[\n{\"name\":\"process_name\",\"ph\":\"M\",\"pid\":1,"
          "\"tid\":0,\"ts\":0,\"args\":{\"name\":",
          out);
    kl_write_json_string(out, tag[0] ? tag : "kloupe");
    fputs("}}", out);
    for (int track = 0; track <= COPY_STREAM; track++)
        fprintf(out,
                ",\n{\"name\":\"thread_name\",\"ph\":\"M\",\"pid\":1,\"tid\":%d,\"ts\":0,\"args\":{\"name\":"
                "\"%s\"}}",
                track,
                track == COPY_STREAM ? "upload, on the copy stream"
                : track              ? kl_phase_name((kl_phase)(track - 1))
                                     : "command");
    for (const timed_command *one = commands; one < commands + count; one++) {
        const kl_timeline *timeline = &one->timeline;
        double origin = commands->timeline.start_ms;
        write_event(out, "command", 0,
                    (kl_span){.name = one->command, .start_ms = timeline->start_ms, .ms = timeline->total_ms},
                    origin, timeline->device);
        for (int i = 0; i < timeline->span_count; i++)
            write_event(out, kl_phase_name(timeline->spans[i].phase),
                        timeline->spans[i].is_overlapped ? COPY_STREAM : (int)timeline->spans[i].phase + 1,
                        timeline->spans[i], origin, timeline->device);
    }
    fputs("\n]}\n", out);
}
