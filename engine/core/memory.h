/* Host and device memory for a job. Each function fails the job, with the size, rather than let the system
 * kill the process. */
#pragma once

#include "engine/core/job.h"

/* Zeroed, aligned for any vector, and to be given to kl_free. Large pieces cost nothing until touched. */
void *kl_allocate(kl_job *job, int64_t count, int64_t size);

void kl_free(void *memory);

/* Makes room in a piece from kl_allocate, or NULL, for `count` entries. The old piece stays on failure. */
bool kl_grow(kl_job *job, void *memory_pointer, int64_t count, int64_t size);

/* Whether `bytes` more could be had. If not, fails the job with a message that starts with `what`. */
bool kl_fits_in_memory(kl_job *job, double bytes, const char *what);

/* Whether `bytes` more would leave the rest of the work enough. It fails nothing. */
bool kl_has_room(const kl_job *job, double bytes);

/* The most that one block should take on the host. */
int64_t kl_host_scratch(const kl_job *job);

/* Some elements in a row. It starts as zeros, and `data` is for kl_free. */
typedef struct {
    char *data;
    int64_t first, count;
} kl_buffer;

/* Memory that is freed together. */
typedef struct {
    kl_job *job;
    struct kl_arena_piece *pieces;
} kl_arena;

/* On the host, zeroed. */
void *kl_arena_alloc(kl_arena *arena, int64_t count, int64_t size);

/* Its data is freed with the arena too. */
kl_buffer *kl_arena_buffer(kl_arena *arena);

/* On the job's device, with any contents. */
void *kl_device_alloc(kl_arena *arena, int64_t count, int64_t size);

void kl_arena_free(kl_arena *arena);

/* Host memory and its twin on the job's device. On the CPU they are one, and copies cost nothing. */
typedef struct {
    void *host, *device;
    int64_t bytes;
} kl_mirror;

/* Both sides zeroed. */
kl_mirror kl_mirror_alloc(kl_arena *arena, int64_t count, int64_t size);

/* A twin, with any contents, for memory that the caller owns. */
kl_mirror kl_mirror_of(kl_arena *arena, void *host, int64_t bytes);

kl_mirror kl_mirror_part(kl_mirror mirror, int64_t offset, int64_t bytes);

void kl_upload(kl_job *job, kl_mirror mirror);

/* The device's copy of memory that the caller owns, and that a pass will only read. */
const void *kl_uploaded(kl_arena *arena, const void *host, int64_t bytes);

/* Waits for the device, and brings its side to the host. Every partial result comes home this way. */
kl_status kl_download(kl_job *job, kl_mirror mirror);

/* Sets every byte of the device's side. */
void kl_fill(kl_job *job, kl_mirror mirror, int byte);
