/* Times work on the device with events, and reads them when the host next waits. */
#include "kernels/cuda/runtime.cuh"

namespace kl {

Span::Span(kl_device *device, kl_phase phase, const char *name, int64_t bytes, bool is_overlapped)
    : device(device)
{
    Gpu &gpu = gpu_of(device);
    if (gpu.pending_count == Gpu::MAX_PENDING) {
        check(device, cudaStreamSynchronize(gpu.copy_stream));
        wait(device);
    }
    kl_range_push(name);
    auto &pending = gpu.pending[gpu.pending_count];
    pending.span = {phase, name, kl_now_ms(), 0, bytes, is_overlapped};
    stream = is_overlapped ? gpu.copy_stream : gpu.stream;
    check(device, cudaEventRecord(pending.start, stream));
}

Span::~Span()
{
    Gpu &gpu = state_of(device);
    check(device, cudaEventRecord(gpu.pending[gpu.pending_count++].stop, stream));
    kl_range_pop();
}

/* The stream was idle when the first pending span began, which ties the events to the host's clock. */
void wait(kl_device *device)
{
    Gpu &gpu = gpu_of(device);
    check(device, cudaStreamSynchronize(gpu.stream));
    for (int i = 0; i < gpu.pending_count && device->fault == KL_NO_FAULT; i++) {
        float offset = 0, ms = 0;
        if (i > 0) check(device, cudaEventElapsedTime(&offset, gpu.pending[0].start, gpu.pending[i].start));
        check(device, cudaEventElapsedTime(&ms, gpu.pending[i].start, gpu.pending[i].stop));
        kl_span span = gpu.pending[i].span;
        span.start_ms = gpu.pending[0].span.start_ms + double(offset);
        span.ms = double(ms);
        device->hooks.record(device->hooks.owner, span);
    }
    gpu.pending_count = 0;
}

} // namespace kl
