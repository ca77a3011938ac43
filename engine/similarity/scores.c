#include "engine/similarity/scores.h"

#include <stdio.h>

#include "engine/core/words.h"

kl_scores kl_scores_open(kl_job *job, int64_t rows, int64_t columns, int64_t top, int64_t own)
{
    int64_t others = columns - (own >= 0);
    if (rows == 0 || columns == 0) kl_fail(job, KL_INVALID, "there are no rows to compare");
    if (KL_MAX(rows, columns) > INT32_MAX) kl_fail(job, KL_INVALID, "similarity takes 2^31 rows at most");
    if (top && others == 0) kl_fail(job, KL_INVALID, "there is only one row, so it has no neighbour");
    if (top > others && others > 0)
        kl_note(job, "top=%ld is more than the %ld rows to choose from, so all are ranked", top, others);
    top = KL_MIN(top, others);

    kl_scores scores = {.arena.job = job, .rows = rows, .columns = columns};
    scores.ranking = (kl_rank_pass){.top = top, .skips_own = own >= 0, .own = own};
    if (job->status != KL_OK) return scores;
    int64_t kept = top ? top : columns;
    char what[300];
    snprintf(what, sizeof what, "a %s score matrix", kl_shape_words(2, (int64_t[]){rows, kept}).text);
    if (!kl_fits_in_memory(job, (double)rows * (double)kept * (top ? 12 + sizeof(kl_match) : 8), what))
        kl_advise(job, top ? ". Lower top=" : ". To keep only each row's best matches, add top=10");
    scores.score = kl_matrix(job, KL_FLOAT64, rows, kept);
    if (top) scores.index = kl_matrix(job, KL_INT32, rows, top);
    return scores;
}

void kl_scores_place(kl_scores *scores)
{
    if (!scores->ranking.top) return;
    scores->best = kl_take_mirror(&scores->arena, scores->rows * scores->ranking.top, sizeof(kl_match));
    scores->ranking.best = scores->best.device;
    kl_fill(scores->arena.job, scores->best, 0xff);
}

void kl_score_bands(kl_scores *scores, kl_band_cost cost,
                    void (*pass)(void *state, int64_t first_row, int64_t rows, double *band), void *state)
{
    kl_job *job = scores->arena.job;
    if (job->status != KL_OK) return;
    cost.bytes += 8 * scores->columns;
    int64_t length = KL_MIN(kl_band_length(job, cost), scores->rows);
    kl_rank_pass ranking = scores->ranking;
    bool in_place = !ranking.top && !job->device->is_gpu;
    double *own = in_place ? NULL : kl_take_on_device(&scores->arena, length, 8 * scores->columns);
    for (int64_t first = 0;
         first < scores->rows && kl_advance(job, (double)first / (double)scores->rows) == KL_OK;
         first += length) {
        double *home = ranking.top ? NULL : (double *)scores->score->data + first * scores->columns;
        ranking.first_row = first;
        ranking.rows = KL_MIN(length, scores->rows - first);
        ranking.scores = own;
        ranking.count = scores->columns;
        pass(state, first, ranking.rows, in_place ? home : own);
        if (home) kl_pull(job, (kl_mirror){home, own, ranking.rows * scores->columns * 8});
        else job->device->backend->rank(job->device, &ranking);
        job->device->backend->wait(job->device);
    }
}

kl_status kl_scores_finish(kl_scores *scores)
{
    kl_job *job = scores->arena.job;
    if (!scores->ranking.top || kl_pull(job, scores->best) != KL_OK) return kl_check(job);
    const kl_match *best = scores->best.host;
    for (int64_t i = 0; i < scores->rows * scores->ranking.top; i++) {
        ((double *)scores->score->data)[i] = best[i].score;
        ((int32_t *)scores->index->data)[i] = (int32_t)best[i].index;
    }
    return KL_OK;
}

void kl_scores_free(kl_scores *scores)
{
    kl_release(scores->score);
    kl_release(scores->index);
    kl_arena_free(&scores->arena);
}
