/* What all the clustering passes share: centroid sets, labels and the canonical distance. It ends with the
 * assignment pass. */
#pragma once

#include "kernels/double_double.h"

/* The centroids of one clustering, among the many that a pass serves at once. */
typedef struct {
    int32_t k;
    int32_t first; /* its first centroid, in every array that has an entry a centroid */
    int32_t slot;  /* its row of labels, and its entry in every array that has one a set */
} kl_set;

typedef struct {
    const kl_set *list;      /* in device memory */
    const kl_set *host_list; /* the same list on the host, for planning a launch */
    int count;
    int32_t centroids; /* the length of the arrays that `first` indexes */
} kl_sets;

/* The total number of clusters in the sets. For the host. */
static inline int64_t kl_clusters_in(kl_sets sets)
{
    int64_t clusters = 0;
    for (int s = 0; s < sets.count; s++) clusters += sets.host_list[s].k;
    return clusters;
}

/* The set that has the sets' n-th cluster, counted from 0. `n` becomes its label there. For the device. */
KL_INLINE const kl_set *kl_set_holding(kl_sets sets, int32_t *n)
{
    const kl_set *set = sets.list;
    while (*n >= set->k) *n -= set++->k;
    return set;
}

/* That cluster's centroid index. */
KL_INLINE int32_t kl_nth_cluster(kl_sets sets, int32_t n)
{
    const kl_set *set = kl_set_holding(sets, &n);
    return set->first + n;
}

/* Labels of one block, [slot][stride]. They take a byte when every k is below 256, else four. */
typedef struct {
    void *data;
    int64_t stride;
    bool wide;
} kl_labels;

enum { KL_NO_LABEL = -1, KL_MAX_NARROW_K = 255 }; /* all bits set in either width */

KL_INLINE int32_t kl_label(kl_labels labels, int32_t slot, int64_t row)
{
    int64_t at = slot * labels.stride + row;
    if (labels.wide) return ((const int32_t *)labels.data)[at];
    uint8_t label = ((const uint8_t *)labels.data)[at];
    return label == UINT8_MAX ? (int32_t)KL_NO_LABEL : label;
}

KL_INLINE void kl_set_label(kl_labels labels, int32_t slot, int64_t row, int32_t label)
{
    int64_t at = slot * labels.stride + row;
    if (labels.wide) ((int32_t *)labels.data)[at] = label;
    else ((uint8_t *)labels.data)[at] = (uint8_t)label;
}

/* Compares two words of eight byte labels, and returns a bit for each label that differs. */
KL_INLINE unsigned kl_differing_bytes(uint64_t a, uint64_t b)
{
    const uint64_t low_bits = 0x7f7f7f7f7f7f7f7f, gather = 0x0002040810204081, apart = a ^ b;
    return (unsigned)(((((apart & low_bits) + low_bits) | apart) & ~low_bits) * gather >> 56);
}

/* One column's step of the canonical distance, on which every decision rests: float64, columns in order.
 * `scale` is a power of two that keeps squares finite. Centroids and means already carry it. */
KL_INLINE double kl_distance_step(double sum, double x, double scale, double centroid)
{
    double difference = fma(x, scale, -centroid);
    return fma(difference, difference, sum);
}

KL_INLINE double kl_mean_distance_step(double sum, double x, double scale, kl_double_double mean)
{
    double difference = fma(x, scale, -mean.high) - mean.low;
    return fma(difference, difference, sum);
}

/* A GPU can keep the rows rounded to float16 from one assignment to the next, for a cheaper first filter (see
 * kernels/cuda/cluster/assign.cuh). They lie in groups of 16 rows, padded to a multiple of 64 columns. */
enum {
    KL_ROUNDED_ROWS = 16,
    KL_ROUNDED_COLUMNS = 64,
    KL_MIN_ROUNDED_COLUMNS = 33,
    KL_MAX_ROUNDED_COLUMNS = 1 << 14
};

KL_INLINE int64_t kl_rounded_bytes(int64_t rows, int64_t columns)
{
    return kl_round_up(rows, KL_ROUNDED_ROWS) * (2 * kl_round_up(columns, KL_ROUNDED_COLUMNS) + 8);
}

/* What the first filter has saved so far, less what its ambiguous rows have cost. It starts as zeros. */
typedef struct {
    int64_t balance;
    bool has_given_up;
} kl_filter_account;

typedef struct {
    void *data;     /* the block's, or NULL */
    bool is_filled; /* if not, the pass fills it, in one order for use with margins and in another without */
    kl_filter_account *account;
} kl_rounded_rows;

/* What the CPU keeps of one block from one assignment of a single set to the next, to spare it most centroids
 * (see kernels/cpu/cluster/margins.h). It starts as zeros, and takes kl_margin_bytes. */
typedef struct {
    int64_t passes;
    bool has_given_up;
} kl_margins;

enum { KL_MARGIN_ROWS = 64 };

KL_INLINE int64_t kl_margin_bytes(int64_t rows, int64_t columns, int64_t k)
{
    const int64_t group_words = k + KL_MARGIN_ROWS * (kl_divide_up(columns, 2) + 4), padding = 64;
    return (int64_t)sizeof(kl_margins) + 8 * k * columns +
           4 * group_words * kl_divide_up(rows, KL_MARGIN_ROWS) + padding;
}

/* What a GPU keeps from one assignment to the next, to spare it the rows whose labels cannot have changed
 * (see kernels/cuda/cluster/assign_margins.cu). Distances are in the filter's coordinates. */
typedef struct {
    void *data; /* float16 [slot][stride], the block's part; or NULL */
    int64_t stride;
    const float *drifts; /* from a kl_drift_pass */
} kl_row_margins;

/* Finds how far each centroid has moved, and makes it the last. One whose last has a NaN has moved without
 * bound. */
typedef struct {
    kl_sets sets;
    int64_t columns;
    double gain;
    const double *centroids;
    double *last_centroids;
    float *drifts; /* [centroid], and then [slot]: the greatest in each set, which must start as zeros */
} kl_drift_pass;

/* Labels each row with its nearest centroid in each set: ties to the lowest label, KL_NO_LABEL if the row has
 * a NaN. */
typedef struct {
    kl_sets sets;
    double scale;
    const double *centroids; /* [centroid][column] */
    const double *origin;    /* [column]: the filter's origin, exact in the rows' type (see error_bound.h) */
    double gain;             /* the filter's scale factor, a power of two */
    kl_labels labels;        /* replaced */
    kl_labels previous;      /* receives what `labels` held */
    kl_rounded_rows rounded;
    kl_row_margins row_margins;

    /* For the CPU, or NULL: the centroids that `labels` are nearest to, with NaN for a set where that is not
     * known. */
    const double *last_centroids;
    kl_margins *margins; /* for the CPU, or NULL */
} kl_assign_pass;
