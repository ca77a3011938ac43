/* A back end is a table of functions over plain pointers and sizes: those for memory here, and the passes of
 * passes.h.
 *
 * Passes run in the order given, perhaps after they return. Their pointers are to the device's memory, which
 * on the CPU is the host's. A failure is kept in `fault`, and makes later passes do nothing, so a caller need
 * check only after `wait` or `download`. */
#pragma once

#include "kernels/passes.h"

#ifdef __cplusplus
extern "C" {
#endif

typedef struct kl_device kl_device;

typedef enum { KL_INIT, KL_READ, KL_UPLOAD, KL_KERNEL, KL_DOWNLOAD, KL_PHASES } kl_phase;

/* One timed interval, on kl_now_ms's clock. */
typedef struct {
    kl_phase phase;
    const char *name; /* static */
    double start_ms, ms;
    int64_t bytes;
    bool is_overlapped; /* it ran on the GPU's copy stream */
} kl_span;

typedef struct {
    /* These six are NULL on the CPU, which works on the host's memory in place. */
    void *(*allocate)(kl_device *, int64_t bytes);
    void (*release)(kl_device *, void *memory, int64_t bytes);
    void (*upload)(kl_device *, void *to, const void *from, int64_t bytes);
    /* Uploads on the copy stream, overlapping the passes queued since the last such upload, which must not
     * use `to`. Later passes wait for it. */
    void (*upload_overlapped)(kl_device *, void *to, const void *from, int64_t bytes);
    int64_t (*capacity)(kl_device *); /* the bytes in use and those that could still be had */
    void (*download)(kl_device *, void *to, const void *from, int64_t bytes); /* waits */

    void (*fill)(kl_device *, void *memory, int byte, int64_t bytes);
    void (*wait)(kl_device *);
    void (*close)(kl_device *);

#define KL_PASS_MEMBER(name, ...) void (*name)(kl_device *, __VA_ARGS__);
    KL_EACH_PASS(KL_PASS_MEMBER)
    KL_EACH_GPU_PASS(KL_PASS_MEMBER) /* NULL on the CPU */
#undef KL_PASS_MEMBER
} kl_backend;

/* What a device needs from whoever is using it. */
typedef struct {
    void *owner;
    void (*record)(void *owner, kl_span span);
    bool (*make_room)(void *owner); /* frees some device memory, if it can */
    bool (*cancelled)(void *owner); /* safe on any thread; a long pass may then leave its work undone */
} kl_device_hooks;

typedef enum { KL_NO_FAULT, KL_FAULT_MEMORY, KL_FAULT_DEVICE } kl_fault;

struct kl_device {
    /* Set by the back end. */
    const kl_backend *backend;
    void *state;
    char name[96];
    char detail[48]; /* the instruction set or compute capability */
    bool is_gpu;
    int64_t memory, memory_used; /* bytes; both 0 on the CPU */
    double gb_per_s;             /* the memory's rated bandwidth, or 0 if unknown */
    bool has_slow_float64;       /* as most cards do: at a 32nd or a 64th of float32's rate */
    bool lists_candidates;       /* see kl_cosine_filter_pass */
    kl_fault fault;
    char fault_text[200];

    /* Set by the user. */
    kl_device_hooks hooks;
    int threads;
    int64_t memory_limit;        /* 0: none */
    int64_t shared_memory_limit; /* bytes a thread block; 0: the card's */
};

/* Returns the name of a CPU instruction set that this machine can run, best first, or NULL past the last. */
const char *kl_cpu_instruction_set(int index);

/* Opens the CPU with one instruction set, or with the best if it is NULL. */
bool kl_cpu_open(kl_device *device, const char *instruction_set);

/* Whether this build has CUDA and this machine a driver for it. Does not start CUDA. */
bool kl_gpu_possible(void);

/* Starts CUDA, and returns the number of GPUs, which is 0 if it cannot. */
int kl_gpu_count(void);

#define KL_FORKED "CUDA was started before this process was forked, and does not work in the child of a fork"

/* Both start CUDA. When there is no such GPU, they return false and `fault_text` says why. */
bool kl_gpu_describe(kl_device *device, int ordinal);
bool kl_gpu_open(kl_device *device, int ordinal);

/* Starts CUDA, and returns the number of the GPU whose memory this address is in, or -1. */
int kl_gpu_holding(const void *memory);

/* Copies from a GPU's memory, whether or not it is open. Returns NULL, or CUDA's words for the failure. */
const char *kl_gpu_read(int ordinal, void *to, const void *from, int64_t bytes);

/* Waits for all the work on a GPU, on the caller's streams too. An error is left for the next pass to find.
 */
void kl_gpu_synchronise(int ordinal);

/* The calling thread's current CUDA context, which is what makes a device current for every CUDA runtime in
 * the process. It is NULL if there is none. Neither function starts CUDA. */
void *kl_gpu_current_context(void);
void kl_gpu_restore_context(void *context);

/* NVTX ranges, for Nsight. They nest, and cost next to nothing when no profiler listens. */
void kl_range_push(const char *name);
void kl_range_pop(void);

double kl_now_ms(void);

/* Records a fault, unless the device has one already. */
__attribute__((format(printf, 3, 4))) void kl_device_fail(kl_device *device, kl_fault fault,
                                                          const char *format, ...);

/* Faults in fresh memory that is about to be overwritten, a huge page a thread. Threads that share a copy
 * would instead all wait for one page after another. */
void kl_touch_in_parallel(void *memory, int64_t bytes, int threads);

/* memcpy on several threads. Give every parallel loop of a job the same number: libgomp ends the threads that
 * a smaller team leaves idle. */
void kl_copy_in_parallel(void *to, const void *from, int64_t bytes, int threads);

#ifdef __cplusplus
}
#endif
