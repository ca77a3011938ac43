/* Nearest-centroid assignment on a GPU, for many centroid sets in one read of the rows. A *set* is the k
 * centroids of one k-means fit, and a kl_block is a run of rows, not a thread block. The labels are exact:
 * they are the argmin of the *canonical distance*, the squared distance summed in float64 with the columns in
 * order (kernels/cluster/assign.h), so every device finds the same. There are three steps:
 *
 *   1. A low-precision filter estimates every squared distance, and labels each row with its argmin. It is a
 *      float16 GEMM (assign_gemm.cu), or float32 FMAs for up to 4 columns (assign_narrow.cu).
 *      kernels/cluster/error_bound.h bounds the estimates' error. A row is *ambiguous* if a second centroid
 *      lies within that bound of the best. The GEMM takes three float16 products. A large fit
 *      first takes just one (assign_rounded.cu), and three only for the rows left with over two candidates.
 *   2. The top-two recheck settles, in float32 or else float64, the ambiguous rows that have just two
 * candidates. Rows of up to 32 columns skip this step.
 *   3. The full recheck compares each remaining ambiguous row with all its set's centroids, by the canonical
 *      distance. Both rechecks are in assign.cu.
 *
 * Late in a long fit, the filter gets only the rows whose labels could have changed (assign_margins.cu).
 *
 * The *filter's coordinates* are (x * scale - origin) * gain. `scale` keeps squares finite in float64, and
 * centroids already carry it. `origin` centres the data, and `gain` brings it into float16's range.
 *
 * This header has what those kernels share. `timing` prints the centroids' packing and the labels' copy as
 * "prepare", and the three steps as "assign", "duels" and "confirm". The one-product filter is "round" and
 * "estimate", and choosing the rows is "margins". */
#pragma once

#include "kernels/cluster/error_bound.h"
#include "kernels/cuda/runtime.cuh"

namespace kl {

constexpr int NARROW_COLUMNS = 4;

/* The filter's output to the rechecks. */
struct AmbiguousRows {
    double *transposed; /* [column][centroid]: the float64 centroids, for coalesced reads */
    float4 *packed;     /* [centroid][four columns]: their rows of B, for the top-two recheck */
    uint32_t *bitmap;   /* [set][words]: a bit for each ambiguous row */
    int64_t words;

    __device__ void mark(int s, int64_t row) const
    {
        atomicOr(bitmap + s * words + row / WARP, 1U << row % WARP);
    }
};

/* An ambiguous row and its only two candidates. `set` indexes the pass's list of sets. */
struct alignas(16) TopTwo {
    int32_t row, set, labels[2];
};

/* The filter's output to the top-two recheck. Each warp of the filter fills its own list, so it needs no
 * atomics. */
struct TopTwoLists {
    TopTwo *lists; /* [list][capacity] */
    int *counts;   /* [list] */
    int64_t list_count;
    int capacity;
};

/* Some of a block's rows, or all of them if `rows` is null. */
struct RowList {
    int32_t *rows;
    int *count;

    __device__ int length(int all) const { return rows ? *count : all; }

    /* The row at a place in the list. Past its length, that is past any block's end. */
    __device__ int row_at(int place, int length) const
    {
        return !rows ? place : place < length ? rows[place] : INT32_MAX;
    }
};

void list_due_rows(kl_device *device, kl_block block, const kl_assign_pass &pass, RowList due);
void filter_narrow(kl_device *device, kl_block block, const kl_assign_pass &pass, AmbiguousRows ambiguous);
void filter_gemm(kl_device *device, kl_block block, const kl_assign_pass &pass, AmbiguousRows ambiguous);
void recheck_top_two(kl_device *device, kl_block block, const kl_assign_pass &pass, const void *origin,
                     TopTwoLists top_two, AmbiguousRows ambiguous);

/* Converts centroid `c` to the filter's coordinates, or makes padding if `c` is -1. A whole warp calls it. It
 * calls put(vec4, values) for each four columns of -2 times those coordinates, and returns their squared
 * norm. A centroid too far out for float16 becomes zeros, with a norm that underestimates its distances. It
 * also writes the centroid's copies for the rechecks. */
template <typename Put>
__device__ float pack_centroid(int64_t c, const kl_assign_pass &pass, int64_t columns, int vec4s,
                               AmbiguousRows ambiguous, Put put)
{
    const double *centroid = pass.centroids + c * columns;
    auto coordinate = [&](int64_t j) {
        return c >= 0 && j < columns ? (centroid[j] - pass.origin[j]) * pass.gain : 0;
    };
    double norm = 0;
    for (int64_t j = lane(); c >= 0 && j < columns; j += WARP) {
        norm += coordinate(j) * coordinate(j);
        ambiguous.transposed[j * pass.sets.centroids + c] = centroid[j];
    }
    norm = sum_across_warp(norm);
    const bool is_outlier = kl_is_outlier(norm);
    for (int vec4 = lane(); vec4 < vec4s; vec4 += WARP) {
        float values[4];
        for (int i = 0; i < 4; i++) values[i] = is_outlier ? 0 : float(-2 * coordinate(4 * vec4 + i));
        put(vec4, values);
        if (c >= 0 && 4 * vec4 < columns)
            ambiguous.packed[c * kl_divide_up(columns, 4) + vec4] = {values[0], values[1], values[2],
                                                                     values[3]};
    }
    return c < 0 ? KL_FILTER_PADDING : is_outlier ? KL_FILTER_OUTLIER_NORM : float(norm);
}

/* The address of one set's first label. */
__device__ inline void *labels_of(kl_labels labels, kl_set set)
{
    return static_cast<char *>(labels.data) + set.slot * labels.stride * (labels.wide ? 4 : 1);
}

} // namespace kl
