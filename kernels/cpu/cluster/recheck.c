/* A wide row's distances are first summed in vectors, in any order, which settles all but exact ties. */
#include "kernels/cpu/cluster/recheck.h"

#include <float.h>

#include "kernels/cpu/simd.h"

enum { MIN_VECTOR_COLUMNS = 16 };

static const double *centroid_of(const kl_assign_pass *pass, int64_t columns, const shortlist *among,
                                 int32_t i)
{
    return pass->centroids + (among->set.first + among->places[i] - among->origin) * columns;
}

KL_INLINE double distance_in_any_order(kl_dtype dtype, const void *row, const double *centroid,
                                       int64_t columns, double scale)
{
    double sum = 0;
#pragma omp simd simdlen(2 * DOUBLE_LANES) reduction(+ : sum)
    for (int64_t j = 0; j < columns; j++) {
        const double difference = kl_read_real(row, dtype, j) * scale - centroid[j];
        sum += difference * difference;
    }
    return sum;
}

/* Returns KL_NO_LABEL if the two nearest are within rounding of each other. */
static int32_t clear_winner(kl_block block, int64_t row, const kl_assign_pass *pass, const shortlist *among)
{
    const void *x = (const char *)block.data + row * block.columns * kl_dtype_size(block.dtype);
    double best = (double)INFINITY, second = best;
    int32_t place = 0;
    for (int32_t i = 0; i < among->count; i++) {
        const double *centroid = centroid_of(pass, block.columns, among, i);
        const double distance =
            block.dtype == KL_FLOAT32
                ? distance_in_any_order(KL_FLOAT32, x, centroid, block.columns, pass->scale)
                : distance_in_any_order(KL_FLOAT64, x, centroid, block.columns, pass->scale);
        second = KL_MIN(second, KL_MAX(best, distance));
        place = distance < best ? among->places[i] : place;
        best = KL_MIN(distance, best);
    }
    return second > best * (1 + (double)(block.columns + 8) * 4 * DBL_EPSILON) + DBL_MIN
               ? place - among->origin
               : KL_NO_LABEL;
}

/* One distance is a dependent chain of FMAs, so several run at once. */
int32_t VARIANT(recheck)(kl_block block, int64_t row, const kl_assign_pass *pass, const shortlist *among)
{
    enum { CHAINS = 6 };
    int32_t label = block.columns >= MIN_VECTOR_COLUMNS ? clear_winner(block, row, pass, among) : KL_NO_LABEL;
    if (label != KL_NO_LABEL) return label;
    double best = (double)INFINITY;
    for (int32_t first = 0; first < among->count; first += CHAINS) {
        const double *centroids[CHAINS];
        double sums[CHAINS] = {0};
        for (int c = 0; c < CHAINS; c++)
            centroids[c] = centroid_of(pass, block.columns, among, KL_MIN(first + c, among->count - 1));
        for (int64_t j = 0; j < block.columns; j++) {
            double x = kl_cpu_element(block, row * block.columns + j);
            UNROLLED for (int c = 0; c < CHAINS; c++) sums[c] =
                kl_distance_step(sums[c], x, pass->scale, centroids[c][j]);
        }
        for (int c = 0; c < CHAINS && first + c < among->count; c++) {
            const int32_t own = among->places[first + c] - among->origin;
            if (sums[c] < best || (sums[c] == best && (label == KL_NO_LABEL || own < label))) {
                best = sums[c];
                label = own;
            }
        }
    }
    return label;
}
