/* Adds up CUPTI's records of a process's kernels and copies, and prints them as JSON when it ends. The driver
 * loads it into any program that is run with CUDA_INJECTION64_PATH set to it. */
#include <cupti.h>

#include <cstdio>
#include <cstdlib>
#include <initializer_list>

namespace {

constexpr size_t BUFFER_BYTES = 8 << 20;
double kernel_ms, upload_ms, download_ms;

void give_buffer(uint8_t **buffer, size_t *size, size_t *max_records)
{
    *buffer = static_cast<uint8_t *>(malloc(*size = BUFFER_BYTES));
    *max_records = 0;
}

void take_buffer(CUcontext, uint32_t, uint8_t *buffer, size_t, size_t filled)
{
    for (CUpti_Activity *record = nullptr;
         cuptiActivityGetNextRecord(buffer, filled, &record) == CUPTI_SUCCESS;) {
        if (record->kind == CUPTI_ACTIVITY_KIND_CONCURRENT_KERNEL) {
            const auto *kernel = reinterpret_cast<const CUpti_ActivityKernel9 *>(record);
            kernel_ms += double(kernel->end - kernel->start) / 1e6;
        } else if (record->kind == CUPTI_ACTIVITY_KIND_MEMCPY) {
            const auto *copy = reinterpret_cast<const CUpti_ActivityMemcpy5 *>(record);
            (copy->copyKind == CUPTI_ACTIVITY_MEMCPY_KIND_HTOD ? upload_ms : download_ms) +=
                double(copy->end - copy->start) / 1e6;
        }
    }
    free(buffer);
}

void report()
{
    cuptiActivityFlushAll(CUPTI_ACTIVITY_FLAG_FLUSH_FORCED);
    printf("{\"kernel_ms\": %f, \"upload_ms\": %f, \"download_ms\": %f}\n", kernel_ms, upload_ms,
           download_ms);
}

} // namespace

extern "C" int InitializeInjection()
{
    CUptiResult result = cuptiActivityRegisterCallbacks(give_buffer, take_buffer);
    for (auto kind : {CUPTI_ACTIVITY_KIND_CONCURRENT_KERNEL, CUPTI_ACTIVITY_KIND_MEMCPY})
        if (result == CUPTI_SUCCESS) result = cuptiActivityEnable(kind);
    if (result != CUPTI_SUCCESS) fprintf(stderr, "CUPTI cannot trace here: error %d\n", int(result));
    return atexit(report) == 0;
}
