/* An error in a row's mean distances a and b matters only beside the greater of them. A row's mean distance
 * to a cluster is at least its distance to the cluster's mean, and at least half the cluster's radius. So
 * max(a, b) is small only between two clusters that are both tight, and close together. */
#include "engine/cluster/pair_precision.h"

#include <float.h>

enum {
    TIGHT_BITS = 19,    /* tight and close mean under 2^-19 of the greatest distance */
    ACCURACY_BITS = 24, /* that a sum keeps of max(a, b) */
    MAX_TIGHT = 1024    /* more tight clusters than this are taken to be close, without comparing them */
};

static bool has_close_tight_clusters(const kl_cluster_stats *stats, kl_set set, double reach)
{
    int32_t tight[MAX_TIGHT], count = 0;
    for (int32_t c = set.first; c < set.first + set.k; c++) {
        if (kl_cluster_of(stats, c)->size == 0 || stats->radii[c] >= reach) continue;
        if (count == MAX_TIGHT) return true;
        for (int32_t i = 0; i < count; i++)
            if (kl_squared_distance_of_means(stats, c, tight[i]) < reach * reach) return true;
        tight[count++] = c;
    }
    return false;
}

void kl_choose_pair_precision(kl_pairwise_pass *pass, const kl_tiling *tiling, const kl_cluster_stats *stats)
{
    const kl_points *points = tiling->labels->points;
    const kl_extent extent = points->array->extent;
    const kl_dtype dtype = points->array->dtype;
    const double range = kl_extent_high(extent, dtype) * points->scale -
                         kl_extent_low(extent, dtype) * points->scale,
                 greatest =
                     range * (pass->cityblock ? (double)points->columns : sqrt((double)points->columns));
    pass->limbs = (kl_limbs){1, points->limbs.radix, 1};
    if (!points->job->device->is_gpu || greatest == 0) return;

    pass->suits_float_pairs = true;
    for (int s = 0; s < tiling->count; s++)
        pass->suits_float_pairs &=
            !has_close_tight_clusters(stats, tiling->chosen[s], ldexp(greatest, -TIGHT_BITS));

    /* No distance but 0 is under the data's lowest bit. */
    const int top = ilogb(greatest) + 1 - ilogb(points->scale), bits = ilogb(points->limbs.radix),
              bottom = pass->suits_float_pairs ? top - TIGHT_BITS - 1
                       : !kl_is_float(dtype)   ? 0
                                               : ilogb(kl_from_bits(extent.tiniest)) -
                                                   (dtype == KL_FLOAT32 ? FLT_MANT_DIG : DBL_MANT_DIG);
    pass->limbs.unit = ldexp(1, bits - top - ilogb(tiling->scale));
    pass->limbs.count = (int)kl_divide_up(KL_MIN(top - bottom + ACCURACY_BITS, DBL_MAX_EXP), bits);
}
