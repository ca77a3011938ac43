/* Host and device memory for a job. Each function fails the job, with the size, rather than let the system
 * kill the process. */
#pragma once

#include "engine/core/job.h"

/* Returns zeroed memory, aligned for any SIMD vector. Free it with kl_free. Large allocations cost nothing
 * until touched. */
void *kl_allocate(kl_job *job, int64_t count, int64_t size);

/* Like kl_allocate, with any contents, for a caller that writes it all. It is quicker if it can have recycled
 * pages. */
void *kl_allocate_unset(kl_job *job, int64_t count, int64_t size);

/* Like kl_free, but may keep the pages for kl_allocate_unset (see pages.h). */
void kl_recycle(kl_context *context, void *memory);

/* Grows an allocation to hold `count` entries. `memory_pointer` is the address of a pointer that is NULL or
 * from kl_allocate. On failure the old allocation is untouched. */
bool kl_grow(kl_job *job, void *memory_pointer, int64_t count, int64_t size);

/* Whether `bytes` more could be had. If not, fails the job with a message that starts with `what`. */
bool kl_fits_in_memory(kl_job *job, double bytes, const char *what);

/* Whether `bytes` more would leave enough memory for the rest of the work. It never fails the job. */
bool kl_has_room(const kl_job *job, double bytes);

/* Returns the most host memory, in bytes, that one block of rows should take. */
int64_t kl_host_scratch(const kl_job *job);

/* A buffer of consecutive elements of an array. Initialise it to zeros, and free `data` with kl_free. */
typedef struct {
    char *data;
    int64_t first, count;
} kl_buffer;

/* Memory that is freed together. */
typedef struct {
    kl_job *job;
    struct kl_arena_piece *pieces;
} kl_arena;

/* Allocates zeroed host memory. */
void *kl_arena_alloc(kl_arena *arena, int64_t count, int64_t size);

/* Returns an empty buffer, whose `data` is freed with the arena. */
kl_buffer *kl_arena_buffer(kl_arena *arena);

/* Allocates uninitialised memory on the job's device. */
void *kl_device_alloc(kl_arena *arena, int64_t count, int64_t size);

void kl_arena_free(kl_arena *arena);

/* Host memory and its copy on the job's device. On the CPU they are the same memory, and transfers cost
 * nothing. */
typedef struct {
    void *host, *device;
    int64_t bytes;
} kl_mirror;

/* Allocates a mirror, zeroed on both the host and the device. */
kl_mirror kl_mirror_alloc(kl_arena *arena, int64_t count, int64_t size);

/* Mirrors host memory that the caller owns. The device's copy is uninitialised. */
kl_mirror kl_mirror_of(kl_arena *arena, void *host, int64_t bytes);

kl_mirror kl_mirror_part(kl_mirror mirror, int64_t offset, int64_t bytes);

void kl_upload(kl_job *job, kl_mirror mirror);

/* Uploads memory that the caller owns, and returns the device's copy, which is only to be read. */
const void *kl_uploaded(kl_arena *arena, const void *host, int64_t bytes);

/* Waits for the device, and copies the mirror to the host. Every partial result is downloaded this way. */
kl_status kl_download(kl_job *job, kl_mirror mirror);

/* Like kl_download, for device memory that is no mirror: on the CPU it is copied. */
void kl_copy_from_device(kl_job *job, void *to, const void *from, int64_t bytes);

/* Sets every byte of the device's side. */
void kl_fill(kl_job *job, kl_mirror mirror, int byte);
