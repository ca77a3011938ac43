/* The centroid update (see kl_update_pass), a cluster to a task. */
#include "kernels/cpu/dot.h"

static void update_centroid(const kl_update_pass *pass, int32_t c)
{
    double partials[KL_PARTIALS];
    for (int64_t j = 0; j < pass->columns; j++) kl_find_mean(pass, c, j);
    for (int i = 0; i < KL_PARTIALS; i++) partials[i] = kl_mean_square_partial(pass, c, i);
    double factor = kl_centroid_factor(pass, c, sum_partials(partials));
    for (int i = 0; i < KL_PARTIALS; i++) partials[i] = kl_shift_partial(pass, c, i, factor);
    pass->shifts[c] = sum_partials(partials);
}

void VARIANT(update_centroids)(kl_device *device, const kl_update_pass *pass)
{
    if (device->fault != KL_NO_FAULT) return;
    double start = kl_now_ms();
#pragma omp parallel num_threads(kl_cpu_threads(device, 32 * kl_clusters_in(pass->sets) * pass->columns))
    for (const kl_set *set = pass->sets.list; set < pass->sets.list + pass->sets.count; set++) {
#pragma omp for schedule(dynamic, 4) nowait
        for (int32_t c = set->first; c < set->first + set->k; c++) update_centroid(pass, c);
    }
    kl_cpu_record(device, "centre", start, (kl_block){0}, 0);
}
