/* The centroid update (see kl_update_pass), a cluster to a task. */
#include "kernels/cpu/dot.h"

static void update_centroid(const kl_update_pass *pass, int32_t c)
{
    double squares[KL_PARTIALS] = {0}, shifts[KL_PARTIALS] = {0};
    for (int64_t j = 0; j < pass->columns; j++) {
        kl_find_mean(pass, c, j);
        squares[j % KL_PARTIALS] += kl_mean_square_term(pass, c, j);
    }
    const double factor = kl_centroid_factor(pass, c, sum_partials(squares));
    for (int64_t j = 0; j < pass->columns; j++) shifts[j % KL_PARTIALS] += kl_shift_term(pass, c, j, factor);
    pass->shifts[c] = sum_partials(shifts);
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
