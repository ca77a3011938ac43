#include "engine/core/memory.h"

#include <sanitizer/asan_interface.h>
#include <stdlib.h>
#include <sys/mman.h>

#include "engine/core/small_string.h"
#include "engine/core/system.h"

/* Large allocations use mmap, so that they come zeroed, on huge pages, and go back to the system when
 * freed. */
enum { LARGE = 2 << 20, WORTH_ASKING = 64 << 20, HEADER = 64 };

/* AddressSanitizer guards only the heap, so under it nothing is mapped. GCC announces it by a macro, and
 * Clang by a feature; asan_interface.h defines __has_feature for a compiler that lacks it. */
#if defined(__SANITIZE_ADDRESS__) || __has_feature(address_sanitizer)
#define UNDER_ASAN
#endif

typedef struct {
    int64_t bytes;
    bool mapped;
} header;

static header *header_of(void *memory)
{
    return (header *)((char *)memory - HEADER);
}

/* A header is poisoned for AddressSanitizer, so that an underrun is reported. Only this function may read
 * one. */
static header read_header(void *memory)
{
    ASAN_UNPOISON_MEMORY_REGION(header_of(memory), HEADER);
    header copy = *header_of(memory);
    ASAN_POISON_MEMORY_REGION(header_of(memory), HEADER);
    return copy;
}

bool kl_fits_in_memory(kl_job *job, double bytes, const char *what)
{
    int64_t limit = job->context->settings.memory, left = limit - job->context->array_bytes;
    if (limit && bytes >= LARGE && bytes > (double)left) {
        kl_fail(job, KL_NO_MEMORY,
                "%s needs %s of memory, and set memory=%s leaves %s. Raise that, or drop values", what,
                kl_format_size(bytes).text, kl_format_size((double)limit).text,
                kl_format_size((double)KL_MAX(left, 0)).text);
    } else if (bytes >= WORTH_ASKING) {
        double available = (double)kl_available_memory();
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
    return bytes < WORTH_ASKING || bytes <= 0.75 * (double)kl_available_memory() / context->ranks.local_size;
}

/* Some scratch is left even at the memory limit, since the limit never refuses an allocation below LARGE. */
int64_t kl_host_scratch(const kl_job *job)
{
    enum { USUAL = 16 << 20 };
    int64_t limit = job->context->settings.memory, left = limit - job->context->array_bytes;
    return limit ? KL_MAX(1, KL_MIN(KL_MIN(USUAL, limit / 8), KL_MAX(left / 8, LARGE / 4))) : USUAL;
}

static void *obtain(int64_t bytes)
{
    size_t size = (size_t)bytes + HEADER;
    header *piece = NULL;
#ifndef UNDER_ASAN
    if (bytes >= LARGE) {
        piece = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
        if (piece == MAP_FAILED) return NULL;
        madvise(piece, size, MADV_HUGEPAGE);
        *piece = (header){bytes, true};
        return (char *)piece + HEADER;
    }
#endif
    if (posix_memalign((void **)&piece, HEADER, size) != 0) return NULL;
    *piece = (header){bytes, false};
    ASAN_POISON_MEMORY_REGION(piece, HEADER);
    return memset((char *)piece + HEADER, 0, (size_t)bytes);
}

void *kl_allocate(kl_job *job, int64_t count, int64_t size)
{
    if (!kl_fits_in_memory(job, (double)count * (double)size, "this")) return NULL;
    void *memory = obtain(count * size);
    if (!memory)
        kl_fail(job, KL_NO_MEMORY, "this needs %s of memory, which the system refuses",
                kl_format_size((double)(count * size)).text);
    return memory;
}

void kl_free(void *memory)
{
    if (!memory) return;
    header piece = read_header(memory);
    if (piece.mapped) munmap(header_of(memory), (size_t)piece.bytes + HEADER);
    else free(header_of(memory));
}

bool kl_grow(kl_job *job, void *memory_pointer, int64_t count, int64_t size)
{
    void *old;
    memcpy(&old, memory_pointer, sizeof old);
    int64_t had = old ? read_header(old).bytes : 0;
    if (old && count <= had / size) return true;
    void *grown = kl_allocate(job, KL_MAX(count, had / size * 2), size);
    if (!grown) return false;
    if (old) memcpy(grown, old, (size_t)had);
    kl_free(old);
    memcpy(memory_pointer, &grown, sizeof grown);
    return true;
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

void kl_fill(kl_job *job, kl_mirror mirror, int byte)
{
    if (job->status == KL_OK) job->device->backend->fill(job->device, mirror.device, byte, mirror.bytes);
}
