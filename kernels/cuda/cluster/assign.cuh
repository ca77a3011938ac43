/* What the kernels of an assignment share. A screen labels the rows (assign_narrow.cu, assign_wide.cu), and
 * the few that it leaves open are then settled as the canonical distance would (assign.cu). */
#pragma once

#include "kernels/cluster/error_bound.h"
#include "kernels/cuda/runtime.cuh"

namespace kl {

constexpr int NARROW_COLUMNS = 4;

/* What a screen leaves for confirming. */
struct AmbiguousRows {
    double *transposed; /* [column][centroid]: the centroids as given */
    uint32_t *bitmap;   /* [set][words]: a bit for each row that is to meet all the set's centroids */
    int64_t words;

    __device__ void mark(int s, int64_t row) const
    {
        atomicOr(bitmap + s * words + row / WARP, 1U << row % WARP);
    }
};

/* A row that only two centroids are left to compete for. */
struct alignas(16) TopTwo {
    int32_t row, set, labels[2];
};

struct TopTwoLists {
    TopTwo *lists; /* [list][room] */
    int *counts;   /* [list] */
    int64_t list_count;
    int capacity;
};

void filter_narrow(kl_device *device, kl_block block, const kl_assign_pass &pass, AmbiguousRows ambiguous);
void filter_gemm(kl_device *device, kl_block block, const kl_assign_pass &pass, AmbiguousRows ambiguous);
void recheck_top_two(kl_device *device, kl_block block, const kl_assign_pass &pass, TopTwoLists top_two,
                     AmbiguousRows ambiguous);

/* A whole warp calls this for one centroid, or for -1 where a place has none. It gives the norm for the
 * screen, and calls put(quarter, values) with each four of -2 times the screen's coordinates. */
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
    }
    return c < 0 ? KL_FILTER_PADDING : is_outlier ? KL_FILTER_OUTLIER_NORM : float(norm);
}

/* Where one set's labels are, with all that an inner loop would otherwise have to work out. */
struct LabelRows {
    char *current, *previous;

    static __device__ LabelRows of(const kl_assign_pass &pass, kl_set set)
    {
        const int64_t size = pass.labels.wide ? 4 : 1;
        return {static_cast<char *>(pass.labels.data) + set.slot * pass.labels.stride * size,
                static_cast<char *>(pass.previous.data) + set.slot * pass.previous.stride * size};
    }

    /* It comes from far away. Nothing may look at it before it is stored again. */
    __device__ int32_t old_label(int64_t row, bool wide) const
    {
        return wide ? reinterpret_cast<int32_t *>(current)[row] : reinterpret_cast<uint8_t *>(current)[row];
    }

    __device__ void replace(int64_t row, bool wide, int32_t old, int32_t label) const
    {
        kl_set_label({previous, 0, wide}, 0, row, old);
        kl_set_label({current, 0, wide}, 0, row, label);
    }
};

} // namespace kl
