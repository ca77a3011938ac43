/* D^2 sampling of a k-means++ seed, or the farthest row, as an argmax over the threads (see kl_sample_pass).
 */
#include "kernels/cpu/passes.h"
#include "kernels/cpu/simd.h"

/* One distance is a dependent chain of FMAs, so several rows run at once. */
enum { CHAINS = 4 };

static kl_candidate offer_rows(kl_block block, int64_t first, const kl_sample_pass *pass, kl_candidate best)
{
    int32_t labels[CHAINS];
    int64_t rows[CHAINS];
    double own[CHAINS] = {0}, to_newest[CHAINS] = {0};
    const double *newest = pass->centroids + KL_MAX(pass->newest, 0) * block.columns;
    for (int r = 0; r < CHAINS; r++) {
        rows[r] = KL_MIN(first + r, block.rows - 1);
        labels[r] = kl_label(pass->labels, 0, rows[r]);
    }
    for (int64_t j = 0, end = kl_knows_distances(pass) ? 0 : block.columns; j < end; j++) {
        UNROLLED for (int r = 0; r < CHAINS; r++)
        {
            double x = kl_cpu_element(block, rows[r] * block.columns + j);
            own[r] = kl_distance_step(own[r], x, pass->scale,
                                      pass->centroids[KL_MAX(labels[r], 0) * block.columns + j]);
            to_newest[r] = kl_distance_step(to_newest[r], x, pass->scale, newest[j]);
        }
    }
    for (int r = 0; r < CHAINS && first + r < block.rows; r++)
        best = kl_offer_row(pass, best, rows[r], block.first_row,
                            labels[r] == KL_NO_LABEL ? (double)INFINITY : own[r], to_newest[r]);
    return best;
}

void VARIANT(sample_row)(kl_device *device, kl_block block, const kl_sample_pass *pass)
{
    if (device->fault != KL_NO_FAULT) return;
    double start = kl_now_ms();
#pragma omp parallel num_threads(kl_cpu_threads(device, block.rows *(block.columns + 8)))
    {
        kl_candidate best = {0};
#pragma omp for schedule(static) nowait
        for (int64_t first = 0; first < block.rows; first += CHAINS)
            best = offer_rows(block, first, pass, best);
#pragma omp critical(kl_draw)
        pass->candidates[0] = kl_better_candidate(pass->candidates[0], best);
    }
    kl_cpu_record(device, "draw", start, block, 1);
}
