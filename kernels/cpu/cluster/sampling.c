/* Rows' distances from their centroids, and the passes that pick rows by them (see
 * kernels/cluster/sampling.h). */
#include "kernels/cpu/passes.h"
#include "kernels/cpu/simd.h"

/* One distance is a dependent chain of FMAs, so several rows run at once. */
enum { CHAINS = 8 };

/* So many rows are tested together for one draw, in vectors. Nearly always, none contends. */
enum { SPAN = 64 };

static void measure_rows(kl_block block, int64_t first, const kl_distances_pass *pass)
{
    int64_t rows[CHAINS];
    const double *centroids[CHAINS];
    double sums[CHAINS] = {0};
    for (int r = 0; r < CHAINS; r++) {
        rows[r] = KL_MIN(first + r, block.rows - 1);
        centroids[r] = pass->centroids + KL_MAX(kl_label(pass->labels, 0, rows[r]), 0) * block.columns;
    }
    for (int64_t j = 0; j < block.columns; j++) {
        UNROLLED for (int r = 0; r < CHAINS; r++) sums[r] = kl_distance_step(
            sums[r], kl_cpu_element(block, rows[r] * block.columns + j), pass->scale, centroids[r][j]);
    }
    for (int r = 0; r < CHAINS; r++)
        pass->distances[rows[r]] = kl_usable_distance(kl_label(pass->labels, 0, rows[r]), sums[r]);
}

void VARIANT(own_distances)(kl_device *device, kl_block block, const kl_distances_pass *pass)
{
    if (device->fault != KL_NO_FAULT) return;
    const double start = kl_now_ms();
#pragma omp parallel for num_threads(kl_cpu_threads(device, block.rows *(block.columns + 8)))
    for (int64_t first = 0; first < block.rows; first += CHAINS) measure_rows(block, first, pass);
    kl_cpu_record(device, "draw", start, block, 1);
}

void VARIANT(farthest_row)(kl_device *device, kl_block block, const kl_farthest_pass *pass)
{
    if (device->fault != KL_NO_FAULT) return;
    const double start = kl_now_ms();
#pragma omp parallel num_threads(kl_cpu_threads(device, 4 * block.rows))
    {
        kl_candidate best = {0};
#pragma omp for nowait
        for (int64_t row = 0; row < block.rows; row++) best = kl_offer_row(pass, best, row, block.first_row);
#pragma omp critical(kl_farthest)
        pass->candidates[0] = kl_better_candidate(pass->candidates[0], best);
    }
    kl_cpu_record(device, "draw", start, block, 0);
}

/* Lists the contenders among `count` rows, of which the first is `row` of the whole array. Returns the sum of
 * their distances. */
static double race_rows(const kl_race_pass *pass, const double *distances, int count, int64_t row)
{
    uint64_t limits[SPAN] = {0};
    double total = 0;
    for (int r = 0; r < count; r++) {
        limits[r] = kl_contention_limit(distances[r], pass->threshold);
        total += distances[r];
    }
    for (int32_t draw = 0; draw < pass->draws; draw++) {
        const uint64_t stream = pass->streams[draw];
        uint64_t found = 0;
        for (int64_t r = 0; r < SPAN; r++) found += kl_contends(stream, row + r, limits[r]);
        for (int r = 0; found > 0 && r < count; r++) {
            if (!kl_contends(stream, row + r, limits[r])) continue;
            uint64_t place;
#pragma omp atomic capture
            place = pass->totals->count++;
            if (place < pass->capacity)
                pass->contenders[place] = (kl_contender){distances[r], (uint32_t)(row + r), draw};
        }
    }
    return total;
}

void VARIANT(list_contenders)(kl_device *device, kl_block block, const kl_race_pass *pass)
{
    if (device->fault != KL_NO_FAULT) return;
    const double start = kl_now_ms();
    double total = 0;
#pragma omp parallel for num_threads(kl_cpu_threads(device, block.rows * pass->draws)) reduction(+ : total)
    for (int64_t first = 0; first < block.rows; first += SPAN)
        total += race_rows(pass, pass->distances + first, (int)KL_MIN(SPAN, block.rows - first),
                           block.first_row + first);
    pass->totals->total += total;
    kl_cpu_record(device, "draw", start, block, 0);
}
