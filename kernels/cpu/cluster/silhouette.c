/* The squared Euclidean silhouette, as a float64 GEMM of rows by cluster means (see
 * kernels/cluster/silhouette.h). A register tile is 3 or 4 vectors of rows, one row a lane, by 4 means. */
#include "kernels/cpu/passes.h"
#include "kernels/cpu/simd.h"

enum { VECTORS = VECTOR_REGISTERS > 16 ? 4 : 3, TILE_N = 4, TILE_M = VECTORS * DOUBLE_LANES };

typedef struct {
    double *factors; /* [centroid][column]: -2 times the centred mean */
    double *biases;  /* [centroid] */
    int64_t columns;
} packed_means;

typedef struct {
    longs label[VECTORS], neighbor[VECTORS];
    doubles own[VECTORS], other[VECTORS], next[VECTORS];
} lane_distances;

static void pack_mean(packed_means packed, const kl_silhouette_pass *pass, int32_t c)
{
    double square = 0;
    for (int64_t j = 0; j < packed.columns; j++) {
        double offset = kl_centred_mean(pass->means[c * packed.columns + j], pass->origin[j]);
        packed.factors[c * packed.columns + j] = -2 * offset;
        square += offset * offset;
    }
    packed.biases[c] = square + pass->clusters[c].scatter;
}

/* Updates each row's nearest clusters from up to TILE_N of the set's clusters, from `first` on. */
KL_INLINE void scan_tile(bool finds_next, lane_distances *now, const doubles *x, packed_means packed,
                         kl_set set, int32_t first)
{
    int32_t at[TILE_N];
    doubles sums[TILE_N][VECTORS];
    UNROLLED for (int c = 0; c < TILE_N; c++)
    {
        at[c] = set.first + KL_MIN(first + c, set.k - 1);
        UNROLLED for (int v = 0; v < VECTORS; v++) sums[c][v] = all_doubles(packed.biases[at[c]]);
    }
    for (int64_t j = 0; j < packed.columns; j++, x += VECTORS) {
        UNROLLED for (int c = 0; c < TILE_N; c++)
        {
            doubles factor = all_doubles(packed.factors[at[c] * packed.columns + j]);
            UNROLLED for (int v = 0; v < VECTORS; v++) sums[c][v] = fused(x[v], factor, sums[c][v]);
        }
    }
    UNROLLED for (int c = 0; c < TILE_N; c++)
    {
        if (first + c >= set.k) break;
        longs label = (int64_t)(at[c] - set.first) + (longs){0};
        UNROLLED for (int v = 0; v < VECTORS; v++)
        {
            longs is_own = now->label[v] == label, nearer = ~is_own & (sums[c][v] < now->other[v]);
            now->own[v] = pick_doubles(is_own, sums[c][v], now->own[v]);
            if (finds_next) {
                doubles loser = pick_doubles(nearer, now->other[v], sums[c][v]);
                now->next[v] = pick_doubles(~is_own & (loser < now->next[v]), loser, now->next[v]);
            }
            now->other[v] = pick_doubles(nearer, sums[c][v], now->other[v]);
            now->neighbor[v] = pick_longs(nearer, label, now->neighbor[v]);
        }
    }
}

/* Scores a tile of rows in one set. `tile` is [column][TILE_M], followed by the rows' squared norms. */
static void score_set(kl_block block, int64_t first, int rows, const double *tile, packed_means packed,
                      const kl_silhouette_pass *pass, kl_set set, kl_fixed_sum *sum)
{
    lane_distances now = {0};
    for (int v = 0; v < VECTORS; v++) now.other[v] = now.next[v] = all_doubles((double)INFINITY);
    for (int r = 0; r < rows; r++)
        now.label[r / DOUBLE_LANES][r % DOUBLE_LANES] = kl_label(pass->labels, set.slot, first + r);
    for (int32_t c = 0; c < set.k; c += TILE_N)
        scan_tile(pass->values, &now, (const doubles *)tile, packed, set, c);

    for (int r = 0; r < rows; r++) {
        int v = r / DOUBLE_LANES, lane = r % DOUBLE_LANES;
        kl_silhouette_row_by_products(pass, set, first + r,
                                      (const char *)block.data +
                                          (first + r) * block.columns * kl_dtype_size(block.dtype),
                                      block.dtype, block.columns,
                                      (kl_mean_distances){now.own[v][lane], now.other[v][lane],
                                                          now.next[v][lane], (int32_t)now.neighbor[v][lane]},
                                      tile[block.columns * TILE_M + r], sum);
    }
}

static void pack_rows(double *tile, kl_block block, int64_t first, int rows, const kl_silhouette_pass *pass)
{
    for (int r = 0; r < rows; r++) {
        double norm = 0;
        for (int64_t j = 0; j < block.columns; j++) {
            double x =
                fma(kl_cpu_element(block, (first + r) * block.columns + j), pass->scale, -pass->origin[j]);
            tile[j * TILE_M + r] = x;
            norm += x * x;
        }
        tile[block.columns * TILE_M + r] = norm;
    }
}

void VARIANT(silhouette)(kl_device *device, kl_block block, const kl_silhouette_pass *pass)
{
    double start = kl_now_ms();
    const kl_sets sets = pass->sets;
    int threads = kl_cpu_threads(device, block.rows * block.columns * sets.centroids / 2);
    int64_t stride = kl_round_up(sets.count, 8), tile_size = (block.columns + 1) * TILE_M;
    kl_fixed_sum *sums = kl_cpu_scratch(device, threads * stride * (int64_t)sizeof *sums);
    packed_means packed = {kl_cpu_scratch(device, sets.centroids * block.columns * 8),
                           kl_cpu_scratch(device, sets.centroids * INT64_C(8)), block.columns};
    double *tiles = kl_cpu_scratch(device, threads * tile_size * 8);
    if (tiles) {
#pragma omp parallel num_threads(threads)
        {
#pragma omp for schedule(dynamic)
            for (int s = 0; s < sets.count; s++)
                for (int32_t c = 0; c < sets.list[s].k; c++) pack_mean(packed, pass, sets.list[s].first + c);
            double *tile = tiles + omp_get_thread_num() * tile_size;
#pragma omp for schedule(guided, 8)
            for (int64_t first = 0; first < block.rows; first += TILE_M) {
                int rows = (int)KL_MIN(TILE_M, block.rows - first);
                pack_rows(tile, block, first, rows, pass);
                for (int s = 0; s < sets.count; s++)
                    score_set(block, first, rows, tile, packed, pass, sets.list[s],
                              &sums[omp_get_thread_num() * stride + s]);
            }
        }
        for (int thread = 0; thread < threads; thread++)
            for (int s = 0; s < sets.count; s++)
                pass->sums[sets.list[s].slot] =
                    kl_fixed_join(pass->sums[sets.list[s].slot], sums[thread * stride + s]);
    }
    free(tiles);
    free(packed.biases);
    free(packed.factors);
    free(sums);
    kl_cpu_record(device, "score", start, block, 1);
}
