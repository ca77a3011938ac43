#include "engine/core/memory.h"

#include "engine/core/small_string.h"
#include "engine/core/system.h"

enum { WORTH_ASKING = 64 << 20 };

static double available_to(const kl_context *context)
{
    return (double)(kl_available_memory() + context->spares.bytes);
}

bool kl_fits_in_memory(kl_job *job, double bytes, const char *what)
{
    int64_t limit = job->context->settings.memory, left = limit - job->context->array_bytes;
    if (limit && bytes >= KL_LARGE_BYTES && bytes > (double)left) {
        kl_fail(job, KL_NO_MEMORY,
                "%s needs %s of memory, and set memory=%s leaves %s. Raise that, or drop values", what,
                kl_format_size(bytes).text, kl_format_size((double)limit).text,
                kl_format_size((double)KL_MAX(left, 0)).text);
    } else if (bytes >= WORTH_ASKING) {
        double available = available_to(job->context);
        if (bytes > available)
            kl_fail(job, KL_NO_MEMORY, "%s needs %s of memory, and %s is available", what,
                    kl_format_size(bytes).text, kl_format_size(available).text);
    }
    return job->status == KL_OK;
}

bool kl_has_room(const kl_job *job, double bytes)
{
    const kl_context *context = job->context;
    if (context->settings.memory && bytes > (double)(context->settings.memory - context->array_bytes))
        return false;
    return bytes < WORTH_ASKING || bytes <= 0.75 * available_to(context) / context->ranks.local_size;
}

/* Some scratch is left even at the memory limit, since the limit never refuses an allocation below
 * KL_LARGE_BYTES. */
int64_t kl_host_scratch(const kl_job *job)
{
    enum { USUAL = 16 << 20 };
    int64_t limit = job->context->settings.memory, left = limit - job->context->array_bytes;
    return limit ? KL_MAX(1, KL_MIN(KL_MIN(USUAL, limit / 8), KL_MAX(left / 8, KL_LARGE_BYTES / 4))) : USUAL;
}

static void *checked(kl_job *job, void *memory, int64_t bytes)
{
    if (!memory)
        kl_fail(job, KL_NO_MEMORY, "this needs %s of memory, which the system refuses",
                kl_format_size((double)bytes).text);
    return memory;
}

static void *allocate(kl_job *job, int64_t count, int64_t size, bool is_zeroed)
{
    if (!kl_fits_in_memory(job, (double)count * (double)size, "this")) return NULL;
    return checked(job, kl_obtain(&job->context->spares, count * size, is_zeroed), count * size);
}

void *kl_allocate(kl_job *job, int64_t count, int64_t size)
{
    return allocate(job, count, size, true);
}

void *kl_allocate_unset(kl_job *job, int64_t count, int64_t size)
{
    return allocate(job, count, size, false);
}

void kl_recycle(kl_context *context, void *memory)
{
    enum { MOST = 1 << 30 };
    if (!memory || context->settings.memory || kl_size_of(memory) < KL_LARGE_BYTES) kl_free(memory);
    else kl_keep_spare(&context->spares, memory, (int64_t)fmin(MOST, available_to(context) / 8));
}

bool kl_grow(kl_job *job, void *memory_pointer, int64_t count, int64_t size)
{
    void *old;
    memcpy(&old, memory_pointer, sizeof old);
    const int64_t had = old ? kl_size_of(old) / size : 0;
    if (old && count <= had) return true;
    count = KL_MAX(count, 2 * had);
    if (!kl_fits_in_memory(job, (double)count * (double)size, "this")) return false;
    kl_spare_pages *spares = &job->context->spares;
    void *grown =
        checked(job, old ? kl_lengthen(spares, old, count * size) : kl_obtain(spares, count * size, true),
                count * size);
    if (grown) memcpy(memory_pointer, &grown, sizeof grown);
    return grown != NULL;
}

struct kl_arena_piece {
    struct kl_arena_piece *next;
    void *memory;
    int64_t bytes;
    kl_device *gpu; /* NULL on the host */
    bool is_buffer;
};

static void *take(kl_arena *arena, kl_device *gpu, int64_t count, int64_t size)
{
    struct kl_arena_piece *piece = kl_allocate(arena->job, 1, sizeof *piece);
    if (!piece) return NULL;
    void *memory = gpu ? gpu->backend->allocate(gpu, count * size) : kl_allocate(arena->job, count, size);
    *piece = (struct kl_arena_piece){arena->pieces, memory, memory ? count * size : 0, gpu, false};
    arena->pieces = piece;
    if (!memory) kl_check(arena->job);
    return memory;
}

static kl_device *gpu_of(const kl_job *job)
{
    return job->status == KL_OK && job->device->is_gpu ? job->device : NULL;
}

void *kl_arena_alloc(kl_arena *arena, int64_t count, int64_t size)
{
    return take(arena, NULL, count, size);
}

kl_buffer *kl_arena_buffer(kl_arena *arena)
{
    kl_buffer *buffer = kl_arena_alloc(arena, 1, sizeof *buffer);
    if (buffer) arena->pieces->is_buffer = true;
    return buffer;
}

void *kl_device_alloc(kl_arena *arena, int64_t count, int64_t size)
{
    return take(arena, gpu_of(arena->job), count, size);
}

void kl_arena_free(kl_arena *arena)
{
    while (arena->pieces) {
        struct kl_arena_piece *piece = arena->pieces;
        arena->pieces = piece->next;
        if (piece->is_buffer) kl_free(((kl_buffer *)piece->memory)->data);
        if (piece->gpu) piece->gpu->backend->release(piece->gpu, piece->memory, piece->bytes);
        else kl_free(piece->memory);
        kl_free(piece);
    }
}

kl_mirror kl_mirror_of(kl_arena *arena, void *host, int64_t bytes)
{
    return (kl_mirror){host, gpu_of(arena->job) ? kl_device_alloc(arena, bytes, 1) : host, bytes};
}

kl_mirror kl_mirror_alloc(kl_arena *arena, int64_t count, int64_t size)
{
    void *host = kl_arena_alloc(arena, count, size);
    kl_mirror mirror = kl_mirror_of(arena, host, host ? count * size : 0);
    if (gpu_of(arena->job)) kl_fill(arena->job, mirror, 0);
    return mirror;
}

kl_mirror kl_mirror_part(kl_mirror mirror, int64_t offset, int64_t bytes)
{
    if (!mirror.host || !mirror.device) return (kl_mirror){0};
    return (kl_mirror){(char *)mirror.host + offset, (char *)mirror.device + offset, bytes};
}

void kl_upload(kl_job *job, kl_mirror mirror)
{
    kl_device *gpu = gpu_of(job);
    if (gpu) gpu->backend->upload(gpu, mirror.device, mirror.host, mirror.bytes);
}

const void *kl_uploaded(kl_arena *arena, const void *host, int64_t bytes)
{
    kl_mirror mirror = kl_mirror_of(arena, (void *)host, bytes);
    kl_upload(arena->job, mirror);
    return mirror.device;
}

kl_status kl_download(kl_job *job, kl_mirror mirror)
{
    kl_device *gpu = gpu_of(job);
    if (gpu) gpu->backend->download(gpu, mirror.host, mirror.device, mirror.bytes);
    return kl_check(job);
}

void kl_copy_from_device(kl_job *job, void *to, const void *from, int64_t bytes)
{
    if (job->status != KL_OK || bytes == 0) return;
    if (job->device->is_gpu) kl_download(job, (kl_mirror){to, (void *)from, bytes});
    else kl_copy_in_parallel(to, from, bytes, job->threads);
}

void kl_fill(kl_job *job, kl_mirror mirror, int byte)
{
    if (job->status == KL_OK) job->device->backend->fill(job->device, mirror.device, byte, mirror.bytes);
}
