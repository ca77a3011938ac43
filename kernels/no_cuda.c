/* Stands in for kernels/cuda in a build without the toolkit. */
#include "kernels/backend.h"

bool kl_gpu_possible(void)
{
    return false;
}

bool kl_gpu_describe(kl_device *device, int ordinal)
{
    (void)ordinal;
    kl_device_fail(device, KL_FAULT_DEVICE, "this kloupe was built without CUDA");
    return false;
}

bool kl_gpu_open(kl_device *device, int ordinal)
{
    return kl_gpu_describe(device, ordinal);
}

void kl_range_push(const char *name)
{
    (void)name;
}

void kl_range_pop(void) {}

int kl_gpu_count(void)
{
    return 0;
}
