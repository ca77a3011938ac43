/* Within-cluster sums of squared and plain distances to the means (see kl_wcss_pass), in tiles of 256 rows,
 * with private sums for each thread. */
#include "kernels/cpu/passes.h"
#include "kernels/cpu/simd.h"

/* One distance is a dependent chain of FMAs, so several rows run at once. */
enum { CHAINS = 8, TILE = 32 * CHAINS };

static void add_limbs(int64_t *sums, kl_limbs limbs, double value)
{
    double rest = value * limbs.unit;
    for (int64_t limb = 0; rest != 0 && limb < limbs.count; limb++)
        sums[2 * limb] += kl_next_limb(&rest, limbs.radix);
}

KL_INLINE void sum_rows(bool low_parts, kl_block block, int64_t first, const kl_wcss_pass *pass, kl_set set,
                        int64_t *sums)
{
    int32_t labels[CHAINS];
    int64_t rows[CHAINS];
    const kl_double_double *means[CHAINS];
    double distances[CHAINS] = {0};
    for (int r = 0; r < CHAINS; r++) {
        rows[r] = KL_MIN(first + r, block.rows - 1);
        labels[r] = first + r < block.rows ? kl_label(pass->labels, set.slot, rows[r]) : KL_NO_LABEL;
        means[r] = pass->means + (set.first + KL_MAX(labels[r], 0)) * block.columns;
    }
    for (int64_t j = 0; j < block.columns; j++) {
        UNROLLED for (int r = 0; r < CHAINS; r++) distances[r] = kl_mean_distance_step(
            distances[r], kl_cpu_element(block, rows[r] * block.columns + j), pass->scale,
            (kl_double_double){means[r][j].high, low_parts ? means[r][j].low : 0});
    }
    for (int r = 0; r < CHAINS; r++) {
        if (labels[r] == KL_NO_LABEL) continue;
        int64_t *own = sums + (int64_t)(set.first + labels[r]) * pass->squares.count * 2;
        add_limbs(own, pass->squares, distances[r]);
        add_limbs(own + 1, pass->roots, sqrt(distances[r]));
    }
}

void VARIANT(wcss)(kl_device *device, kl_block block, const kl_wcss_pass *pass)
{
    double start = kl_now_ms();
    int threads = kl_cpu_threads(device, block.rows * block.columns * pass->sets.count);
    int64_t length = (int64_t)pass->sets.centroids * pass->squares.count * 2,
            stride = kl_round_up(length, 16);
    int64_t *sums = kl_cpu_scratch(device, threads * stride * 8);
    if (!sums) return;
#pragma omp parallel for num_threads(threads) schedule(guided)
    for (int64_t tile = 0; tile < block.rows; tile += TILE) {
        int64_t *own = sums + omp_get_thread_num() * stride;
        for (int s = 0; s < pass->sets.count; s++)
            for (int64_t first = tile; first < KL_MIN(tile + TILE, block.rows); first += CHAINS)
                if (pass->needs_low_parts) sum_rows(true, block, first, pass, pass->sets.list[s], own);
                else sum_rows(false, block, first, pass, pass->sets.list[s], own);
    }
    for (int thread = 0; thread < threads; thread++)
        for (int64_t i = 0; i < length; i++) pass->sums[i] += sums[thread * stride + i];
    free(sums);
    kl_cpu_record(device, "spread", start, block, 1);
}
