/* What every CUDA pass uses: the device's state, timed launches and working memory. */
#pragma once

#include <cuda_runtime.h>

#include "kernels/backend.h"

namespace kl {

constexpr int WARP = 32;
constexpr unsigned WHOLE_WARP = 0xffffffff;

struct Gpu {
    static constexpr int STAGES = 4;
    static constexpr int64_t STAGE_BYTES = 4 << 20;
    static constexpr int MAX_PENDING = 128, SPARES = 32, READY_KERNELS = 509;

    int ordinal, multiprocessors, shared_memory, l2_bytes;
    cudaStream_t stream, copy_stream;
    cudaEvent_t passes_done, copy_done; /* order the two streams in upload_overlapped */
    cudaMemPool_t pool;                 /* null where the driver has no pools */

    /* Small blocks that were released. An iteration asks for the sizes that the last one did, and finding
     * them here saves two calls to the driver for each. */
    struct {
        void *memory;
        int64_t bytes;
    } spares[SPARES];
    unsigned next_spare;

    const void *ready_kernels[READY_KERNELS]; /* a direct-mapped cache of those that make_ready has seen */

    /* A ring of pinned staging buffers, which every transfer goes through. */
    char *stages;
    cudaEvent_t stage_done[STAGES];
    int next_stage;

    /* Spans whose events have been queued and not yet read. */
    struct {
        kl_span span;
        cudaEvent_t start, stop;
    } pending[MAX_PENDING];
    int pending_count;
};

inline Gpu &state_of(const kl_device *device)
{
    return *static_cast<Gpu *>(device->state);
}

/* Returns the device's state, and makes it the current CUDA device on this thread, for calls that follow. */
Gpu &gpu_of(kl_device *device);

/* True if `error` is none and the device has no fault. */
bool check(kl_device *device, cudaError_t error);

void *allocate(kl_device *device, int64_t bytes);
void release(kl_device *device, void *memory, int64_t bytes);
bool free_spares(kl_device *device); /* returns false if there was none */
void upload(kl_device *device, void *to, const void *from, int64_t bytes);
void upload_overlapped(kl_device *device, void *to, const void *from, int64_t bytes);
int64_t capacity(kl_device *device);
void download(kl_device *device, void *to, const void *from, int64_t bytes);
void fill(kl_device *device, void *memory, int byte, int64_t bytes);
void wait(kl_device *device);

#define KL_PROTOTYPE(name, ...) void name(kl_device *device, __VA_ARGS__);
KL_EACH_PASS(KL_PROTOTYPE)
KL_EACH_GPU_PASS(KL_PROTOTYPE)
#undef KL_PROTOTYPE

void count_by_strategy(kl_device *device, kl_block block, const kl_count_pass *pass);

/* For a card with slow float64. The silhouette takes up to 32 sets. The cosines write NaN for each score
 * whose rounding they cannot settle. */
void silhouette_in_float32(kl_device *device, kl_block block, const kl_silhouette_pass &pass);
void estimate_cosines(kl_device *device, const kl_pair_range &range, double *scores);
void estimate_soft_cosines(kl_device *device, const kl_soft_cosine_pass &pass, const double *expanded,
                           int64_t size);

/* Times, between two CUDA events, whatever is queued during its lifetime. */
class Span {
  public:
    Span(kl_device *device, kl_phase phase, const char *name, int64_t bytes, bool is_overlapped = false);
    ~Span();
    Span(const Span &) = delete;

  private:
    kl_device *device;
    cudaStream_t stream;
};

/* Stream-ordered scratch memory, which stays valid for the work that is queued during its lifetime. */
class Scratch {
  public:
    explicit Scratch(kl_device *device) : device(device) {}
    Scratch(const Scratch &) = delete;

    ~Scratch()
    {
        while (count-- > 0) release(device, pieces[count].memory, pieces[count].bytes);
    }

    /* Returns null after a fault. */
    template <typename T>
    T *take(int64_t length)
    {
        const int64_t bytes = length * int64_t{sizeof(T)};
        if (count == MAX_PIECES) {
            kl_device_fail(device, KL_FAULT_DEVICE, "a pass took over %d pieces of scratch memory",
                           MAX_PIECES);
            return nullptr;
        }
        pieces[count] = {allocate(device, bytes), bytes};
        return static_cast<T *>(pieces[count++].memory);
    }

  private:
    static constexpr int MAX_PIECES = 12;
    kl_device *device;
    struct {
        void *memory;
        int64_t bytes;
    } pieces[MAX_PIECES];
    int count = 0;
};

/* The most shared memory that one block may use. */
int64_t shared_memory(kl_device *device);

/* The most scratch memory that a pass should take for one piece of its work. */
inline int64_t scratch_room(const kl_device *device)
{
    return device->memory_limit ? device->memory_limit / 16 : device->memory / 128;
}

inline int64_t bytes_of(kl_block block)
{
    return block.rows * block.columns * kl_dtype_size(block.dtype);
}

/* Loads a kernel, which would otherwise be timed as part of it, and allows it all the shared memory. Returns
 * false after a fault. */
bool make_ready(kl_device *device, const void *kernel);

struct Launch {
    const char *name;
    int64_t bytes; /* of input and output, for the timing's bandwidth */
    int64_t blocks;
    int threads;
    int64_t shared = 0;
};

template <typename... Parameters, typename... Arguments>
void launch(kl_device *device, Launch shape, void (*kernel)(Parameters...), Arguments... arguments)
{
    if (!make_ready(device, reinterpret_cast<const void *>(kernel)) || shape.blocks == 0) return;
    Span span(device, KL_KERNEL, shape.name, shape.bytes);
    kernel<<<unsigned(shape.blocks), unsigned(shape.threads), size_t(shape.shared),
             state_of(device).stream>>>(arguments...);
    check(device, cudaGetLastError());
}

/* How many blocks of a kernel the whole device runs at once. */
template <typename Kernel>
int64_t resident_blocks(kl_device *device, Kernel kernel, int threads, int64_t shared)
{
    Gpu &gpu = gpu_of(device);
    int each = 0;
    make_ready(device, reinterpret_cast<const void *>(kernel));
    check(device, cudaOccupancyMaxActiveBlocksPerMultiprocessor(&each, kernel, threads, size_t(shared)));
    return int64_t{gpu.multiprocessors} * KL_MAX(each, 1);
}

__device__ inline int lane()
{
    return int(threadIdx.x) % WARP;
}

__device__ inline int64_t grid_thread()
{
    return int64_t{blockIdx.x} * blockDim.x + threadIdx.x;
}

__device__ inline int64_t grid_threads()
{
    return int64_t{gridDim.x} * blockDim.x;
}

/* CUDA's 64-bit atomics take only this type. Two's complement makes the sum right for signed ones too. */
template <typename Word>
__device__ unsigned long long *atomic(Word *word)
{
    static_assert(sizeof(Word) == 8);
    return reinterpret_cast<unsigned long long *>(word);
}

template <typename Word, typename Amount>
__device__ void add_to(Word *word, Amount amount)
{
    if (amount != 0) atomicAdd(atomic(word), static_cast<unsigned long long>(amount));
}

/* A butterfly all-reduce across the warp, of a value that is made of 64-bit words. */
template <typename Value, typename Join>
__device__ Value across_warp(Value value, Join join)
{
    for (int distance = WARP / 2; distance > 0; distance /= 2) {
        unsigned long long words[sizeof(Value) / 8];
        memcpy(words, &value, sizeof value);
        for (unsigned long long &word : words) word = __shfl_xor_sync(WHOLE_WARP, word, distance);
        Value other;
        memcpy(&other, words, sizeof other);
        value = join(value, other);
    }
    return value;
}

__device__ inline double sum_across_warp(double value)
{
    return across_warp(value, [](double a, double b) { return a + b; });
}

__device__ inline kl_fixed_sum sum_across_warp(kl_fixed_sum value)
{
    return across_warp(value, [](kl_fixed_sum a, kl_fixed_sum b) { return kl_fixed_join(a, b); });
}

__device__ inline void prefetch_to_l2(const void *global)
{
    asm volatile("prefetch.global.L2 [%0];" ::"l"(__cvta_generic_to_global(global)));
}

/* Loads a struct from read-only global memory, 16 bytes at a time. */
template <typename Words>
__device__ Words load_words(const Words *from)
{
    static_assert(alignof(Words) % sizeof(uint4) == 0);
    uint4 loaded[sizeof(Words) / sizeof(uint4)];
    for (size_t i = 0; i < sizeof loaded / sizeof *loaded; i++)
        loaded[i] = __ldg(reinterpret_cast<const uint4 *>(from) + i);
    Words words;
    memcpy(&words, loaded, sizeof words);
    return words;
}

} // namespace kl
