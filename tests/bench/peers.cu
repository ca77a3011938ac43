/* The GPU's ceilings and CUB's histogram, timed as kloupe times its own kernels: between two events on an
 * idle stream. Each takes device pointers, and gives milliseconds, or -1 if CUDA failed. */
#include <cub/device/device_histogram.cuh>

#include <cstdint>

namespace {

template <typename Work>
float timed(Work work)
{
    cudaEvent_t start, stop;
    float ms = 0;
    cudaEventCreate(&start);
    cudaEventCreate(&stop);
    cudaDeviceSynchronize();
    cudaEventRecord(start);
    work();
    cudaEventRecord(stop);
    cudaEventSynchronize(stop);
    cudaEventElapsedTime(&ms, start, stop);
    cudaEventDestroy(start);
    cudaEventDestroy(stop);
    return cudaGetLastError() == cudaSuccess ? ms : -1;
}

/* The store almost never happens, and only keeps the loads from being optimised away. */
__global__ void read_kernel(const uint4 *__restrict__ data, int64_t count, unsigned *sink)
{
    unsigned mixed = 0;
#pragma unroll 4
    for (int64_t i = int64_t{blockIdx.x} * blockDim.x + threadIdx.x; i < count;
         i += int64_t{gridDim.x} * blockDim.x) {
        uint4 words = data[i];
        mixed ^= words.x ^ words.y ^ words.z ^ words.w;
    }
    if (mixed == 0x9e3779b9) *sink = mixed;
}

} // namespace

extern "C" float read_ms(const void *data, int64_t bytes, unsigned *sink, int blocks_each, int threads)
{
    int multiprocessors = 0;
    cudaDeviceGetAttribute(&multiprocessors, cudaDevAttrMultiProcessorCount, 0);
    return timed([&] {
        read_kernel<<<unsigned(multiprocessors * blocks_each), unsigned(threads)>>>(
            static_cast<const uint4 *>(data), bytes / 16, sink);
    });
}

extern "C" float copy_ms(void *to, const void *from, int64_t bytes)
{
    return timed([&] { cudaMemcpyAsync(to, from, size_t(bytes), cudaMemcpyDeviceToDevice); });
}

extern "C" float cub_histogram_ms(const int *data, int count, unsigned *table, int bins)
{
    size_t size = 0;
    void *working = nullptr;
    auto histogram = [&] {
        cub::DeviceHistogram::HistogramEven(working, size, data, table, bins + 1, 0, bins, count);
    };
    histogram();
    if (cudaMalloc(&working, size) != cudaSuccess) return -1;
    float ms = timed(histogram);
    cudaFree(working);
    return ms;
}
