#include "engine/similarity/pair_search.h"

static int64_t most_candidates(const kl_job *job, const kl_pair_range *range)
{
    return kl_band_length(job,
                          (kl_band_cost){4 * (double)range->a.columns + 100, 2 * sizeof(kl_coo_entry), 64});
}

/* The most rows in a band, if each takes so many bytes. */
static int64_t most_rows(const kl_job *job, const kl_pair_range *all, int64_t bytes)
{
    /* A 16-bit multiply-add is this many times cheaper than the unit of work that sizes a band. */
    const double discount = job->device->is_gpu ? 100 : 8,
                 work = (double)all->columns * (double)all->a.columns;
    return KL_MIN(all->rows, kl_band_length(job, (kl_band_cost){work / discount, bytes, KL_PACKED_ROWS}));
}

/* The band of up to `rows` rows that follows the first `done`. */
static kl_pair_range band_of(kl_pair_range all, int64_t done, int64_t rows)
{
    all.first_row += done;
    all.rows = KL_MIN(rows, all.rows - done);
    if (all.below_diagonal) all.columns = KL_MIN(all.columns, all.first_row + all.rows);
    return all;
}

static void advance(kl_job *job, const kl_pair_range *all, int64_t done)
{
    const double share = (double)done / (double)all->rows;
    kl_advance(job, all->below_diagonal ? share * share : share);
}

/* Runs the float64 recheck, of which the caller has set the range and the candidates. */
static void recheck(kl_arena *arena, const kl_pair_search *search, kl_recheck_pass pass)
{
    kl_job *job = arena->job;
    int32_t count = pass.count;
    const kl_mirror kept = kl_mirror_of(arena, &count, sizeof count);
    pass.terms = search->terms;
    pass.rule = search->rule;
    pass.originals = search->originals;
    pass.column_ids = search->column_ids;
    pass.entries = kl_device_alloc(arena, count, sizeof(kl_coo_entry));
    pass.kept = kept.device;
    if (job->status == KL_OK) job->device->backend->cosine_recheck(job->device, &pass);
    if (pass.terms) kl_download(job, kept);
    if (kl_check(job) == KL_OK) search->take(search->state, &pass.range, pass.entries, count);
}

/* Rechecks the bitmap's rows from `first` on, as many as there is room for. Returns how many rows that was.
 */
static int64_t recheck_rows(kl_job *job, const kl_pair_search *search, const int32_t *counts, int64_t first)
{
    kl_pair_range range = search->filter.range;
    const int64_t most = most_candidates(job, &range);
    int64_t rows = 1, count = counts[first];
    while (first + rows < range.rows && count + counts[first + rows] <= most) count += counts[first + rows++];
    if (count == 0) return rows;

    kl_arena arena = {.job = job};
    int32_t *offsets = kl_arena_alloc(&arena, rows, sizeof *offsets);
    for (int64_t i = 1; offsets && i < rows; i++) offsets[i] = offsets[i - 1] + counts[first + i - 1];
    range.first_row += first;
    range.rows = rows;
    recheck(&arena, search,
            (kl_recheck_pass){range, search->filter.bitmap + first * kl_bitmap_words(range.columns),
                              kl_uploaded(&arena, offsets, rows * (int64_t)sizeof *offsets),
                              .count = (int32_t)count});
    kl_arena_free(&arena);
    return rows;
}

static void find_by_bitmap(kl_arena *arena, kl_pair_search search)
{
    kl_job *job = arena->job;
    kl_pair_range *band = &search.filter.range, all = *band;
    const int64_t row_bytes = 4 * kl_bitmap_words(all.columns), length = most_rows(job, &all, row_bytes + 4);
    const kl_mirror counts = kl_mirror_alloc(arena, length, sizeof(int32_t));
    search.filter.counts = counts.device;
    search.filter.bitmap = kl_device_alloc(arena, length, row_bytes);
    for (int64_t done = 0; done < all.rows && job->status == KL_OK; done += length) {
        *band = band_of(all, done, length);
        kl_fill(job, counts, 0);
        kl_fill(job, (kl_mirror){NULL, search.filter.bitmap, band->rows * 4 * kl_bitmap_words(band->columns)},
                0);
        job->device->backend->cosine_filter(job->device, &search.filter);
        kl_download(job, counts);
        for (int64_t row = 0; row < band->rows && kl_check(job) == KL_OK;)
            row += recheck_rows(job, &search, counts.host, row);
        advance(job, &all, done + band->rows);
    }
}

/* Each band is sized to fill most of the list, at the last band's candidates a row. One that overfills it is
 * filtered again, shorter. The list has room for any single row's. */
static void find_by_list(kl_arena *arena, kl_pair_search search)
{
    enum { FIRST_GUESS = 128 };
    kl_job *job = arena->job;
    kl_pair_range *band = &search.filter.range, all = *band;
    const int64_t length = most_rows(job, &all, 1),
                  capacity = KL_MAX(all.columns, KL_MIN(length * all.columns, most_candidates(job, &all)));
    int64_t count = 0;
    const kl_mirror found = kl_mirror_of(arena, &count, sizeof count);
    search.filter.list = (kl_candidate_list){kl_device_alloc(arena, capacity, 8), capacity, found.device};
    int64_t fitting = capacity / KL_MIN(all.columns, FIRST_GUESS);
    for (int64_t done = 0; done < all.rows && job->status == KL_OK; advance(job, &all, done)) {
        if (fitting > KL_PACKED_ROWS && fitting < all.rows - done) fitting -= fitting % KL_PACKED_ROWS;
        *band = band_of(all, done, KL_MIN(fitting, length));
        kl_fill(job, found, 0);
        job->device->backend->cosine_filter(job->device, &search.filter);
        if (kl_download(job, found) != KL_OK) break;
        fitting = KL_MAX(1, band->rows * (capacity - capacity / 5) / (count + 1));
        if (count > capacity) continue;
        done += band->rows;
        kl_arena own = {.job = job};
        if (count > 0)
            recheck(&own, &search,
                    (kl_recheck_pass){*band, .pairs = search.filter.list.pairs, .count = (int32_t)count});
        kl_arena_free(&own);
    }
}

kl_status kl_find_pairs(kl_job *job, kl_pair_search search)
{
    if (job->status != KL_OK || search.filter.range.rows == 0) return job->status;
    kl_arena arena = {.job = job};
    (job->device->lists_candidates ? find_by_list : find_by_bitmap)(&arena, search);
    kl_arena_free(&arena);
    return job->status;
}
