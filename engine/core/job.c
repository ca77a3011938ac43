#include "engine/core/job.h"

#include <math.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>

#include "engine/core/value.h"
#include "engine/core/wording.h"

static const double WORK_A_THREAD_MS = 3e7, CUDA_START_MS = 350, MIN_GPU_WORK = 3e8;

void kl_job_begin(kl_job *job, kl_context *context)
{
    kl_context_check_process(context);
    *job = (kl_job){.context = context,
                    .number = ++context->jobs,
                    .choice = context->settings.device,
                    .threads = context->settings.threads,
                    .stage = {1, 0, 1}};
    job->timeline = (kl_timeline){.device = "cpu", .start_ms = kl_now_ms()};
}

kl_status kl_job_end(kl_job *job)
{
    if (job->device) {
        job->device->backend->wait(job->device);
        if (job->device->fault != KL_NO_FAULT) kl_check(job);
        if (job->device->is_gpu) kl_context_check_gpu(job->context);
        job->device->hooks = (kl_device_hooks){0};
        job->device = NULL;
        if (job->timeline.spares_gpu) job->context->ms_without_gpu += job->timeline.ms[KL_KERNEL];
    }
    job->timeline.total_ms = kl_now_ms() - job->timeline.start_ms;
    return job->status;
}

void kl_job_free(kl_job *job)
{
    kl_job_end(job); /* again: printing a lazy array may have used the device since */
    kl_drop_notes(job, 0);
    kl_timeline_free(&job->timeline);
}

kl_status kl_fail(kl_job *job, kl_status status, const char *format, ...)
{
    if (job->status != KL_OK) return job->status;
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(job->message, sizeof job->message, format, arguments);
    va_end(arguments);
    return job->status = status;
}

void kl_explain(kl_job *job, const char *format, ...)
{
    if (job->status == KL_OK || job->status == KL_CANCELLED) return;
    char message[KL_MESSAGE_SIZE];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(message, sizeof message, format, arguments);
    va_end(arguments);
    strncat(message, job->message, sizeof message - strlen(message) - 1);
    memcpy(job->message, message, sizeof message);
}

void kl_advise(kl_job *job, const char *format, ...)
{
    if (job->status == KL_OK || job->status == KL_CANCELLED) return;
    size_t length = strlen(job->message);
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(job->message + length, sizeof job->message - length, format, arguments);
    va_end(arguments);
}

void kl_note(kl_job *job, const char *format, ...)
{
    char note[KL_MESSAGE_SIZE];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(note, sizeof note, format, arguments);
    va_end(arguments);
    for (int i = 0; i < job->note_count; i++)
        if (strcmp(job->notes[i], note) == 0) return;
    char *kept = job->note_count < KL_MAX_NOTES ? strdup(note) : NULL;
    if (kept) job->notes[job->note_count++] = kept;
}

void kl_drop_notes(kl_job *job, int kept)
{
    while (job->note_count > kept) free(job->notes[--job->note_count]);
}

bool kl_cancelled(const kl_job *job)
{
    return job->cancel && atomic_load(job->cancel);
}

kl_status kl_check(kl_job *job)
{
    if (kl_cancelled(job)) kl_fail(job, KL_CANCELLED, "cancelled");
    kl_device *device = job->device;
    if (device && device->fault != KL_NO_FAULT)
        kl_fail(job, device->fault == KL_FAULT_MEMORY ? KL_NO_MEMORY : KL_DEVICE_ERROR,
                device->is_gpu ? "%s. To do without the GPU, add %s" : "%s%.0s", device->fault_text,
                kl_format_option(job, "device", "cpu").text);
    return job->status;
}

void kl_begin_step(kl_job *job, double share)
{
    job->stage.step_from = job->progress;
    job->stage.step_to = job->progress + share * KL_MAX(0, job->stage.end - job->progress);
}

kl_stage kl_begin_stage(kl_job *job, double share)
{
    kl_stage outer = job->stage;
    kl_begin_step(job, share);
    job->stage.end = job->stage.step_to;
    return outer;
}

void kl_end_stage(kl_job *job, kl_stage outer)
{
    job->stage = outer;
}

void kl_forecast_stage(kl_job *job, const char *what, const char *advice)
{
    job->forecast = (kl_forecast){what, advice, kl_now_ms(), job->progress, job->stage.end};
}

static void tell_forecast(kl_job *job)
{
    const double EARLIEST_MS = 500, LONG_MS = 10e3;
    kl_forecast *own = &job->forecast;
    if (job->progress >= own->to) own->what = NULL;
    if (!own->what || !job->observer.warn || job->progress <= own->from) return;
    const double elapsed = kl_now_ms() - own->start_ms,
                 whole = elapsed * (own->to - own->from) / (job->progress - own->from);
    if (elapsed < EARLIEST_MS || whole <= LONG_MS) return;
    char text[KL_MESSAGE_SIZE];
    snprintf(text, sizeof text, "%s will take about %s. %s", own->what, kl_format_time(whole).text,
             own->advice);
    own->what = NULL;
    job->observer.warn(job->observer.owner, text);
}

kl_status kl_advance(kl_job *job, double share)
{
    if (job->status != KL_OK) return job->status;
    const kl_stage *stage = &job->stage;
    double reached = stage->step_from + share * (stage->step_to - stage->step_from);
    job->progress = KL_MAX(job->progress, KL_MIN(reached, 1));
    tell_forecast(job);
    if (job->observer.progress) job->observer.progress(job->observer.owner, job);
    return kl_check(job);
}

kl_outer_step kl_begin_inner_step(kl_job *job)
{
    kl_outer_step outer = {job->observer, kl_begin_stage(job, 0)};
    job->observer = (kl_observer){0};
    return outer;
}

void kl_end_inner_step(kl_job *job, kl_outer_step outer)
{
    job->observer = outer.observer;
    kl_end_stage(job, outer.stage);
}

bool kl_wants_partial(kl_job *job)
{
    return job->status == KL_OK && job->observer.wants_partial &&
           job->observer.wants_partial(job->observer.owner);
}

void kl_publish(kl_job *job, kl_value *result)
{
    if (job->status == KL_OK && result) job->observer.partial(job->observer.owner, result);
    kl_release(result);
}

static void record(void *owner, kl_span span)
{
    kl_timeline_record(&((kl_job *)owner)->timeline, span);
}

static bool cancelled(void *owner)
{
    return kl_cancelled(owner);
}

/* Evicts the array that has been idle longest. */
static bool make_room(void *owner)
{
    const kl_job *job = owner;
    kl_value *idle = NULL;
    for (kl_value *array = job->context->resident; array; array = array->copy.next)
        if (array->copy.job != job->number) idle = array;
    if (idle) kl_evict(idle);
    return idle != NULL;
}

static kl_device *start_gpu(kl_job *job)
{
    kl_context *context = job->context;
    bool ready = context->gpu_state == KL_GPU_READY && context->gpu_ordinal == job->choice.ordinal;
    if (ready) return &context->gpu;
    double start = kl_now_ms();
    kl_range_push("init");
    kl_device *gpu = kl_context_gpu(context, job->choice.ordinal);
    kl_range_pop();
    if (gpu) record(job, (kl_span){KL_INIT, "start CUDA", start, kl_now_ms() - start, 0, false});
    else if (job->choice.kind == KL_DEVICE_GPU)
        kl_fail(job, KL_DEVICE_ERROR, "GPU %d cannot be used: %s. To run on the CPU, use %s%s",
                job->choice.ordinal, context->gpu.fault_text, kl_format_option(job, "device", "cpu").text,
                context->settings.device.kind == KL_DEVICE_GPU ? " or --device cpu" : "");
    else if (!context->has_told_why && kl_gpu_possible()) {
        kl_note(job, "the GPU cannot be used, so the CPU does the work: %s", context->gpu.fault_text);
        context->has_told_why = true;
    }
    return gpu;
}

/* Whether to use the GPU under `auto`. CUDA is started once the CPU time of the jobs that did without it,
 * plus this job's estimate, reaches its start-up time. So a session never loses more than that, whatever its
 * jobs. */
static bool repays_gpu(const kl_job *job, double work)
{
    const kl_context *context = job->context;
    if (job->needs_gpu || context->gpu_state == KL_GPU_READY || kl_lacks_gpu(context)) return true;
    if (context->gpu_state == KL_GPU_STARTING) return work >= MIN_GPU_WORK;
    double speed_up = pow(job->threads, 0.75); /* threads share cores and memory */
    return context->ms_without_gpu + work / WORK_A_THREAD_MS / speed_up >= CUDA_START_MS;
}

kl_status kl_choose_device(kl_job *job, double work)
{
    if (job->device || job->status != KL_OK) return job->status;
    kl_context *context = job->context;
    bool is_auto = job->choice.kind == KL_DEVICE_AUTO,
         wanted = job->choice.kind == KL_DEVICE_GPU || (is_auto && repays_gpu(job, work));
    job->timeline.spares_gpu = is_auto && !wanted && kl_gpu_possible();
    kl_device *device = wanted ? start_gpu(job) : NULL;
    if (job->status != KL_OK) return job->status;

    job->device = device = device ? device : &context->cpu;
    device->fault = KL_NO_FAULT;
    device->hooks = (kl_device_hooks){job, record, make_room, cancelled};
    device->threads = job->threads;
    device->memory_limit = context->settings.gpu_memory;
    device->shared_memory_limit = context->settings.shared_memory;
    memcpy(job->timeline.device, device->name, sizeof device->name);
    job->timeline.on_gpu = device->is_gpu;
    job->timeline.gb_per_s = device->gb_per_s;
    return KL_OK;
}

bool kl_retry_on_cpu(kl_job *job)
{
    const bool was_on_gpu = job->device && job->device->is_gpu;
    if (kl_job_end(job) != KL_DEVICE_ERROR || !was_on_gpu || !kl_lacks_gpu(job->context) ||
        job->choice.kind != KL_DEVICE_AUTO || job->context->ranks.size > 1)
        return false;
    job->status = KL_OK;
    job->progress = 0;
    job->stage = (kl_stage){1, 0, 1};
    return true;
}

void kl_forget_device(kl_job *job)
{
    if (!job->device) return;
    job->device->backend->wait(job->device);
    kl_check(job);
    job->device = NULL;
}
