/* Picks the CPU's instruction set, and holds what its passes share. */
#include <stdio.h>

#define KL_ISA base
#include "kernels/cpu/passes.h"

extern const kl_backend kl_cpu_backend_base, kl_cpu_backend_avx2, kl_cpu_backend_avx512;

typedef struct {
    const char *name;
    const kl_backend *backend;
} variant;

enum { MAX_VARIANTS = 3 };

static int runnable_variants(variant found[MAX_VARIANTS])
{
    int count = 0;
#ifdef KL_HAS_AVX
    bool avx2 =
        __builtin_cpu_supports("avx2") && __builtin_cpu_supports("fma") && __builtin_cpu_supports("bmi2");
    if (avx2 && __builtin_cpu_supports("avx512f") && __builtin_cpu_supports("avx512bw") &&
        __builtin_cpu_supports("avx512dq") && __builtin_cpu_supports("avx512vl"))
        found[count++] = (variant){"AVX-512", &kl_cpu_backend_avx512};
    if (avx2) found[count++] = (variant){"AVX2", &kl_cpu_backend_avx2};
#endif
#if defined(__x86_64__)
    found[count++] = (variant){"SSE2", &kl_cpu_backend_base};
#elif defined(__aarch64__)
    found[count++] = (variant){"NEON", &kl_cpu_backend_base};
#else
    found[count++] = (variant){"portable", &kl_cpu_backend_base};
#endif
    return count;
}

const char *kl_cpu_instruction_set(int index)
{
    variant variants[MAX_VARIANTS];
    return index < runnable_variants(variants) ? variants[index].name : NULL;
}

bool kl_cpu_open(kl_device *device, const char *instruction_set)
{
    variant variants[MAX_VARIANTS];
    int count = runnable_variants(variants);
    for (int i = 0; i < count; i++) {
        if (instruction_set && strcmp(instruction_set, variants[i].name) != 0) continue;
        *device = (kl_device){.backend = variants[i].backend, .name = "cpu", .threads = 1};
        snprintf(device->detail, sizeof device->detail, "%s", variants[i].name);
        return true;
    }
    return false;
}

void kl_cpu_fill(kl_device *device, void *memory, int byte, int64_t bytes)
{
    (void)device;
    memset(memory, byte, (size_t)bytes);
}

void kl_cpu_rest(kl_device *device)
{
    (void)device;
}

void *kl_cpu_unset_scratch(kl_device *device, int64_t bytes)
{
    if (device->fault != KL_NO_FAULT) return NULL;
    size_t size = (size_t)kl_round_up(bytes + 1, 64);
    void *memory = aligned_alloc(64, size);
    if (memory) return memory;
    kl_device_fail(device, KL_FAULT_MEMORY, "not enough memory for %zu bytes of working space", size);
    return NULL;
}

void *kl_cpu_scratch(kl_device *device, int64_t bytes)
{
    void *memory = kl_cpu_unset_scratch(device, bytes);
    return memory ? memset(memory, 0, (size_t)kl_round_up(bytes + 1, 64)) : NULL;
}

void kl_cpu_record(kl_device *device, const char *name, double start_ms, kl_block block, int times)
{
    int64_t bytes = block.rows * block.columns * kl_dtype_size(block.dtype) * times;
    device->hooks.record(device->hooks.owner,
                         (kl_span){KL_KERNEL, name, start_ms, kl_now_ms() - start_ms, bytes, false});
}
