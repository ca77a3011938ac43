/* Finds, opens and closes a GPU. */
#include <dlfcn.h>
#include <nvtx3/nvToolsExt.h>
#include <unistd.h>

#include <cstdio>
#include <cstdlib>

#include "kernels/cuda/runtime.cuh"

namespace kl {
namespace {

void close(kl_device *device)
{
    Gpu &gpu = gpu_of(device);
    free_spares(device);
    if (gpu.stream) cudaStreamSynchronize(gpu.stream);
    for (auto &pending : gpu.pending) {
        if (pending.start) cudaEventDestroy(pending.start);
        if (pending.stop) cudaEventDestroy(pending.stop);
    }
    for (cudaEvent_t event : {gpu.passes_done, gpu.copy_done})
        if (event) cudaEventDestroy(event);
    for (cudaEvent_t event : gpu.stage_done)
        if (event) cudaEventDestroy(event);
    if (gpu.stages) cudaFreeHost(gpu.stages);
    if (gpu.pool) cudaMemPoolDestroy(gpu.pool);
    if (gpu.copy_stream) cudaStreamDestroy(gpu.copy_stream);
    if (gpu.stream) cudaStreamDestroy(gpu.stream);
    free(device->state);
    device->state = nullptr;
}

#define ENTRY(name, ...) name,
const kl_backend backend = {allocate, release,
                            upload,   upload_overlapped,
                            capacity, download,
                            fill,     wait,
                            close,    KL_EACH_PASS(ENTRY) KL_EACH_GPU_PASS(ENTRY)};

int attribute(kl_device *device, cudaDeviceAttr which, int ordinal)
{
    int value = 0;
    check(device, cudaDeviceGetAttribute(&value, which, ordinal));
    return value;
}

/* A stream-ordered memory pool makes scratch memory nearly free to allocate and release. */
void create_pool(kl_device *device, Gpu &gpu)
{
    if (!attribute(device, cudaDevAttrMemoryPoolsSupported, gpu.ordinal)) return;
    cudaMemPoolProps properties = {};
    properties.allocType = cudaMemAllocationTypePinned;
    properties.location = {cudaMemLocationTypeDevice, gpu.ordinal};
    uint64_t kept = uint64_t(device->memory) / 16;
    if (check(device, cudaMemPoolCreate(&gpu.pool, &properties)))
        check(device, cudaMemPoolSetAttribute(gpu.pool, cudaMemPoolAttrReleaseThreshold, &kept));
}

/* Counts the GPUs, which starts CUDA, and puts a failure to start in the user's terms. */
int count_gpus(kl_device *device)
{
    static const pid_t starter = getpid();
    int found = 0, driver = 0;
    const cudaError_t error = getpid() == starter ? cudaGetDeviceCount(&found) : cudaErrorInitializationError;
    if (error == cudaErrorInsufficientDriver && cudaDriverGetVersion(&driver) == cudaSuccess)
        kl_device_fail(device, KL_FAULT_DEVICE,
                       "the NVIDIA driver runs CUDA %d.%d, and this kloupe needs %d.0. Update the driver, or "
                       "build with an older toolkit",
                       driver / 1000, driver % 1000 / 10, CUDART_VERSION / 1000);
    if (error == cudaErrorInitializationError)
        kl_device_fail(device, KL_FAULT_DEVICE, "%s",
                       getpid() != starter ? KL_FORKED
                                           : "CUDA could not be initialised, as happens in the child of a "
                                             "fork if the parent had started it");
    if (getpid() == starter) check(device, error);
    return found;
}

__global__ void probe_kernel() {}

/* Every kernel is built for the same cards, so one that loads speaks for all. */
void check_kernels(kl_device *device, int capability)
{
    cudaFuncAttributes unused;
    const cudaError_t error = cudaFuncGetAttributes(&unused, probe_kernel);
    if (error != cudaSuccess && error != cudaErrorMemoryAllocation)
        kl_device_fail(device, KL_FAULT_DEVICE,
                       "the kernels do not load on this sm_%d card (%s). Build kloupe with CUDAARCHS=%d",
                       capability, cudaGetErrorName(error), capability);
    check(device, error);
}

} // namespace

Gpu &gpu_of(kl_device *device)
{
    Gpu &gpu = state_of(device);
    check(device, cudaSetDevice(gpu.ordinal));
    return gpu;
}

bool check(kl_device *device, cudaError_t error)
{
    if (error != cudaSuccess) {
        kl_device_fail(device, error == cudaErrorMemoryAllocation ? KL_FAULT_MEMORY : KL_FAULT_DEVICE,
                       "CUDA reports: %s (%s)", cudaGetErrorString(error), cudaGetErrorName(error));
        cudaGetLastError(); /* clears the error, or the next launch would report it */
    }
    return device->fault == KL_NO_FAULT;
}

bool make_ready(kl_device *device, const void *kernel)
{
    const void *&cached =
        state_of(device).ready_kernels[reinterpret_cast<uintptr_t>(kernel) % Gpu::READY_KERNELS];
    cudaFuncAttributes found;
    if (cached != kernel && check(device, cudaSetDevice(state_of(device).ordinal)) &&
        check(device, cudaFuncGetAttributes(&found, kernel)) &&
        check(device, cudaFuncSetAttribute(kernel, cudaFuncAttributeMaxDynamicSharedMemorySize,
                                           state_of(device).shared_memory - int(found.sharedSizeBytes))))
        cached = kernel;
    return device->fault == KL_NO_FAULT;
}

int64_t shared_memory(kl_device *device)
{
    int64_t most = state_of(device).shared_memory;
    return device->shared_memory_limit ? KL_MIN(most, device->shared_memory_limit) : most;
}

} // namespace kl

using namespace kl;

/* The driver's library, or null. It stays loaded, since the CUDA runtime is about to need it. */
static void *driver()
{
    static void *const library = dlopen("libcuda.so.1", RTLD_LAZY);
    return library;
}

bool kl_gpu_possible(void)
{
    return driver() != nullptr;
}

/* One of the driver's functions that take a single pointer, or null. Before CUDA starts, they fail and do
 * nothing. */
static auto driver_function(const char *name)
{
    return reinterpret_cast<int (*)(void *)>(driver() ? dlsym(driver(), name) : nullptr);
}

void *kl_gpu_current_context(void)
{
    static const auto get_current = driver_function("cuCtxGetCurrent");
    void *context = nullptr;
    if (get_current) get_current(&context);
    return context;
}

void kl_gpu_restore_context(void *context)
{
    static const auto set_current = driver_function("cuCtxSetCurrent");
    if (set_current) set_current(context);
}

int kl_gpu_holding(const void *memory)
{
    cudaPointerAttributes found = {};
    if (kl_gpu_possible() && cudaPointerGetAttributes(&found, memory) != cudaSuccess) cudaGetLastError();
    return found.type == cudaMemoryTypeDevice ? found.device : -1;
}

const char *kl_gpu_read(int ordinal, void *to, const void *from, int64_t bytes)
{
    cudaError_t error = cudaSetDevice(ordinal);
    if (error == cudaSuccess) error = cudaMemcpy(to, from, size_t(bytes), cudaMemcpyDeviceToHost);
    return error == cudaSuccess ? nullptr : cudaGetErrorString(cudaGetLastError());
}

void kl_gpu_synchronise(int ordinal)
{
    if (cudaSetDevice(ordinal) == cudaSuccess) cudaDeviceSynchronize();
}

int kl_gpu_count(void)
{
    kl_device unused = {};
    return kl_gpu_possible() ? count_gpus(&unused) : 0;
}

bool kl_gpu_describe(kl_device *device, int ordinal)
{
    *device = {};
    cudaDeviceProp properties;
    if (!kl_gpu_possible()) kl_device_fail(device, KL_FAULT_DEVICE, "no NVIDIA driver is installed");
    else if (const int found = count_gpus(device); ordinal >= found)
        kl_device_fail(device, KL_FAULT_DEVICE, "CUDA finds %d, numbered from 0", found);
    if (device->fault != KL_NO_FAULT || !check(device, cudaGetDeviceProperties(&properties, ordinal)))
        return false;

    device->is_gpu = device->lists_candidates = true;
    device->memory = int64_t(properties.totalGlobalMem);
    device->gb_per_s =
        2e-6 * attribute(device, cudaDevAttrMemoryClockRate, ordinal) * properties.memoryBusWidth / 8;
    device->has_slow_float64 = getenv("KLOUPE_SLOW_FLOAT64") ||
                               attribute(device, cudaDevAttrSingleToDoublePrecisionPerfRatio, ordinal) > 4;
    snprintf(device->name, sizeof device->name, "%.95s", properties.name);
    snprintf(device->detail, sizeof device->detail, "sm_%d%d, %d multiprocessors", properties.major,
             properties.minor, properties.multiProcessorCount);
    return device->fault == KL_NO_FAULT;
}

bool kl_gpu_open(kl_device *device, int ordinal)
{
    if (!kl_gpu_describe(device, ordinal)) return false;
    int capability = 10 * attribute(device, cudaDevAttrComputeCapabilityMajor, ordinal) +
                     attribute(device, cudaDevAttrComputeCapabilityMinor, ordinal);
    if (capability < 75) {
        kl_device_fail(device, KL_FAULT_DEVICE, "the %s is sm_%d, and kloupe needs sm_75 or later",
                       device->name, capability);
        return false;
    }
    device->state = calloc(1, sizeof(Gpu));
    if (!device->state) return check(device, cudaErrorMemoryAllocation);
    state_of(device).ordinal = ordinal;
    device->backend = &backend;
    device->threads = 1;

    Gpu &gpu = gpu_of(device);
    gpu.multiprocessors = attribute(device, cudaDevAttrMultiProcessorCount, ordinal);
    gpu.shared_memory = attribute(device, cudaDevAttrMaxSharedMemoryPerBlockOptin, ordinal);
    gpu.l2_bytes = attribute(device, cudaDevAttrL2CacheSize, ordinal);
    check(device, cudaStreamCreateWithFlags(&gpu.stream, cudaStreamNonBlocking));
    check(device, cudaStreamCreateWithFlags(&gpu.copy_stream, cudaStreamNonBlocking));
    check(device, cudaMallocHost(&gpu.stages, Gpu::STAGES * Gpu::STAGE_BYTES));
    for (cudaEvent_t *event : {&gpu.passes_done, &gpu.copy_done})
        check(device, cudaEventCreateWithFlags(event, cudaEventDisableTiming));
    for (cudaEvent_t &event : gpu.stage_done)
        check(device, cudaEventCreateWithFlags(&event, cudaEventDisableTiming));
    for (auto &pending : gpu.pending) {
        check(device, cudaEventCreate(&pending.start));
        check(device, cudaEventCreate(&pending.stop));
    }
    create_pool(device, gpu);
    check_kernels(device, capability);
    if (device->fault != KL_NO_FAULT) kl::close(device);
    return device->fault == KL_NO_FAULT;
}

void kl_range_push(const char *name)
{
    nvtxRangePushA(name);
}

void kl_range_pop(void)
{
    nvtxRangePop();
}
