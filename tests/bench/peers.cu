/* The GPU's ceilings and CUB's histogram, timed as kloupe times its own kernels: between two events on an
 * idle stream. Each exported function takes device pointers, and returns milliseconds, or -1 on failure. */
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

/* Reads `data` once. The store to `sink` almost never happens, and keeps the loads from being removed. */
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

/* Takes `times` approximate square roots or minima in each thread, as four chains. */
template <bool ROOTS>
__global__ void operate_kernel(float *sink, int times)
{
    float values[4] = {sink[0], sink[1], sink[2], sink[3]};
#pragma unroll 16
    for (int done = 0; done < times; done += 4)
        for (int i = 0; i < 4; i++)
            if (ROOTS) asm volatile("sqrt.approx.ftz.f32 %0, %0;" : "+f"(values[i]));
            else asm volatile("min.f32 %0, %0, %1;" : "+f"(values[i]) : "f"(values[(i + 2) % 4]));
    if (values[0] + values[1] + values[2] + values[3] < 0) *sink = 0;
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

/* Returns the time for 2^30 square roots, or for 2^30 minima. */
extern "C" float operations_ms(float *sink, int64_t are_roots)
{
    constexpr int BLOCKS = 1 << 14, THREADS = 256, TIMES = int((int64_t{1} << 30) / BLOCKS / THREADS),
                  OVER = 32;
    auto kernel = are_roots ? operate_kernel<true> : operate_kernel<false>;
    return timed([&] { kernel<<<BLOCKS, THREADS>>>(sink, OVER * TIMES); }) / OVER;
}
