/* What outlives a job: the settings, the devices, and which arrays have a copy on the GPU. */
#pragma once

#include <pthread.h>

#include "engine/core/pages.h"
#include "engine/kloupe.h"
#include "kernels/backend.h"

typedef struct kl_value kl_value;

typedef struct {
    enum { KL_DEVICE_AUTO, KL_DEVICE_CPU, KL_DEVICE_GPU } kind;
    int ordinal;
} kl_device_choice;

/* In the order of the kinds, and then NULL. */
extern const char *const kl_device_names[];

/* Parses one of kl_device_names, or gpu:N. */
bool kl_parse_device(const char *text, kl_device_choice *choice);

enum { KL_MAX_THREADS = 1024 };

typedef struct {
    kl_device_choice device;
    int threads;
    int64_t memory, gpu_memory; /* bytes; 0 allows what is available */
    kl_wording wording;

    /* These make a large machine behave as a small one, for tests. 0 leaves each alone. */
    int64_t block_rows;        /* blocks get uneven sizes up to this */
    int64_t shared_memory;     /* bytes for one GPU thread block */
    bool treats_fits_as_large; /* a small fit takes the GPU's float16 filter and margins too */
} kl_settings;

/* The MPI ranks that work together, and their collective operations: see collectives.h. */
typedef struct {
    int rank, size;
    int local_rank, local_size; /* among those on this machine */
    bool has_failed;            /* every rank knows of a failure; cleared before the next command */
    int (*allreduce_min)(int number);
    void (*allreduce_sum)(void *words, int64_t count);
    void (*allreduce_or)(void *data, int64_t bytes);
    void (*ring_shift)(const void *out, int64_t out_bytes, void *in, int64_t in_bytes);
} kl_communicator;

typedef struct {
    kl_settings settings;
    kl_communicator ranks;
    kl_device cpu, gpu;

    /* An absent GPU could not be opened, and a dead one has failed for good. `gpu.fault_text` says why. */
    enum { KL_GPU_UNTRIED, KL_GPU_STARTING, KL_GPU_READY, KL_GPU_ABSENT, KL_GPU_DEAD } gpu_state;
    bool has_told_why; /* a note has said why `auto` does without the GPU */
    pid_t gpu_process; /* the one that started the GPU */
    int gpu_ordinal;
    pthread_t starter;
    double ms_without_gpu; /* CPU kernel time of jobs too small to start the GPU for */

    kl_value *resident;  /* arrays with a copy on the GPU, most recently used first */
    int64_t array_bytes; /* of all arrays on the host */
    kl_spare_pages spares;
    uint64_t jobs, values;
    uint64_t cache_epoch; /* results cached in an earlier epoch are recomputed */
} kl_context;

void kl_context_open(kl_context *context);

/* Every value made in the context must have been released. */
void kl_context_close(kl_context *context);

/* Starts CUDA on another thread, if the settings could use it and it has not been started. */
void kl_context_warm(kl_context *context);

/* Whether CUDA has started, and the GPU is open. It does not wait. */
bool kl_gpu_is_ready(kl_context *context);

/* Returns GPU `ordinal`, starting it if need be. Returns NULL if there is none: `gpu.fault_text` says why. */
kl_device *kl_context_gpu(kl_context *context, int ordinal);

/* Whether the GPU was tried, and cannot be used. */
static inline bool kl_lacks_gpu(const kl_context *context)
{
    return context->gpu_state >= KL_GPU_ABSENT;
}

/* After a fault, gives the GPU up if the fault is one that CUDA never recovers from. */
void kl_context_check_gpu(kl_context *context);

/* In the child of a fork, forgets the parent's GPU, which no CUDA call may touch there. */
void kl_context_check_process(kl_context *context);

/* Drops an array's copy on the GPU, if it has one. If that was its only copy, it is downloaded first. */
void kl_evict(kl_value *array);

void kl_evict_all(kl_context *context);
