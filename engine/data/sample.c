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

static void draw_rows(int64_t *rows, int64_t wanted, int64_t count, uint64_t seed)
{
    for (int64_t at = 0, kept = 0; rows && kept < wanted; at++)
        if (is_drawn(seed, at, count, wanted - kept)) rows[kept++] = at;
}

kl_value *kl_sample_rows(kl_job *job, const kl_value *array, int64_t columns, int64_t wanted, uint64_t seed,
                         int64_t *rows)
{
    int64_t count = kl_elements(array) / columns,
            *own = rows ? NULL : kl_allocate(job, KL_MIN(wanted, count), sizeof *own);
    if (own) rows = own;
    wanted = KL_MIN(wanted, count);
    draw_rows(rows, wanted, count, seed);
    kl_value *sample = kl_fetch_rows(job, array, columns, rows, wanted);
    kl_free(own);
    return sample;
}

typedef struct {
    kl_lazy lazy; /* its unit is a row */
    kl_value *array;
    int64_t rows[];
} lazy_sample;

static kl_status read_sample(kl_job *job, kl_lazy *lazy, int64_t first, int64_t count, void *to)
{
    const lazy_sample *own = (const lazy_sample *)lazy;
    const int64_t columns = lazy->unit;
    return kl_read_listed_rows(job, own->array, kl_all_elements(own->array), columns,
                               own->rows + first / columns, count / columns, to);
}

static void close_sample(kl_lazy *lazy)
{
    kl_release(((lazy_sample *)lazy)->array);
}

kl_value *kl_lazy_sample(kl_job *job, kl_value *array, int64_t columns, int64_t wanted, uint64_t seed)
{
    const int64_t count = kl_elements(array) / columns;
    if (wanted >= count) return kl_retain(array);
    lazy_sample *own = kl_allocate(job, 1, (int64_t)sizeof *own + wanted * (int64_t)sizeof *own->rows);
    if (!own) return NULL;
    own->lazy = (kl_lazy){read_sample, close_sample, .unit = columns, .granule = columns};
    own->array = kl_retain(array);
    draw_rows(own->rows, wanted, count, seed);
    return kl_lazy_array(job, &own->lazy, array->dtype, 2, (int64_t[]){wanted, columns});
}
