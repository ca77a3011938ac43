/* Host services that both back ends use. */
#include <stdarg.h>
#include <stdio.h>
#include <time.h>

#include "kernels/backend.h"

double kl_now_ms(void)
{
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return (double)now.tv_sec * 1e3 + (double)now.tv_nsec / 1e6;
}

void kl_device_fail(kl_device *device, kl_fault fault, const char *format, ...)
{
    if (device->fault != KL_NO_FAULT) return;
    device->fault = fault;
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(device->fault_text, sizeof device->fault_text, format, arguments);
    va_end(arguments);
}

void kl_copy_in_parallel(void *to, const void *from, int64_t bytes, int threads)
{
    enum { PIECE = 128 << 10 };
#pragma omp parallel for num_threads(threads) schedule(static) if (bytes > 4 * PIECE)
    for (int64_t at = 0; at < bytes; at += PIECE)
        memcpy((char *)to + at, (const char *)from + at, (size_t)KL_MIN(PIECE, bytes - at));
}

void kl_touch_in_parallel(void *memory, int64_t bytes, int threads)
{
    enum { PAGE = 4 << 10, HUGE_PAGE = 2 << 20 };
#pragma omp parallel for num_threads(threads) schedule(static)
    for (int64_t first = 0; first < bytes; first += HUGE_PAGE)
        for (int64_t at = first; at < KL_MIN(first + HUGE_PAGE, bytes); at += PAGE)
            ((volatile char *)memory)[at] = 0;
}
