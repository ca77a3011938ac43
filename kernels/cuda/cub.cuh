/* How CUB's device-wide algorithms are called. */
#pragma once

#include "kernels/cuda/runtime.cuh"

namespace kl {

/* CUB is called once for the size of its working memory, and again with it. */
template <typename Call>
void run_cub(kl_device *device, const char *name, int64_t bytes, Call call)
{
    size_t size = 0;
    if (!check(device, call(nullptr, size))) return;
    Scratch scratch(device);
    char *working = scratch.take<char>(int64_t(size));
    if (!working) return;
    Span span(device, KL_KERNEL, name, bytes);
    check(device, call(working, size));
}

} // namespace kl
