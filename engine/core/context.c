#include "engine/core/context.h"

#include <omp.h>
#include <stdlib.h>
#include <unistd.h>

#include "engine/core/lazy.h"
#include "engine/core/system.h"

const char *const kl_device_names[] = {"auto", "cpu", "gpu", NULL};

bool kl_parse_device(const char *text, kl_device_choice *choice)
{
    size_t digits = strncmp(text, "gpu:", 4) == 0 ? strspn(text + 4, "0123456789") : 0;
    if (digits > 0 && digits <= 3 && !text[4 + digits]) {
        *choice = (kl_device_choice){KL_DEVICE_GPU, (int)strtol(text + 4, NULL, 10)};
        return true;
    }
    for (*choice = (kl_device_choice){0}; kl_device_names[choice->kind]; choice->kind++)
        if (strcmp(text, kl_device_names[choice->kind]) == 0) return true;
    return false;
}

/* The child of a fork has none of the parent's OpenMP threads, and libgomp would wait for them forever. So
 * they end before the fork, and each process starts its own at its next parallel loop. */
static void end_idle_threads(void)
{
    omp_pause_resource_all(omp_pause_soft);
}

__attribute__((constructor)) static void prepare_for_forks(void)
{
    pthread_atfork(end_idle_threads, NULL, NULL);
}

void kl_context_open(kl_context *context)
{
    *context = (kl_context){.settings.threads = kl_threads_for(omp_get_max_threads(), 1),
                            .ranks = {.size = 1, .local_size = 1}};
    kl_cpu_open(&context->cpu, NULL);
}

static void *open_gpu(void *opened)
{
    kl_context *context = opened;
    int ordinal = context->gpu_ordinal, count = context->ranks.local_rank > 0 ? kl_gpu_count() : 0;
    kl_gpu_open(&context->gpu,
                count > 0 && ordinal < count ? (ordinal + context->ranks.local_rank) % count : ordinal);
    return NULL;
}

static void settle(kl_context *context)
{
    context->gpu_state = context->gpu.fault == KL_NO_FAULT ? KL_GPU_READY : KL_GPU_ABSENT;
}

static void finish_starting(kl_context *context)
{
    if (context->gpu_state != KL_GPU_STARTING) return;
    pthread_join(context->starter, NULL);
    settle(context);
}

static void close_gpu(kl_context *context)
{
    kl_context_check_process(context);
    finish_starting(context);
    kl_evict_all(context);
    if (context->gpu_state == KL_GPU_READY || context->gpu_state == KL_GPU_DEAD)
        context->gpu.backend->close(&context->gpu);
    context->gpu_state = KL_GPU_UNTRIED;
    context->has_told_why = false;
}

/* CUDA keeps such an error, and returns it from every later call. */
void kl_context_check_gpu(kl_context *context)
{
    kl_device *gpu = &context->gpu;
    if (context->gpu_state != KL_GPU_READY || gpu->fault != KL_FAULT_DEVICE) return;
    gpu->fault = KL_NO_FAULT;
    gpu->backend->wait(gpu);
    if (gpu->fault == KL_NO_FAULT) return;
    context->gpu_state = KL_GPU_DEAD;
    kl_evict_all(context);
}

void kl_context_check_process(kl_context *context)
{
    if (context->gpu_state == KL_GPU_UNTRIED || context->gpu_state == KL_GPU_ABSENT ||
        context->gpu_process == getpid())
        return;
    for (kl_value *array; (array = context->resident); array->copy = (kl_device_copy){0}) {
        context->resident = array->copy.next;
        if (array->lazy) array->lazy->is_on_gpu = false;
    }
    context->gpu = (kl_device){0};
    kl_device_fail(&context->gpu, KL_FAULT_DEVICE, KL_FORKED);
    context->gpu_state = KL_GPU_ABSENT;
}

void kl_context_close(kl_context *context)
{
    close_gpu(context);
    kl_free_spares(&context->spares);
}

void kl_context_warm(kl_context *context)
{
    if (context->gpu_state != KL_GPU_UNTRIED || context->settings.device.kind == KL_DEVICE_CPU) return;
    context->gpu_ordinal = context->settings.device.ordinal;
    context->gpu_process = getpid();
    if (pthread_create(&context->starter, NULL, open_gpu, context) == 0) context->gpu_state = KL_GPU_STARTING;
}

bool kl_gpu_is_ready(kl_context *context)
{
    if (context->gpu_state == KL_GPU_STARTING && pthread_tryjoin_np(context->starter, NULL) == 0)
        settle(context);
    return context->gpu_state == KL_GPU_READY;
}

kl_device *kl_context_gpu(kl_context *context, int ordinal)
{
    finish_starting(context);
    if (ordinal != context->gpu_ordinal) close_gpu(context);
    if (context->gpu_state == KL_GPU_UNTRIED) {
        context->gpu_ordinal = ordinal;
        context->gpu_process = getpid();
        open_gpu(context);
        settle(context);
    }
    return context->gpu_state == KL_GPU_READY ? &context->gpu : NULL;
}

/* Downloads an array that is only on the GPU. If CUDA has failed, the array stays lazy, and reading it fails.
 */
static void rescue(kl_value *array)
{
    kl_job job;
    kl_job_begin(&job, array->context);
    if (kl_materialise(&job, array) != KL_OK) array->lazy->is_on_gpu = false;
    kl_job_free(&job);
}

void kl_evict(kl_value *array)
{
    if (!array->copy.memory || array->copy.is_borrowed) return;
    if (array->lazy && array->lazy->reserved) rescue(array);
    kl_context *context = array->context;
    kl_value **link = &context->resident;
    while (*link != array) link = &(*link)->copy.next;
    *link = array->copy.next;
    context->gpu.backend->release(&context->gpu, array->copy.memory, array->copy.bytes);
    array->copy = (kl_device_copy){0};
}

void kl_evict_all(kl_context *context)
{
    while (context->resident) kl_evict(context->resident);
}
