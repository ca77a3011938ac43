/* Finds clusters' means, and moves their centroids. */
#include "kernels/cpu/passes.h"

void VARIANT(centre)(kl_device *device, const kl_centre_pass *pass)
{
    if (device->fault != KL_NO_FAULT) return;
    double start = kl_now_ms();
#pragma omp parallel num_threads(kl_cpu_threads(device, 32 * kl_clusters_in(pass->sets) * pass->columns))
    for (const kl_set *set = pass->sets.list; set < pass->sets.list + pass->sets.count; set++) {
#pragma omp for schedule(dynamic, 4) nowait
        for (int32_t c = set->first; c < set->first + set->k; c++) {
            for (int64_t j = 0; j < pass->columns; j++) kl_find_mean(pass, c, j);
            double stretch = kl_find_shift(pass, c);
            for (int64_t j = 0; stretch > 0 && j < pass->columns; j++) kl_move_centroid(pass, c, j, stretch);
        }
    }
    kl_cpu_record(device, "centre", start, (kl_block){0}, 0);
}
