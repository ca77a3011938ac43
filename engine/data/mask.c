#include "engine/data/mask.h"

#include "engine/core/collectives.h"
#include "engine/core/small_string.h"

enum { TILES_FOR_THREADS = 16 };

KL_INLINE void count_kept(kl_dtype dtype, const kl_mask *mask, kl_part part, int64_t *kept, int64_t *missing)
{
    int32_t trues = 0, nans = 0;
    if (dtype == KL_FLOAT32 && !mask->offered) { /* a plain condition, in a loop that vectorises */
        const float *truths = mask->holds->data;
        for (; part.first < part.end; part.first++) {
            trues += fabsf(truths[part.first]) > 0;
            nans += truths[part.first] != truths[part.first];
        }
    }
    for (int64_t i = part.first; i < part.end; i++) {
        const double truth = kl_read_real(mask->holds->data, dtype, mask->offered ? mask->offered[i] : i);
        trues += fabs(truth) > 0;
        nans += truth != truth;
    }
    *kept = trues;
    *missing += nans;
}

kl_mask kl_mask_of(kl_arena *arena, const kl_value *holds, const int64_t *offered, int64_t count)
{
    kl_job *job = arena->job;
    kl_mask mask = {holds, offered, .tiles = kl_divide_up(count, KL_MASK_TILE)};
    mask.before = kl_arena_alloc(arena, mask.tiles + 1, sizeof *mask.before);
    if (!mask.before) return (kl_mask){0};
    int64_t missing = 0;
#pragma omp parallel for num_threads(job->threads) reduction(+ : missing) if (mask.tiles > TILES_FOR_THREADS)
    for (int64_t tile = 0; tile < mask.tiles; tile++) {
        const kl_part part = {tile * KL_MASK_TILE, KL_MIN((tile + 1) * KL_MASK_TILE, count)};
        KL_SPECIALISE(holds->dtype, count_kept, &mask, part, &mask.before[tile + 1], &missing)
    }
    for (int64_t tile = 1; tile <= mask.tiles; tile++) mask.before[tile] = mask.kept += mask.before[tile];
    if (missing > 0)
        kl_note(job, "if= is missing in %s %s, which %s not selected", kl_format_count(missing).text,
                missing > 1 ? "rows" : "row", missing > 1 ? "are" : "is");
    return mask;
}

/* The loop does not branch on a condition, which may fall either way at random. */
KL_INLINE void list_kept(kl_dtype dtype, const void *holds, const int64_t *offered, int64_t first,
                         int64_t *to, int64_t count)
{
    for (int64_t i = first, kept = 0; kept < count; i++) {
        const int64_t row = to[kept] = offered ? offered[i] : i;
        kept += fabs(kl_read_real(holds, dtype, row)) > 0;
    }
}

int64_t kl_list_tile(const kl_mask *mask, int64_t tile, int64_t *to)
{
    const int64_t count = mask->before[tile + 1] - mask->before[tile];
    KL_SPECIALISE(mask->holds->dtype, list_kept, mask->holds->data, mask->offered, tile * KL_MASK_TILE, to,
                  count)
    return count;
}

void kl_list_kept_rows(const kl_job *job, const kl_mask *mask, int64_t *to)
{
#pragma omp parallel for num_threads(job->threads) if (mask->tiles > TILES_FOR_THREADS)
    for (int64_t tile = 0; tile < mask->tiles; tile++) kl_list_tile(mask, tile, to + mask->before[tile]);
}
