/* Cosines of numeric rows. */
#include "engine/core/operand.h"
#include "engine/similarity/links.h"
#include "engine/similarity/scores.h"

typedef struct {
    kl_scores *scores;
    kl_window window;
} comparison;

static void score_band(void *state, int64_t first_row, int64_t rows, double *band)
{
    comparison *at = state;
    kl_device *device = at->scores->arena.job->device;
    at->window.first_row = first_row;
    at->window.rows = rows;
    device->backend->cosines(device, &at->window, band);
}

static void rank_links(void *state, const kl_window *rows, const kl_link *links, int32_t count)
{
    const kl_scores *scores = state;
    kl_device *device = scores->arena.job->device;
    kl_rank_pass pass = scores->ranking;
    pass.first_row = rows->first_row;
    pass.rows = rows->rows;
    pass.links = links;
    pass.count = count;
    device->backend->rank(device, &pass);
}

/* A row's bar is its last place so far. Each slice of columns is three times all before it, so about 3N of
 * its pairs pass, and only those leave the chip. */
static void rank_by_slices(kl_scores *scores, kl_window window)
{
    kl_job *job = scores->arena.job;
    int64_t top = scores->ranking.top;
    for (int64_t end = kl_round_up(2 * top, KL_PACKED_ROWS);
         job->status == KL_OK && window.first_column < scores->columns; window.first_column = end, end *= 4) {
        window.columns = KL_MIN(end, scores->columns) - window.first_column;
        kl_stage(job, (double)(window.first_column + window.columns) / (double)scores->columns);
        kl_screen_pass screen = {window, &scores->ranking.best[top - 1].score, .bar_stride = 2 * top};
        kl_find_links(job, (kl_link_search){screen, .take = rank_links, .state = scores});
    }
}

void kl_score_rows(kl_scores *scores, kl_value *a, int32_t *picks, kl_value *b)
{
    kl_job *job = scores->arena.job;
    double work = (double)scores->columns * (double)kl_columns(b);
    if (kl_choose_device(job, work * (double)scores->rows) != KL_OK) return;
    kl_scores_place(scores);
    kl_dtype dtype = kl_promote(kl_promote(a->dtype, KL_FLOAT32), b->dtype);
    bool ranks = scores->ranking.top > 0;
    kl_window window = {.rows = scores->rows, .columns = scores->columns};
    window.a = window.b = kl_measure_rows(&scores->arena, b, dtype, NULL, scores->columns, ranks).on_device;
    if (a != b || picks)
        window.a = kl_measure_rows(&scores->arena, a, dtype, picks, scores->rows, ranks).on_device;
    if (ranks) rank_by_slices(scores, window);
    else kl_score_bands(scores, (kl_band_cost){work, 0, 64}, score_band, &(comparison){scores, window});
}
