/* One piece of work: its device, its timeline, its notes, and how it ended.
 *
 * A job keeps its first failure. After one, every allocation for the job returns NULL and every operation
 * does nothing, so a sequence of steps needs only one check of `status`, before their results are used. */
#pragma once

#include <stdatomic.h>

#include "engine/core/context.h"
#include "engine/core/timeline.h"

typedef struct kl_job kl_job;

/* Callbacks that watch a job. Each may be NULL. They are called on the job's thread. */
typedef struct {
    void *owner;
    void (*progress)(void *owner, const kl_job *job);
    bool (*wants_partial)(void *owner);
    void (*partial)(void *owner, kl_value *result); /* borrowed */
    void (*warn)(void *owner, const char *text);    /* something to know before the job ends */
} kl_observer;

/* A stretch of the job's progress. A stage is made of steps, and each step reports its own progress from 0
 * to 1. So an algorithm divides only its own stage, and need not know how much of the job that is. */
typedef struct {
    double end;
    double step_from, step_to; /* the current step's */
} kl_stage;

/* Work whose length the observer is told, once its progress shows that it will take over ten seconds. */
typedef struct {
    const char *what, *advice; /* static; `what` is NULL if there is nothing to tell */
    double start_ms, from, to; /* when it began, and its stretch of the progress */
} kl_forecast;

enum { KL_MAX_NOTES = 24, KL_MESSAGE_SIZE = 1024 };

struct kl_job {
    kl_context *context;
    uint64_t number;
    kl_device_choice choice;
    bool needs_gpu;   /* use the GPU if there is one, however small the work */
    bool prefetches;  /* a later job will want on the GPU what this one reads */
    bool shares_rows; /* rows are divided among the ranks; else each does all the work */
    int threads;
    kl_device *device; /* NULL until kl_choose_device */
    const atomic_bool *cancel;
    kl_observer observer;

    kl_status status;
    char message[KL_MESSAGE_SIZE];
    char *notes[KL_MAX_NOTES];
    int note_count;
    kl_timeline timeline;

    double progress; /* 0 to 1 */
    kl_stage stage;
    kl_forecast forecast;
};

void kl_job_begin(kl_job *job, kl_context *context);

/* Waits for the device and closes the timeline. */
kl_status kl_job_end(kl_job *job);

void kl_job_free(kl_job *job);

/* Keeps the first failure, and returns the job's status. */
__attribute__((format(printf, 3, 4))) kl_status kl_fail(kl_job *job, kl_status status, const char *format,
                                                        ...);

/* Prepends text to a failed job's message. */
__attribute__((format(printf, 2, 3))) void kl_explain(kl_job *job, const char *format, ...);

/* Appends text to a failed job's message. */
__attribute__((format(printf, 2, 3))) void kl_advise(kl_job *job, const char *format, ...);

__attribute__((format(printf, 2, 3))) void kl_note(kl_job *job, const char *format, ...);

/* Drops all the notes but the first `kept`. */
void kl_drop_notes(kl_job *job, int kept);

/* Whether cancellation was requested. Safe on any thread. */
bool kl_cancelled(const kl_job *job);

/* Fails the job if it was cancelled or its device has a fault. Returns the status. */
kl_status kl_check(kl_job *job);

/* Begins a step that takes `share` of what is left of the current stage. */
void kl_begin_step(kl_job *job, double share);

/* Begins an inner stage that takes `share` of what is left of the current one. Returns the outer stage, to be
 * given to kl_end_stage. */
kl_stage kl_begin_stage(kl_job *job, double share);
void kl_end_stage(kl_job *job, kl_stage outer);

/* Reports that `share` of the current step is done, and then calls kl_check. */
kl_status kl_advance(kl_job *job, double share);

/* Forecasts the rest of the current stage, in the words "WHAT will take about 2 min. ADVICE". */
void kl_forecast_stage(kl_job *job, const char *what, const char *advice);

typedef struct {
    kl_observer observer;
    kl_stage stage;
} kl_outer_step;

/* What runs between these two is hidden from the observer, and leaves the progress where it stood. */
kl_outer_step kl_begin_inner_step(kl_job *job);
void kl_end_inner_step(kl_job *job, kl_outer_step outer);

bool kl_wants_partial(kl_job *job);

/* Shows a partial result to the observer, and releases it. */
void kl_publish(kl_job *job, kl_value *result);

/* Picks the device, once, for about `work` multiply-adds. Under `auto`, work too small to repay starting
 * CUDA stays on the CPU. */
kl_status kl_choose_device(kl_job *job, double work);

/* Ends the job. If its GPU died under `auto`, clears the failure and returns true: the work may then be done
 * again, and goes to the CPU. */
bool kl_retry_on_cpu(kl_job *job);

/* Waits for the device, and lets the job choose again. For a small step that comes before the job's main
 * work. */
void kl_forget_device(kl_job *job);
