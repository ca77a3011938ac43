#include "kernels/cpu/cluster/pivots.h"

enum {
    MIN_COLUMNS = 8,    /* with fewer, an estimate is as cheap as pruning it */
    MIN_CENTROIDS = 24, /* in all the sets */
    TILES_A_PIVOT = 3   /* or padding would cost more than is saved */
};

/* Covers the rounding of the roots and of their sum. */
static const float SLACK = 1.0001F;

/* An upper bound on a distance, from its estimated square. It is infinite unless the filter's bound holds for
 * both ends. */
static float distance_upper_bound(kl_error_bound bound, float estimate, float row_norm)
{
    bool is_known =
        row_norm <= KL_FILTER_MAX_NORM && estimate < 7 * KL_FILTER_MAX_NORM && isfinite(bound.margin);
    return is_known ? SLACK * sqrtf(estimate + error_of(bound, estimate, row_norm)) : INFINITY;
}

/* Finds the bounds of up to TILE_M pivots, from `first` on, by packing them as a tile of rows. */
static void measure_pivots(const pivots *known, int32_t first, float *transposed, const packed_centroids *all,
                           const kl_assign_pass *pass)
{
    int32_t count = KL_MIN(TILE_M, known->set.k - first), numbers[TILE_M], places[TILE_N];
    for (int r = 0; r < count; r++) numbers[r] = known->set.first + first + r;
    tile rows = {.transposed = transposed};
    kl_assign_pass as_rows = *pass;
    as_rows.scale = 1; /* which centroids already carry */
    VARIANT(pack_rows)
    (&rows, (kl_block){pass->centroids, KL_FLOAT64, .columns = all->columns}, numbers, count, &as_rows);

    floats scores[TILE_N][VECTORS];
    for (int32_t s = 0, place = 0; s < pass->sets.count; s++) {
        float nearest[TILE_M], norms[TILE_M], estimates[TILE_M];
        memcpy(norms, rows.norms, sizeof norms);
        for (int r = 0; r < TILE_M; r++) nearest[r] = INFINITY;
        for (int32_t end = place + pass->sets.list[s].k; place < end; place++) {
            for (int c = 0; place % TILE_N == 0 && c < TILE_N; c++)
                places[c] = (int32_t)KL_MIN(place + c, all->count - 1);
            if (place % TILE_N == 0) VARIANT(estimate)(scores, &rows, all, places);
            memcpy(estimates, scores[place % TILE_N], sizeof estimates);
            for (int r = 0; r < count; r++) {
                float square = estimates[r] - error_of(all->bound, estimates[r], norms[r]);
                known->lower_bounds[(first + r) * all->count + place] = square > 0 ? sqrtf(square) : 0;
                nearest[r] = KL_MIN(estimates[r], nearest[r]);
            }
        }
        for (int r = 0; r < count; r++)
            known->upper_bounds[(int64_t)(first + r) * pass->sets.count + s] =
                distance_upper_bound(all->bound, nearest[r], norms[r]);
    }
}

pivots VARIANT(find_pivots)(kl_device *device, int threads, int64_t rows, float *transposed,
                            const packed_centroids *all, const kl_assign_pass *pass)
{
    pivots known = {0};
    if (all->columns < MIN_COLUMNS || all->count < MIN_CENTROIDS) return known;
    for (int32_t s = 0, place = 0; s < pass->sets.count; place += pass->sets.list[s++].k)
        if (pass->sets.list[s].k > known.set.k && pass->sets.list[s].k <= rows / TILES_A_PIVOT / TILE_M)
            known = (pivots){pass->sets.list[s], place, NULL, NULL};
    known.lower_bounds = kl_cpu_scratch(device, known.set.k * all->count * 4);
    known.upper_bounds = kl_cpu_scratch(device, (int64_t)known.set.k * pass->sets.count * 4);
    if (!known.upper_bounds) return known;
#pragma omp parallel for num_threads(threads) if (known.set.k > TILE_M)
    for (int32_t first = 0; first < known.set.k; first += TILE_M)
        measure_pivots(&known, first, transposed + omp_get_thread_num() * all->columns * TILE_M, all, pass);
    return known;
}

static float radius_of(const tile *rows, int32_t place, const packed_centroids *all)
{
    floats scores[TILE_N][VECTORS];
    int32_t places[TILE_N];
    float estimates[TILE_M], norms[TILE_M], radius = 0;
    for (int c = 0; c < TILE_N; c++) places[c] = place;
    VARIANT(estimate)(scores, rows, all, places);
    memcpy(estimates, scores, sizeof estimates);
    memcpy(norms, rows->norms, sizeof norms);
    for (int r = 0; r < TILE_M; r++) {
        float distance = distance_upper_bound(all->bound, estimates[r], norms[r]);
        radius = KL_MAX(radius, distance);
    }
    return radius;
}

void VARIANT(list_candidates)(candidates list, const tile *rows, int32_t pivot, const pivots *known,
                              const packed_centroids *all, kl_sets sets)
{
    const float radius = pivot == KL_NO_LABEL ? INFINITY : radius_of(rows, known->place + pivot, all);
    int32_t count = 0;
    for (int32_t s = 0, place = 0; s < sets.count; list.ends[s++] = count) {
        const int32_t begin = count, origin = place;
        const float threshold = isinf(radius)
                                    ? INFINITY
                                    : known->upper_bounds[(int64_t)pivot * sets.count + s] + 2 * radius,
                    *lower_bounds =
                        isinf(threshold)
                            ? all->norms
                            : known->lower_bounds +
                                  pivot * all->count; /* nothing is pruned, so any finite numbers will do */
        for (int32_t end = place + sets.list[s].k; place < end; place++) {
            list.places[count] = place;
            count += !(lower_bounds[place] > threshold);
        }
        if (count == begin + 1 && !isinf(threshold)) list.sole[s] = list.places[--count] - origin;
    }
    for (int c = 0; c < TILE_N; c++) list.places[count + c] = 0;
}
