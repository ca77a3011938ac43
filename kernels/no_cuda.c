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

int kl_gpu_holding(const void *memory)
{
    (void)memory;
    return -1;
}

const char *kl_gpu_read(int ordinal, void *to, const void *from, int64_t bytes)
{
    (void)ordinal, (void)to, (void)from, (void)bytes;
    return "this kloupe was built without CUDA";
}

void kl_gpu_synchronise(int ordinal)
{
    (void)ordinal;
}

void *kl_gpu_current_context(void)
{
    return NULL;
}

void kl_gpu_restore_context(void *context)
{
    (void)context;
}
