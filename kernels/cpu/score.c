/* Squared Euclidean silhouettes from each row's distances to the clusters' means, one row a lane. */
#include "kernels/cpu/passes.h"
#include "kernels/cpu/simd.h"

enum { VECTORS = VECTOR_REGISTERS / 8, PANEL = 4, TILE = VECTORS * DOUBLE_LANES };

typedef struct {
    longs label[VECTORS], neighbor[VECTORS];
    doubles own[VECTORS], other[VECTORS];
} standings;

/* Ranks the set's clusters from `first` on, PANEL of them or as many as are left. */
KL_INLINE void rank_panel(bool low_parts, standings *now, const doubles *x, int64_t columns,
                          const kl_score_pass *pass, kl_set set, int32_t first)
{
    int32_t at[PANEL];
    doubles sums[PANEL][VECTORS], scale = all_doubles(pass->scale);
    UNROLLED for (int c = 0; c < PANEL; c++)
    {
        at[c] = set.first + KL_MIN(first + c, set.k - 1);
        UNROLLED for (int v = 0; v < VECTORS; v++) sums[c][v] = all_doubles(0);
    }
    const kl_mean *means = pass->means;
    for (int64_t j = 0; j < columns; j++, x += VECTORS, means += pass->sets.centroids) {
        UNROLLED for (int v = 0; v < VECTORS; v++)
        {
            doubles scaled = x[v] * scale;
            UNROLLED for (int c = 0; c < PANEL; c++)
            {
                doubles difference = scaled - means[at[c]].high - (low_parts ? means[at[c]].low : 0);
                sums[c][v] = fused(difference, difference, sums[c][v]);
            }
        }
    }
    UNROLLED for (int c = 0; c < PANEL; c++)
    {
        longs label = (int64_t)(at[c] - set.first) + (longs){0};
        UNROLLED for (int v = 0; v < VECTORS; v++)
        {
            doubles mean = sums[c][v] + pass->clusters[at[c]].scatter;
            longs is_own = now->label[v] == label, nearer = ~is_own & (mean < now->other[v]);
            now->own[v] = pick_doubles(is_own, mean, now->own[v]);
            now->other[v] = pick_doubles(nearer, mean, now->other[v]);
            now->neighbor[v] = pick_longs(nearer, label, now->neighbor[v]);
        }
    }
}

static void score_set(kl_block block, int64_t first, int rows, const doubles *tile, const kl_score_pass *pass,
                      kl_set set, kl_fixed_sum *sum)
{
    standings now = {0};
    for (int v = 0; v < VECTORS; v++) now.other[v] = all_doubles((double)INFINITY);
    for (int r = 0; r < rows; r++)
        now.label[r / DOUBLE_LANES][r % DOUBLE_LANES] = kl_label(pass->labels, set.slot, first + r);
    for (int32_t c = 0; c < set.k; c += PANEL) {
        if (pass->needs_low_parts) rank_panel(true, &now, tile, block.columns, pass, set, c);
        else rank_panel(false, &now, tile, block.columns, pass, set, c);
    }

    for (int r = 0; r < rows; r++) {
        int v = r / DOUBLE_LANES, lane = r % DOUBLE_LANES;
        int64_t label = now.label[v][lane];
        double value = (double)NAN;
        if (label != KL_NO_LABEL) {
            value = kl_silhouette_of(now.own[v][lane], now.other[v][lane],
                                     pass->clusters[set.first + label].size, pass->singleton);
            kl_fixed_add(sum, value);
        }
        if (!pass->values) continue;
        pass->values[first + r] = value;
        kl_set_label(pass->neighbors, 0, first + r,
                     label == KL_NO_LABEL ? KL_NO_LABEL : (int32_t)now.neighbor[v][lane]);
    }
}

void VARIANT(score)(kl_device *device, kl_block block, const kl_score_pass *pass)
{
    double start = kl_now_ms();
    int threads = kl_cpu_threads(device, block.rows * block.columns * pass->sets.centroids / 2);
    int64_t stride = kl_round_up(pass->sets.count, 8);
    kl_fixed_sum *sums = kl_cpu_scratch(device, threads * stride * (int64_t)sizeof *sums);
    double *tiles = kl_cpu_scratch(device, threads * block.columns * TILE * 8);
    if (tiles) {
#pragma omp parallel for num_threads(threads) schedule(guided, 8)
        for (int64_t first = 0; first < block.rows; first += TILE) {
            int thread = omp_get_thread_num(), rows = (int)KL_MIN(TILE, block.rows - first);
            double *tile = tiles + thread * block.columns * TILE;
            for (int r = 0; r < rows; r++)
                for (int64_t j = 0; j < block.columns; j++)
                    tile[j * TILE + r] = kl_cpu_element(block, (first + r) * block.columns + j);
            for (int s = 0; s < pass->sets.count; s++)
                score_set(block, first, rows, (const doubles *)tile, pass, pass->sets.list[s],
                          &sums[thread * stride + s]);
        }
        for (int thread = 0; thread < threads; thread++) {
            for (int s = 0; s < pass->sets.count; s++) {
                pass->sums[pass->sets.list[s].slot].high += sums[thread * stride + s].high;
                pass->sums[pass->sets.list[s].slot].low += sums[thread * stride + s].low;
            }
        }
    }
    free(tiles);
    free(sums);
    kl_cpu_record(device, "score", start, block, 1);
}
