/* Finds clusters' means, and moves their centroids. */
#include "kernels/cpu/dot.h"

static void centre_cluster(const kl_centre_pass *pass, int32_t c)
{
    double strands[KL_STRANDS];
    for (int64_t j = 0; j < pass->columns; j++) kl_find_mean(pass, c, j);
    for (int i = 0; i < KL_STRANDS; i++) strands[i] = kl_mean_square(pass, c, i);
    double stretch = kl_stretch_of(pass, c, sum_strands(strands));
    for (int i = 0; i < KL_STRANDS; i++) strands[i] = kl_shift_strand(pass, c, i, stretch);
    pass->shifts[c] = sum_strands(strands);
}

void VARIANT(centre)(kl_device *device, const kl_centre_pass *pass)
{
    if (device->fault != KL_NO_FAULT) return;
    double start = kl_now_ms();
#pragma omp parallel num_threads(kl_cpu_threads(device, 32 * kl_clusters_in(pass->sets) * pass->columns))
    for (const kl_set *set = pass->sets.list; set < pass->sets.list + pass->sets.count; set++) {
#pragma omp for schedule(dynamic, 4) nowait
        for (int32_t c = set->first; c < set->first + set->k; c++) centre_cluster(pass, c);
    }
    kl_cpu_record(device, "centre", start, (kl_block){0}, 0);
}
