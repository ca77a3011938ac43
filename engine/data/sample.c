#include "engine/data/sample.h"

#include "engine/core/lazy.h"

enum { FOR_SAMPLING = 300 };

/* Knuth's algorithm S: whether to take entry `at`, when `wanted` are still to be taken. */
static bool is_drawn(uint64_t seed, int64_t at, int64_t count, int64_t wanted)
{
    return (int64_t)kl_below(kl_random(kl_stream(seed, FOR_SAMPLING), (uint64_t)at), (uint64_t)(count - at)) <
           wanted;
}

int64_t kl_sample_part(int64_t *entries, int64_t count, int64_t before, int64_t all, int64_t wanted,
                       uint64_t seed)
{
    int64_t kept = 0;
    for (int64_t at = 0; at < before + count && wanted > 0; at++) {
        if (!is_drawn(seed, at, all, wanted)) continue;
        wanted--;
        if (at >= before) entries[kept++] = entries[at - before];
    }
    return kept;
}

kl_value *kl_sample_rows(kl_job *job, const kl_value *array, int64_t columns, int64_t wanted, uint64_t seed,
                         int64_t *rows)
{
    int64_t count = kl_elements(array) / columns,
            *own = rows ? NULL : kl_allocate(job, KL_MIN(wanted, count), sizeof *own);
    if (own) rows = own;
    wanted = KL_MIN(wanted, count);
    for (int64_t at = 0, kept = 0; rows && kept < wanted; at++)
        if (is_drawn(seed, at, count, wanted - kept)) rows[kept++] = at;
    kl_value *sample = kl_fetch_rows(job, array, columns, rows, wanted);
    kl_free(own);
    return sample;
}
