#include "engine/similarity/scores.h"

#include <stdio.h>

#include "engine/core/small_string.h"

enum { MATCH_WORDS = sizeof(kl_match) / sizeof(int64_t) };

int64_t kl_check_comparison(kl_job *job, int64_t rows, int64_t columns, int64_t top, bool skips_self)
{
    int64_t others = columns - skips_self;
    if (rows == 0 || columns == 0) kl_fail(job, KL_INVALID, "there are no rows to compare");
    if (KL_MAX(rows, columns) > INT32_MAX) kl_fail(job, KL_INVALID, "2^31 rows at most can be compared");
    if (top && others == 0) kl_fail(job, KL_INVALID, "there is only one row, so it has no neighbour");
    if (top > others && others > 0)
        kl_note(job, "top=%ld is more than the %ld rows to choose from, so all are ranked", top, others);
    return KL_MIN(top, others);
}

kl_score_matrix kl_score_matrix_open(kl_job *job, int64_t rows, int64_t columns, int64_t top, int64_t own)
{
    top = kl_check_comparison(job, rows, columns, top, own >= 0);
    kl_score_matrix scores = {.arena.job = job, .rows = rows, .columns = columns};
    scores.top_k = (kl_top_k_pass){.top = top, .skips_self = own >= 0, .own = own};
    if (job->status != KL_OK) return scores;
    int64_t kept = top ? top : columns;
    char what[300];
    snprintf(what, sizeof what, "a %s score matrix", kl_format_shape(2, (int64_t[]){rows, kept}).text);
    if (!kl_fits_in_memory(job, (double)rows * (double)kept * (top ? 12 + sizeof(kl_match) : 8), what))
        kl_advise(job, top ? ". Lower top=" : ". To keep only each row's best matches, add top=10");
    scores.score = kl_matrix(job, KL_FLOAT64, rows, kept);
    if (top) scores.index = kl_matrix(job, KL_INT32, rows, top);
    if (top) scores.best = kl_new_matches(job, rows, top);
    return scores;
}

static int64_t bytes_of(kl_operand_cost cost, int64_t first, int64_t end)
{
    return (end - first) * cost.row_bytes +
           (cost.starts ? (cost.starts[end] - cost.starts[first]) * cost.entry_bytes : 0);
}

kl_part kl_part_that_fits(const kl_job *job, kl_operand_cost cost, int64_t first, int64_t end)
{
    int64_t room = job->device->is_gpu ? KL_MAX(kl_gpu_room(job) / 2, kl_block_scratch(job)) : INT64_MAX,
            forced = job->context->settings.block_rows;
    if (forced) end = KL_MIN(end, first + 4 * forced);
    while (end > first + 1 && bytes_of(cost, first, end) > room) end -= kl_divide_up(end - first, 8);
    return (kl_part){first, end};
}

static kl_match *best_of(const kl_value *best, int64_t row)
{
    return (kl_match *)best->data + row * kl_columns(best) / MATCH_WORDS;
}

void kl_score_tiles(kl_score_matrix *scores, kl_operand_cost of_rows, kl_operand_cost of_columns,
                    void (*score)(void *state, kl_tile *tile), void *state)
{
    kl_job *job = scores->arena.job;
    if (job->status != KL_OK) return;
    const kl_part own = kl_own_part(job, scores->columns);
    const int64_t best_bytes = scores->top_k.top * (int64_t)sizeof(kl_match);
    double pairs_left = (double)scores->rows * (double)(own.end - own.first);
    of_rows.row_bytes += best_bytes;
    for (kl_part rows = {0}; rows.end < scores->rows && job->status == KL_OK;) {
        rows = kl_part_that_fits(job, of_rows, rows.end, scores->rows);
        int64_t height = rows.end - rows.first;
        kl_arena arena = {.job = job};
        kl_mirror best = best_bytes
                             ? kl_mirror_of(&arena, best_of(scores->best, rows.first), height * best_bytes)
                             : (kl_mirror){0};
        if (scores->has_bounds) kl_upload(job, best);
        else if (best_bytes) kl_fill(job, best, 0xff);
        for (kl_part columns = {own.first, own.first}; columns.end < own.end && job->status == KL_OK;) {
            columns = kl_part_that_fits(job, of_columns, columns.end, own.end);
            double pairs = (double)height * (double)(columns.end - columns.first);
            kl_tile tile = {{.job = job}, scores, rows, columns, scores->top_k};
            tile.top_k.best = best.device;
            tile.top_k.row_offset = rows.first;
            tile.top_k.column_offset = columns.first;
            kl_stage outer = kl_begin_stage(job, pairs / pairs_left);
            score(state, &tile);
            kl_end_stage(job, outer);
            pairs_left -= pairs;
            kl_arena_free(&tile.arena);
        }
        if (best_bytes) kl_download(job, best);
        kl_arena_free(&arena);
    }
}

/* Downloads a band: directly into the score matrix if it spans every column, and otherwise through `staged`.
 */
static void download_band(const kl_tile *tile, int64_t first, int64_t rows, double *band, double *staged)
{
    const kl_score_matrix *scores = tile->scores;
    int64_t width = tile->columns.end - tile->columns.first;
    double *destination = scores->above
                              ? NULL
                              : (double *)scores->score->data + (tile->rows.first + first) * scores->columns +
                                    tile->columns.first;
    if (kl_download(tile->arena.job, (kl_mirror){staged ? staged : destination, band, rows * width * 8}) !=
        KL_OK)
        return;
    for (int64_t i = 0; staged && i < rows; i++) {
        if (destination) memcpy(destination + i * scores->columns, staged + i * width, (size_t)width * 8);
        else
            kl_keep_scores(scores->above, staged + i * width, width, tile->rows.first + first + i,
                           tile->columns.first);
    }
}

void kl_score_bands(kl_tile *tile, kl_band_cost cost,
                    void (*pass)(void *state, int64_t first_row, int64_t rows, double *band), void *state)
{
    kl_job *job = tile->arena.job;
    if (job->status != KL_OK) return;
    kl_top_k_pass top_k = tile->top_k;
    int64_t height = tile->rows.end - tile->rows.first, width = tile->columns.end - tile->columns.first;
    cost.bytes += 8 * width;
    int64_t length = KL_MIN(kl_band_length(job, cost), height);
    double *staged = !top_k.top && (width < tile->scores->columns || tile->scores->above)
                         ? kl_arena_alloc(&tile->arena, length, 8 * width)
                         : NULL,
           *own =
               top_k.top || job->device->is_gpu ? kl_device_alloc(&tile->arena, length, 8 * width) : staged;
    for (int64_t first = 0; first < height && kl_advance(job, (double)first / (double)height) == KL_OK;
         first += length) {
        double *band = own ? own : (double *)tile->scores->score->data + (tile->rows.first + first) * width;
        top_k.first_row = first;
        top_k.rows = KL_MIN(length, height - first);
        top_k.scores = band;
        top_k.count = width;
        pass(state, first, top_k.rows, band);
        if (top_k.top) job->device->backend->top_k(job->device, &top_k);
        else download_band(tile, first, top_k.rows, band, staged);
        job->device->backend->wait(job->device);
    }
}

/* Merges two sorted top-k lists into `ours`. */
static void merge_matches(kl_match *ours, const kl_match *theirs, int64_t top, kl_match *spare)
{
    memcpy(spare, ours, (size_t)top * sizeof *spare);
    for (int64_t i = 0; i < top; i++)
        ours[i] = theirs->index >= 0 && kl_beats(*theirs, *spare) ? *theirs++ : *spare++;
}

/* Merges all ranks' top-k lists, by ring shifts. */
static void merge_ranks(kl_score_matrix *scores)
{
    kl_job *job = scores->arena.job;
    if (kl_ranks(job) == 1 || job->status != KL_OK) return;
    kl_match *spare = kl_arena_alloc(&scores->arena, scores->top_k.top, sizeof *spare);
    kl_value *passed = kl_retain(scores->best);
    for (int step = 1; step < kl_ranks(job) && (passed = kl_ring_shift(job, passed)); step++)
        for (int64_t row = 0; row < scores->rows; row++)
            merge_matches(best_of(scores->best, row), best_of(passed, row), scores->top_k.top, spare);
    kl_release(passed);
}

kl_status kl_score_matrix_finish(kl_score_matrix *scores)
{
    kl_job *job = scores->arena.job;
    if (kl_check(job) != KL_OK) return job->status;
    if (!scores->top_k.top) return kl_allreduce_or(job, scores->score->data, kl_bytes(scores->score));
    merge_ranks(scores);
    const kl_match *best = scores->best->data;
    const int64_t count = scores->rows * scores->top_k.top;
#pragma omp parallel for num_threads(job->threads) if (count > 1 << 16)
    for (int64_t i = 0; i < count; i++) {
        ((double *)scores->score->data)[i] = best[i].score;
        ((int32_t *)scores->index->data)[i] = (int32_t)best[i].index;
    }
    return job->status;
}

void kl_score_matrix_free(kl_score_matrix *scores)
{
    kl_release(scores->score);
    kl_release(scores->index);
    kl_release(scores->best);
    kl_arena_free(&scores->arena);
}

kl_value *kl_carrier_of_names(kl_job *job, kl_texts *names)
{
    kl_value *named = names ? kl_matrix(job, KL_UINT8, names->count, 0) : NULL;
    if (named) named->row_names = kl_texts_retain(names);
    return named;
}
