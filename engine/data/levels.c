#include "engine/data/levels.h"

#include "engine/core/extent.h"
#include "engine/core/lazy.h"
#include "engine/core/text_column.h"
#include "engine/count/count.h"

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

kl_value *kl_as_texts(kl_job *job, kl_value *array)
{
    if (job->status != KL_OK) return NULL;
    if (array->symbols) return kl_retain(array);
    const kl_flagged bad = kl_first_flagged(job, array, KL_HAS_FRACTION | KL_HAS_INFINITY);
    if (bad.index >= 0)
        kl_fail(job, KL_INVALID, "it holds %g, which is neither text nor a whole number", bad.value);
    kl_value *distinct = NULL, *codes = NULL;
    if (kl_encode(job, array, &distinct, &codes) == KL_OK) codes->symbols = kl_names_of_vector(job, distinct);
    kl_release(distinct);
    return kl_delivered(job, codes);
}
