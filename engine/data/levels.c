#include "engine/data/levels.h"

#include "engine/core/lazy.h"

KL_INLINE void tally(kl_dtype dtype, const kl_walk *at, int64_t *cells)
{
    const uint64_t symbols = (uint64_t)at->array->symbols->count;
    for (int64_t i = 0, count = at->count; i < count; i++) {
        const uint64_t code = (uint64_t)kl_read_integer(at->data, dtype, i);
        if (code < symbols) cells[code]++;
    }
}

int64_t *kl_cells_of_symbols(kl_job *job, const kl_value *texts)
{
    int64_t *cells = kl_allocate(job, texts->symbols->count, sizeof *cells);
    for (kl_walk at = kl_walk_over(job, texts, kl_all_elements(texts)); kl_walk_on(&at);) {
        KL_SPECIALISE(texts->dtype, tally, &at, cells)
    }
    return cells;
}
