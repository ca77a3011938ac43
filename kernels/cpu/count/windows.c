/* Windows' keys, and the commonest of them. A thread rolls a batch of keys into its own buffer, and then
 * claims a place for them in the list. */
#include "kernels/cpu/passes.h"

enum { BATCH = 4096 };

KL_INLINE void list_batch(kl_dtype dtype, kl_block block, const kl_window_keys_pass *pass, int64_t first)
{
    uint64_t keys[BATCH], place;
    const uint64_t count =
        (uint64_t)kl_roll_window_keys(dtype, block, pass, first, KL_MIN(first + BATCH, block.rows), keys);
#pragma omp atomic capture
    {
        place = *pass->found;
        *pass->found += count;
    }
    memcpy(pass->keys + place, keys, count * sizeof *keys);
}

void VARIANT(window_keys)(kl_device *device, kl_block block, const kl_window_keys_pass *pass)
{
    const double start = kl_now_ms();
#pragma omp parallel for num_threads(kl_cpu_threads(device, block.rows)) schedule(static)
    for (int64_t first = 0; first < block.rows; first += BATCH) {
        KL_SPECIALISE(block.dtype, list_batch, block, pass, first)
    }
    kl_cpu_record(device, "windows", start, block, 1);
}

void VARIANT(commonest)(kl_device *device, const kl_commonest_pass *pass)
{
    const double start = kl_now_ms();
    int64_t ties = pass->ties, kept = 0;
    for (int64_t run = 0; run < pass->length && kept < pass->kept; run++) {
        if (pass->counts[run] < pass->least + (ties == 0)) continue;
        ties -= pass->counts[run] == pass->least;
        pass->kept_keys[kept] = pass->keys[run];
        pass->kept_counts[kept++] = pass->counts[run];
    }
    kl_cpu_record(device, "commonest", start, (kl_block){pass->counts, KL_UINT64, pass->length, 1, 0}, 1);
}
