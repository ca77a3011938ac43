/* All-pairs distances summed by cluster, by direct differences (see kernels/cluster/pairwise.h). A task is a
 * tile of 16 queries, one a lane, against all the other rows. */
#include "kernels/cpu/passes.h"
#include "kernels/cpu/simd.h"

#define REAL float
#define REALS floats
#define WORDS ints
#define FUSED multiply_add
#define ROOTS float_roots
#define NAMED(name) name##_of_floats
#include "kernels/cpu/cluster/pairwise_tile.h"

#define REAL double
#define REALS doubles
#define WORDS longs
#define FUSED fused
#define ROOTS double_roots
#define NAMED(name) name##_of_doubles
#include "kernels/cpu/cluster/pairwise_tile.h" /* NOLINT(readability-duplicate-include) */

void VARIANT(pairwise_sums)(kl_device *device, kl_block block, const kl_pairwise_pass *pass)
{
    double start = kl_now_ms();
    int64_t length = (int64_t)pass->sets.centroids * KL_PAIR_TILE;
#pragma omp parallel for num_threads(                                                                        \
    kl_cpu_threads(device, block.rows *block.columns * pass->other_count / 8)) schedule(dynamic)
    for (int64_t tile = 0; tile < block.rows; tile++) {
        const char *queries = (const char *)block.data + tile * block.columns * kl_dtype_size(block.dtype);
        (block.dtype == KL_FLOAT32 ? sum_tile_of_floats : sum_tile_of_doubles)(queries, pass,
                                                                               pass->sums + tile * length);
    }
    kl_cpu_record(device, "pairs", start, block, 1);
}

void VARIANT(pairwise_silhouette)(kl_device *device, int64_t queries, const kl_pairwise_pass *pass)
{
    double start = kl_now_ms();
#pragma omp parallel num_threads(kl_cpu_threads(device, queries * pass->sets.centroids))
    {
        kl_pair_totals own[KL_PAIR_SETS] = {0};
#pragma omp for nowait
        for (int64_t query = 0; query < queries; query++)
            for (int s = 0; s < pass->sets.count; s++)
                kl_silhouette_from_sums(pass, s,
                                        pass->sums +
                                            query / KL_PAIR_TILE * KL_PAIR_TILE * pass->sets.centroids +
                                            query % KL_PAIR_TILE,
                                        KL_PAIR_TILE, query, &own[s]);
#pragma omp critical(kl_pair_scores)
        for (int s = 0; s < pass->sets.count; s++)
            pass->totals[s] = (kl_pair_totals){kl_fixed_join(pass->totals[s].values, own[s].values),
                                               kl_fixed_join(pass->totals[s].squares, own[s].squares)};
    }
    kl_cpu_record(device, "score", start, (kl_block){0}, 0);
}
