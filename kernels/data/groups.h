/* The passes over rows that labels divide into groups: listing the rows by group, their distances to their
 * groups' centres, and each group's nearest row. */
#pragma once

#include "kernels/block.h"
#include "kernels/data/scale.h"

/* A block's labels, and the groups that they stand for. */
typedef struct {
    const void *labels; /* [row], whole numbers or NaN */
    kl_dtype dtype;
    const uint64_t *values; /* [count], rising: each group's label. If NULL, a label is its group's number. */
    kl_dtype values_dtype;  /* int64 or uint64 */
    int32_t count;
} kl_block_groups;

/* Returns a row's group, or `count` if it is in none. */
KL_INLINE int32_t kl_group_of(const kl_block_groups *groups, int64_t row)
{
    if (groups->count == 0 ||
        (kl_is_float(groups->dtype) && isnan(kl_read_real(groups->labels, groups->dtype, row))))
        return groups->count;
    const uint64_t value = (uint64_t)kl_read_integer(groups->labels, groups->dtype, row),
                   key = kl_integer_key(value, groups->values_dtype);
    if (!groups->values) return value < (uint64_t)groups->count ? (int32_t)value : groups->count;
    int32_t group = 0;
    for (int32_t left = groups->count; left > 1; left -= left / 2)
        group += kl_integer_key(groups->values[group + left / 2], groups->values_dtype) <= key ? left / 2 : 0;
    return groups->values[group] == value ? group : groups->count;
}

/* Lists a block's rows in the order of their groups, for a kl_moments_pass. Those in none come last. */
typedef struct {
    kl_block_groups groups;
    int64_t rows;
    kl_grouped_row *listed; /* [rows] */
} kl_group_rows_pass;

/* Adds each row's squared distance from its group's centre to `sums`. It is NaN for a row that is in no group
 * or has a missing entry. A column where the centre is NaN is skipped. */
typedef struct {
    kl_block_groups groups;
    const double *centres; /* [group][column] */
    const double *norms;   /* [group]: the centres' squared lengths, for sparse rows */
    double *sums;          /* [row] */
} kl_centre_distances_pass;

/* The sum is a chain of fma in the columns' order. A sparse row starts from the distance of a row of zeros,
 * and each stored entry replaces its column's term. */
KL_INLINE double kl_centre_distance(kl_dtype dtype, const kl_entries *rows,
                                    const kl_centre_distances_pass *pass, int64_t row)
{
    const int32_t group = kl_group_of(&pass->groups, row);
    if (group == pass->groups.count) return kl_from_bits(UINT64_C(0x7ff8) << 48);
    const double *centre = pass->centres + group * rows->block.columns;
    const int64_t first = kl_row_start(rows, row), end = kl_row_start(rows, row + 1);
    double sum = rows->starts ? pass->norms[group] : 0;
    for (int64_t entry = first; entry < end; entry++) {
        const double c = centre[rows->starts ? rows->indices[entry] : entry - first],
                     step = kl_read_real(rows->block.data, dtype, entry) - c;
        if (c == c) sum = fma(step, step, rows->starts ? fma(-c, c, sum) : sum);
    }
    return sum < 0 ? 0 : sum;
}

/* Starts with every bit set. */
typedef struct {
    uint64_t key, row;
} kl_least_row;

/* Finds each group's row of least distance within one block, ties to the first. */
typedef struct {
    kl_block_groups groups;
    int64_t rows;
    const double *distances; /* [rows] */
    kl_least_row *least;     /* [group] */
} kl_group_argmin_pass;

/* Sorts as the distance does, with NaN last. */
KL_INLINE uint64_t kl_distance_key(double distance)
{
    return distance == distance ? kl_bits_of(distance) : UINT64_MAX - 1;
}
