/* The pass that picks a row: by D^2 sampling for a k-means++ seed, or the farthest for an empty cluster. */
#pragma once

#include "kernels/cluster/assign.h"
#include "kernels/random.h"

typedef struct {
    double key; /* 0 if no row has qualified */
    int64_t row, label;
} kl_candidate;

enum { KL_CANDIDATES = 1024 };

/* Samples a row with probability proportional to its squared distance from its centroid, or takes the
 * farthest. It is an exponential race: a row's key is that distance over an exponential variate, and the
 * largest key wins. Unlike a prefix sum, a maximum is the same in any order. */
typedef struct {
    double scale;
    const double *centroids; /* [k][column] */
    kl_labels labels;        /* slot 0 */
    int32_t newest;          /* rows nearer to this centroid join it first; or KL_NO_LABEL */
    bool random;
    kl_candidate ceiling; /* unless its key is 0, only rows that rank below it qualify */
    double *distances;    /* [row], or NULL: a cache, written without a ceiling and read with one */
    uint64_t stream;
    kl_candidate *candidates; /* [KL_CANDIDATES], each replaced by any better one; the caller reduces them */
} kl_sample_pass;

KL_INLINE kl_candidate kl_better_candidate(kl_candidate a, kl_candidate b)
{
    return b.key > a.key || (b.key == a.key && b.row < a.row) ? b : a;
}

KL_INLINE bool kl_knows_distances(const kl_sample_pass *pass)
{
    return pass->distances && pass->ceiling.key > 0;
}

/* Returns the better of `best` and one row, given the row's distances to its own centroid and to the newest.
 */
KL_INLINE kl_candidate kl_offer_row(const kl_sample_pass *pass, kl_candidate best, int64_t row,
                                    int64_t first_row, double own, double to_newest)
{
    if (kl_knows_distances(pass)) own = pass->distances[row];
    else if (pass->distances) pass->distances[row] = own;
    if (pass->newest != KL_NO_LABEL && to_newest < own) {
        kl_set_label(pass->labels, 0, row, pass->newest);
        own = to_newest;
    }
    if (!(own > 0 && own < (double)INFINITY)) return best;
    kl_candidate entry = {own, first_row + row, kl_label(pass->labels, 0, row)};
    if (pass->ceiling.key > 0 &&
        (entry.row == pass->ceiling.row || kl_better_candidate(pass->ceiling, entry).row == entry.row))
        return best;
    if (pass->random) {
        double u = kl_uniform(kl_random(pass->stream, (uint64_t)entry.row));
        if (own < 0.5 * best.key * (1 - u)) return best; /* -log(u) >= 1 - u, so it cannot win */
        entry.key = own / -kl_log(u);
    }
    return kl_better_candidate(best, entry);
}
