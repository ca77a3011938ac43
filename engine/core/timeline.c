#include "engine/core/timeline.h"

#include <stdlib.h>

static void add_kernel(kl_timeline *timeline, kl_kernel_time time)
{
    int at = 0;
    while (at < timeline->kernel_count && strcmp(timeline->kernels[at].name, time.name) != 0) at++;
    if (at == KL_MAX_KERNELS) return;
    if (at == timeline->kernel_count) timeline->kernels[timeline->kernel_count++].name = time.name;
    timeline->kernels[at].calls += time.calls;
    timeline->kernels[at].bytes += time.bytes;
    timeline->kernels[at].ms += time.ms;
}

/* A span that there is no room for is left out of the trace, and fails nothing. */
static void keep_span(kl_timeline *timeline, kl_span span)
{
    int count = timeline->span_count;
    if (count == KL_MAX_SPANS) return;
    if ((count & (count - 1)) == 0) {
        kl_span *spans = realloc(timeline->spans, (size_t)KL_MAX(1, 2 * count) * sizeof *spans);
        if (!spans) return;
        timeline->spans = spans;
    }
    timeline->spans[timeline->span_count++] = span;
}

static double shared_ms(double start, double end, double other_start, double other_end)
{
    return KL_MAX(0, KL_MIN(end, other_end) - KL_MAX(start, other_start));
}

/* Adds up the time in which reads and uploads overlapped GPU kernels. A read's span is recorded before the
 * kernels that it overlapped, and an upload's after them. */
static void find_overlap(kl_timeline *timeline, kl_span span)
{
    double start = span.start_ms, end = start + span.ms;
    if (span.phase == KL_READ) {
        timeline->last_read[0] = start;
        timeline->last_read[1] = end;
    } else if (span.phase == KL_KERNEL && timeline->on_gpu) {
        timeline->overlap_ms += shared_ms(start, end, timeline->last_read[0], timeline->last_read[1]);
        timeline->kernels_ran[0] = timeline->last_phase == KL_KERNEL ? timeline->kernels_ran[0] : start;
        timeline->kernels_ran[1] = end;
    } else if (span.is_overlapped) {
        timeline->overlap_ms += shared_ms(start, end, timeline->kernels_ran[0], timeline->kernels_ran[1]);
    }
    if (span.phase != KL_READ) timeline->last_phase = span.phase;
}

void kl_timeline_record(kl_timeline *timeline, kl_span span)
{
    find_overlap(timeline, span);
    timeline->ms[span.phase] += span.ms;
    timeline->bytes[span.phase] += span.bytes;
    if (span.phase == KL_KERNEL) add_kernel(timeline, (kl_kernel_time){span.name, 1, span.bytes, span.ms});
    keep_span(timeline, span);
}

void kl_timeline_absorb(kl_timeline *timeline, const kl_timeline *part)
{
    if (part->on_gpu) {
        memcpy(timeline->device, part->device, sizeof timeline->device);
        timeline->on_gpu = true;
        timeline->gb_per_s = part->gb_per_s;
    }
    timeline->overlap_ms += part->overlap_ms;
    for (int phase = 0; phase < KL_PHASES; phase++) {
        timeline->ms[phase] += part->ms[phase];
        timeline->bytes[phase] += part->bytes[phase];
    }
    for (int i = 0; i < part->kernel_count; i++) add_kernel(timeline, part->kernels[i]);
    for (int i = 0; i < part->span_count; i++) keep_span(timeline, part->spans[i]);
}

double kl_timeline_host_ms(const kl_timeline *timeline)
{
    double rest = timeline->total_ms + timeline->overlap_ms;
    for (int phase = 0; phase < KL_PHASES; phase++) rest -= timeline->ms[phase];
    return KL_MAX(rest, 0);
}

const char *kl_phase_name(kl_phase phase)
{
    static const char *const names[KL_PHASES] = {"init", "read", "upload", "kernel", "download"};
    return names[phase];
}

void kl_timeline_free(kl_timeline *timeline)
{
    free(timeline->spans);
    timeline->spans = NULL;
    timeline->span_count = 0;
}
