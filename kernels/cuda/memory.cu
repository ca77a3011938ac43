/* Device memory, and copies to and from it.
 *
 * Pinning an array costs more than copying it twice, and a copy from pageable memory runs on one thread. So
 * several threads fill a small ring of pinned staging buffers while DMA drains it. */
#include <utility>

#include "kernels/cuda/runtime.cuh"

namespace kl {
namespace {

int64_t padded(int64_t bytes)
{
    return kl_round_up(KL_MAX(bytes, 1), 256);
}

void *try_to_allocate(kl_device *device, int64_t bytes)
{
    if (device->memory_limit && device->memory_used + padded(bytes) > device->memory_limit) return nullptr;
    for (auto &spare : state_of(device).spares)
        if (spare.memory && spare.bytes == bytes) return std::exchange(spare.memory, nullptr);
    Gpu &gpu = gpu_of(device);
    void *memory = nullptr;
    size_t size = size_t(KL_MAX(bytes, 1));
    cudaError_t error =
        gpu.pool ? cudaMallocFromPoolAsync(&memory, size, gpu.pool, gpu.stream) : cudaMalloc(&memory, size);
    if (error == cudaErrorMemoryAllocation) cudaGetLastError();
    else check(device, error);
    return error == cudaSuccess ? memory : nullptr;
}

void free_block(kl_device *device, void *memory)
{
    if (!memory) return;
    Gpu &gpu = gpu_of(device);
    check(device, gpu.pool ? cudaFreeAsync(memory, gpu.stream) : cudaFree(memory));
}

/* The pool keeps a sixteenth of the card beyond what is in use. Memory that it gives back to the driver takes
 * 2 ms a gigabyte to get again. Small changes are not worth the call. */
void count_use(kl_device *device, int64_t change)
{
    device->memory_used += change;
    uint64_t kept = uint64_t(device->memory_used + device->memory / 16);
    if (state_of(device).pool && llabs(change) >= 32 << 20)
        check(device, cudaMemPoolSetAttribute(gpu_of(device).pool, cudaMemPoolAttrReleaseThreshold, &kept));
}

char *staging_buffer(Gpu &gpu, int64_t stage)
{
    return gpu.stages + stage % Gpu::STAGES * Gpu::STAGE_BYTES;
}

cudaEvent_t stage_event(Gpu &gpu, int64_t stage)
{
    return gpu.stage_done[stage % Gpu::STAGES];
}

/* Only the DMA is timed as a transfer. Filling and emptying the staging buffers counts as host time. */
void queue_copy(kl_device *device, kl_phase phase, bool is_overlapped, void *to, const void *from,
                int64_t bytes, int64_t stage)
{
    Gpu &gpu = gpu_of(device);
    cudaStream_t stream = is_overlapped ? gpu.copy_stream : gpu.stream;
    {
        Span span(device, phase, phase == KL_UPLOAD ? "upload" : "download", bytes, is_overlapped);
        check(device,
              cudaMemcpyAsync(to, from, size_t(bytes),
                              phase == KL_UPLOAD ? cudaMemcpyHostToDevice : cudaMemcpyDeviceToHost, stream));
    }
    check(device, cudaEventRecord(stage_event(gpu, stage), stream));
}

void upload_on(kl_device *device, bool is_overlapped, void *to, const void *from, int64_t bytes)
{
    Gpu &gpu = gpu_of(device);
    for (int64_t at = 0; at < bytes; at += Gpu::STAGE_BYTES) {
        int stage = gpu.next_stage;
        gpu.next_stage = (stage + 1) % Gpu::STAGES;
        int64_t length = KL_MIN(Gpu::STAGE_BYTES, bytes - at);
        if (!check(device, cudaEventSynchronize(stage_event(gpu, stage)))) return;
        kl_copy_in_parallel(staging_buffer(gpu, stage), static_cast<const char *>(from) + at, length,
                            device->threads);
        queue_copy(device, KL_UPLOAD, is_overlapped, static_cast<char *>(to) + at, staging_buffer(gpu, stage),
                   length, stage);
    }
}

} // namespace

void *allocate(kl_device *device, int64_t bytes)
{
    while (device->fault == KL_NO_FAULT) {
        if (void *memory = try_to_allocate(device, bytes)) {
            count_use(device, padded(bytes));
            return memory;
        }
        if (free_spares(device) || device->hooks.make_room(device->hooks.owner)) continue;
        kl_device_fail(device, KL_FAULT_MEMORY,
                       "not enough GPU memory: %.1f MiB more is needed, with %.1f of %.1f MiB in use",
                       double(bytes) / 0x1p20, double(device->memory_used) / 0x1p20,
                       double(device->memory_limit ? device->memory_limit : device->memory) / 0x1p20);
    }
    return nullptr;
}

void release(kl_device *device, void *memory, int64_t bytes)
{
    if (!memory) return;
    Gpu &gpu = state_of(device);
    if (gpu.pool && !device->memory_limit && bytes <= device->memory / (128 * Gpu::SPARES)) {
        int at = 0;
        while (at < Gpu::SPARES && gpu.spares[at].memory) at++;
        auto &spare = gpu.spares[at < Gpu::SPARES ? at : gpu.next_spare++ % Gpu::SPARES];
        memory = std::exchange(spare.memory, memory);
        spare.bytes = bytes;
    }
    free_block(device, memory);
    count_use(device, -padded(bytes));
}

bool free_spares(kl_device *device)
{
    bool had_any = false;
    for (auto &spare : state_of(device).spares) {
        had_any |= spare.memory != nullptr;
        free_block(device, std::exchange(spare.memory, nullptr));
    }
    return had_any;
}

void fill(kl_device *device, void *memory, int byte, int64_t bytes)
{
    Gpu &gpu = gpu_of(device);
    if (device->fault == KL_NO_FAULT) check(device, cudaMemsetAsync(memory, byte, size_t(bytes), gpu.stream));
}

void upload(kl_device *device, void *to, const void *from, int64_t bytes)
{
    upload_on(device, false, to, from, bytes);
}

void upload_overlapped(kl_device *device, void *to, const void *from, int64_t bytes)
{
    Gpu &gpu = gpu_of(device);
    check(device, cudaStreamWaitEvent(gpu.copy_stream, gpu.passes_done));
    check(device, cudaEventRecord(gpu.passes_done, gpu.stream));
    upload_on(device, true, to, from, bytes);
    check(device, cudaEventRecord(gpu.copy_done, gpu.copy_stream));
    check(device, cudaStreamWaitEvent(gpu.stream, gpu.copy_done));
}

/* Another program may take memory at any time, so the capacity is only a guide. */
int64_t capacity(kl_device *device)
{
    Gpu &gpu = gpu_of(device);
    if (device->memory_limit && device->memory_limit < device->memory / 8) return device->memory_limit;
    size_t unused = 0, all = 0;
    uint64_t pooled = uint64_t(device->memory_used);
    check(device, cudaMemGetInfo(&unused, &all));
    if (gpu.pool)
        check(device, cudaMemPoolGetAttribute(gpu.pool, cudaMemPoolAttrReservedMemCurrent, &pooled));
    int64_t most = int64_t(unused + pooled);
    return device->memory_limit ? KL_MIN(most, device->memory_limit) : most;
}

/* Stream order keeps a download from overwriting a staging buffer that an upload has yet to drain. */
void download(kl_device *device, void *to, const void *from, int64_t bytes)
{
    Gpu &gpu = gpu_of(device);
    int64_t pieces = kl_divide_up(bytes, Gpu::STAGE_BYTES);
    auto length = [&](int64_t piece) { return KL_MIN(Gpu::STAGE_BYTES, bytes - piece * Gpu::STAGE_BYTES); };
    for (int64_t piece = 0, queued = 0; piece < pieces && device->fault == KL_NO_FAULT; piece++) {
        for (; queued < KL_MIN(pieces, piece + Gpu::STAGES); queued++)
            queue_copy(device, KL_DOWNLOAD, false, staging_buffer(gpu, queued),
                       static_cast<const char *>(from) + queued * Gpu::STAGE_BYTES, length(queued), queued);
        if (piece == 0 && pieces > 1) kl_touch_in_parallel(to, bytes, device->threads);
        if (check(device, cudaEventSynchronize(stage_event(gpu, piece))))
            kl_copy_in_parallel(static_cast<char *>(to) + piece * Gpu::STAGE_BYTES,
                                staging_buffer(gpu, piece), length(piece), device->threads);
    }
    wait(device);
}

} // namespace kl
