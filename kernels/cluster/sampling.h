/* The passes that pick rows by their distances from their centroids: at random for k-means++, and the
 * farthest for an empty cluster. */
#pragma once

#include "kernels/cluster/assign.h"
#include "kernels/random.h"

/* Writes each row's canonical distance from its own centroid. */
typedef struct {
    double scale;
    const double *centroids; /* [k][column] */
    kl_labels labels;        /* slot 0 */
    double *distances;       /* [row]; 0 if the row has no label, or the distance is not finite */
} kl_distances_pass;

KL_INLINE double kl_usable_distance(int32_t label, double distance)
{
    return label != KL_NO_LABEL && distance < (double)INFINITY ? distance : 0;
}

typedef struct {
    double key; /* 0 if no row has qualified */
    int64_t row, label;
} kl_candidate;

KL_INLINE kl_candidate kl_better_candidate(kl_candidate a, kl_candidate b)
{
    return b.key > a.key || (b.key == a.key && b.row < a.row) ? b : a;
}

enum { KL_CANDIDATES = 1024 };

/* An argmax of the distances, with ties to the lowest row. */
typedef struct {
    const double *distances;
    kl_labels labels;         /* slot 0 */
    kl_candidate ceiling;     /* unless its key is 0, only rows that rank below it qualify */
    kl_candidate *candidates; /* [KL_CANDIDATES], each replaced by any better one; the caller reduces them */
} kl_farthest_pass;

KL_INLINE kl_candidate kl_offer_row(const kl_farthest_pass *pass, kl_candidate best, int64_t row,
                                    int64_t first_row)
{
    const kl_candidate entry = {pass->distances[row], first_row + row, kl_label(pass->labels, 0, row)},
                       ceiling = pass->ceiling;
    const bool is_below =
        ceiling.key == 0 || entry.key < ceiling.key || (entry.key == ceiling.key && entry.row > ceiling.row);
    return entry.key > 0 && is_below ? kl_better_candidate(best, entry) : best;
}

/* D^2 sampling is an exponential race: a row's key is its distance over an exponential variate, and the
 * largest key wins. Unlike a prefix sum, a maximum is the same in any order. Each draw has a random stream of
 * its own. */
KL_INLINE double kl_exponential(uint64_t stream, int64_t row)
{
    return -kl_log(kl_uniform(kl_random(stream, (uint64_t)row)));
}

/* A row that could win one draw. */
typedef struct {
    double distance;
    uint32_t row;
    int32_t draw;
} kl_contender;

typedef struct {
    uint64_t count; /* of contenders, with any that found the list full */
    double
        total; /* of the distances. Its rounding depends on the order, so it may guide only the threshold. */
} kl_race_totals;

/* Lists, for many draws at once and in no order, every row whose key is `threshold` or more, and a few
 * others. */
typedef struct {
    const double *distances;
    const uint64_t *streams; /* [draws] */
    int32_t draws;
    double threshold;
    kl_contender *contenders;
    uint64_t capacity;
    kl_race_totals *totals; /* added to */
} kl_race_pass;

/* Since -log(u) >= 1 - u, a key reaches the threshold only if 1 - u <= distance / threshold. Returns that
 * bound with a margin for rounding, in units of 2^-63, for kl_contends. */
KL_INLINE uint64_t kl_contention_limit(double distance, double threshold)
{
    if (distance == 0) return 0;
    return (uint64_t)(KL_MIN(distance / threshold * 1.001 + 0x1p-50, 1) * 0x1p63);
}

KL_INLINE bool kl_contends(uint64_t stream, int64_t row, uint64_t limit)
{
    return ~kl_random(stream, (uint64_t)row) >> 1 < limit;
}
