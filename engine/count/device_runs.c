#include "engine/count/device_runs.h"

kl_runs kl_download_runs(kl_job *job, kl_device_runs from)
{
    kl_runs runs = kl_new_runs(job, from.length);
    if (job->status != KL_OK) return runs;
    runs.length = from.length;
    kl_copy_from_device(job, runs.keys->data, from.keys, from.length * 8);
    kl_copy_from_device(job, runs.counts->data, from.counts, from.length * 8);
    return runs;
}

kl_device_runs kl_upload_runs(kl_arena *arena, const kl_runs *runs)
{
    if (arena->job->status != KL_OK) return (kl_device_runs){0};
    return (kl_device_runs){kl_uploaded(arena, runs->keys->data, runs->length * 8),
                            kl_uploaded(arena, runs->counts->data, runs->length * 8), .length = runs->length};
}

kl_device_runs kl_find_device_runs(kl_arena *arena, kl_block block, kl_distinct_pass pass)
{
    kl_job *job = arena->job;
    pass.keys = kl_device_alloc(arena, block.rows, 8);
    pass.counts = kl_device_alloc(arena, block.rows, 8);
    const kl_mirror found = kl_mirror_alloc(arena, 2, sizeof *pass.found);
    pass.found = found.device;
    if (job->status == KL_OK) job->device->backend->distinct(job->device, block, &pass);
    if (kl_download(job, found) != KL_OK) return (kl_device_runs){0};
    const int64_t *numbers = found.host;
    return (kl_device_runs){pass.keys, pass.counts, numbers[0], numbers[1]};
}

/* The CPU writes its runs in place. */
kl_runs kl_runs_of_block(kl_job *job, kl_block block, kl_distinct_pass pass)
{
    if (job->device->is_gpu) {
        kl_arena arena = {.job = job};
        const kl_runs runs = kl_download_runs(job, kl_find_device_runs(&arena, block, pass));
        kl_arena_free(&arena);
        return runs;
    }
    kl_runs runs = kl_new_runs(job, block.rows);
    if (job->status != KL_OK) return runs;
    pass.keys = runs.keys->data;
    pass.counts = runs.counts->data;
    pass.found = &runs.length;
    job->device->backend->distinct(job->device, block, &pass);
    kl_check(job);
    return runs;
}

kl_runs kl_spectrum_of(kl_job *job, kl_device_runs runs, int64_t most, int64_t slice)
{
    kl_runs spectrum = {0};
    for (int64_t first = 0; first < runs.length && job->status == KL_OK; first += slice) {
        const kl_block counts = {runs.counts + first, KL_UINT64, KL_MIN(slice, runs.length - first), 1, 0};
        kl_merge_runs(job, &spectrum,
                      kl_runs_of_block(job, counts, (kl_distinct_pass){.high = (uint64_t)most}));
    }
    return spectrum;
}

/* The spectrum tells the least count among the top, and how many with that count belong. */
kl_device_runs kl_commonest_runs(kl_arena *arena, kl_device_runs runs, const kl_runs *spectrum, int64_t top)
{
    kl_job *job = arena->job;
    kl_commonest_pass pass = {runs.keys,
                              runs.counts,
                              runs.length,
                              .ties = top,
                              .kept = top,
                              .kept_keys = kl_device_alloc(arena, top, 8),
                              .kept_counts = kl_device_alloc(arena, top, 8)};
    if (job->status != KL_OK) return (kl_device_runs){0};
    int64_t level = spectrum->length - 1;
    while (pass.ties > kl_integer_at(spectrum->counts, level))
        pass.ties -= kl_integer_at(spectrum->counts, level--);
    pass.least = (uint64_t)kl_integer_at(spectrum->keys, level);
    job->device->backend->commonest(job->device, &pass);
    return (kl_device_runs){pass.kept_keys, pass.kept_counts, .length = top};
}
