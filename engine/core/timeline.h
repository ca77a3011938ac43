/* Where one job's time went. */
#pragma once

#include "kernels/backend.h"

enum { KL_MAX_KERNELS = 24, KL_MAX_SPANS = 1 << 14 };

typedef struct {
    const char *name;
    int64_t calls, bytes;
    double ms;
} kl_kernel_time;

typedef struct {
    char device[96];
    bool on_gpu;
    bool spares_gpu; /* there is a GPU, but the job was too small to repay starting it */
    double gb_per_s; /* the device's rated bandwidth, or 0 */
    double start_ms, total_ms;
    double ms[KL_PHASES];
    int64_t bytes[KL_PHASES];
    double overlap_ms;                   /* time in which reads or uploads overlapped kernels */
    double last_read[2], kernels_ran[2]; /* start and end; kernels are those since the last copy */
    kl_phase last_phase;                 /* the last phase other than KL_READ */
    kl_kernel_time kernels[KL_MAX_KERNELS];
    int kernel_count;
    kl_span *spans; /* the first KL_MAX_SPANS; the totals above count them all */
    int span_count;
} kl_timeline;

void kl_timeline_record(kl_timeline *timeline, kl_span span);

/* Adds what another job did, as part of this one. */
void kl_timeline_absorb(kl_timeline *timeline, const kl_timeline *part);

/* The time that no phase accounts for. */
double kl_timeline_host_ms(const kl_timeline *timeline);

const char *kl_phase_name(kl_phase phase);

void kl_timeline_free(kl_timeline *timeline);
