/* What the clustering passes take, and the arithmetic that they must all do alike. */
#pragma once

#include "kernels/cosine.h"
#include "kernels/means.h"
#include "kernels/random.h"

/* One set of centroids among many that a pass serves at once. */
typedef struct {
    int32_t k;
    int32_t first; /* its first centroid, in every array that has an entry a centroid */
    int32_t slot;  /* its row of labels, and its entry in every array that has one a set */
} kl_set;

typedef struct {
    const kl_set *list;      /* in device memory */
    const kl_set *host_list; /* the same, for planning a launch */
    int count;
    int32_t centroids; /* the length of the arrays that `first` indexes */
} kl_sets;

/* The clusters in those sets, all told. For the host. */
static inline int64_t kl_clusters_in(kl_sets sets)
{
    int64_t clusters = 0;
    for (int s = 0; s < sets.count; s++) clusters += sets.host_list[s].k;
    return clusters;
}

/* The centroid of one of those, counted from 0. For the device. */
KL_INLINE int32_t kl_nth_cluster(kl_sets sets, int32_t n)
{
    const kl_set *set = sets.list;
    while (n >= set->k) n -= set++->k;
    return set->first + n;
}

/* Labels of one block, [slot][stride]. They take a byte when every k is below 256, else four. */
typedef struct {
    void *data;
    int64_t stride;
    bool wide;
} kl_labels;

enum { KL_NO_LABEL = -1, KL_MOST_NARROW_K = 255 }; /* all bits set in either width */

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

/* A bit for each of eight narrow labels that differs between two words of them. */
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

KL_INLINE double kl_mean_distance_step(double sum, double x, double scale, kl_mean mean)
{
    double difference = fma(x, scale, -mean.high) - mean.low;
    return fma(difference, difference, sum);
}

/* Gives each row its nearest centroid in each set: ties to the lowest label, KL_NO_LABEL if it has a NaN. */
typedef struct {
    kl_sets sets;
    double scale;
    const double *centroids; /* [centroid][column] */
    const double *centre;    /* [column]: the screen's origin, exact in the rows' type (see screen.h) */
    double zoom;             /* the screen's magnification, a power of two */
    kl_labels labels;        /* replaced */
    kl_labels before;        /* receives what `labels` held */
} kl_assign_pass;

/* Takes each row whose label changed out of one cluster's sums and into another's. */
typedef struct {
    kl_sets sets;
    kl_labels labels;
    kl_labels before; /* without data, no row had a label */
    int slots_back;   /* a set's labels in `before` are so many slots before its own */
    kl_digits digits; /* its unit includes the scale */
    int64_t *sums;    /* [centroid][digit][column], added to */
    int64_t *sizes;   /* [centroid], added to */
    int64_t *moved;   /* [slot], added to */
} kl_move_pass;

/* Adds to each set's clusters the same of the set `step` before it, which has no more, from first to last. */
typedef struct {
    kl_sets sets;
    int step;
    int64_t words;  /* a cluster */
    int64_t *table; /* [centroid][word] */
} kl_carry_pass;

/* For one word of one of the `step` series of sets. */
KL_INLINE void kl_carry_word(const kl_carry_pass *pass, int series, int64_t at)
{
    int64_t sum = 0;
    for (int s = series; s < pass->sets.count; s += pass->step) {
        if (at >= pass->sets.list[s].k * pass->words) continue;
        int64_t *own = pass->table + pass->sets.list[s].first * pass->words + at;
        *own = sum += *own;
    }
}

/* Finds each cluster's mean, and how far its centroid is from there. */
typedef struct {
    kl_sets sets;
    int64_t columns;
    double scale;
    kl_digits digits;
    const int64_t *sums, *sizes; /* as a kl_move_pass leaves them */
    bool moves;                  /* the centroids go to their means, unless their clusters are empty */
    bool spherical;              /* or rather to length 1 in that direction, if there is one */
    double *centroids;           /* [centroid][column] */
    kl_mean *means;              /* the same; zeros for an empty cluster */
    double *shifts;              /* [centroid]: squared */
} kl_centre_pass;

KL_INLINE void kl_find_mean(const kl_centre_pass *pass, int32_t c, int64_t j)
{
    pass->means[c * pass->columns + j] =
        kl_exact_quotient(pass->sums + c * pass->columns * pass->digits.count + j, pass->columns,
                          pass->digits, (double)KL_MAX(pass->sizes[c], 1), pass->scale);
}

/* A strand (see cosine.h) of the mean's squared length. */
KL_INLINE double kl_mean_square(const kl_centre_pass *pass, int32_t c, int strand)
{
    double sum = 0;
    for (int64_t i = c * pass->columns + strand; i < (c + 1) * pass->columns; i += KL_STRANDS)
        sum += pass->means[i].high * pass->means[i].high;
    return sum;
}

/* The factor that takes the mean to where the centroid belongs, or 0 if that is where it is. */
KL_INLINE double kl_stretch_of(const kl_centre_pass *pass, int32_t c, double mean_square)
{
    if (pass->sizes[c] == 0) return 0;
    return !pass->moves || !pass->spherical ? 1 : mean_square > 0 ? 1 / sqrt(mean_square) : 0;
}

/* Moves a strand of the centroid if the pass says so, and gives that strand of the shift. */
KL_INLINE double kl_shift_strand(const kl_centre_pass *pass, int32_t c, int strand, double stretch)
{
    const kl_mean *__restrict__ means = pass->means;
    double *__restrict__ centroids = pass->centroids, sum = 0;
    for (int64_t i = c * pass->columns + strand; stretch > 0 && i < (c + 1) * pass->columns;
         i += KL_STRANDS) {
        double step = means[i].high * stretch - centroids[i] + (pass->moves ? 0 : means[i].low);
        sum += step * step;
        if (pass->moves) centroids[i] = means[i].high * stretch;
    }
    return sum;
}

/* Sums each cluster's squared and plain distances to its mean. */
typedef struct {
    kl_sets sets;
    double scale;
    kl_labels labels;
    const kl_mean *means;     /* [centroid][column] */
    bool needs_low_parts;     /* of the means; they are otherwise taken as 0 */
    kl_digits squares, roots; /* alike but for their units */
    int64_t *sums;            /* [centroid][digit][square, root], added to */
} kl_spread_pass;

typedef struct {
    double key; /* 0 if no row has entered */
    int64_t row, label;
} kl_winner;

enum { KL_WINNERS = 1024 };

/* Draws a row with a chance proportional to its squared distance from its centroid, or takes the farthest.
 * Each row's key is that distance over an exponential variate, and the largest key wins: unlike a running
 * sum, a maximum is the same in any order. */
typedef struct {
    double scale;
    const double *centroids; /* [k][column] */
    kl_labels labels;        /* slot 0 */
    int32_t newest;          /* rows nearer to this centroid join it first; or KL_NO_LABEL */
    bool random;
    kl_winner ceiling; /* unless its key is 0, only rows that it beats may enter */
    double
        *distances; /* [row], or NULL: written if there is no ceiling, and else read in place of the rows */
    uint64_t stream;
    kl_winner *winners; /* [KL_WINNERS], raised; the best of them wins */
} kl_draw_pass;

KL_INLINE kl_winner kl_better(kl_winner a, kl_winner b)
{
    return b.key > a.key || (b.key == a.key && b.row < a.row) ? b : a;
}

KL_INLINE bool kl_knows_distances(const kl_draw_pass *pass)
{
    return pass->distances && pass->ceiling.key > 0;
}

/* Enters one row, given its distances to its own centroid and to the newest. */
KL_INLINE kl_winner kl_enter(const kl_draw_pass *pass, kl_winner best, int64_t row, int64_t first_row,
                             double own, double to_newest)
{
    if (kl_knows_distances(pass)) own = pass->distances[row];
    else if (pass->distances) pass->distances[row] = own;
    if (pass->newest != KL_NO_LABEL && to_newest < own) {
        kl_set_label(pass->labels, 0, row, pass->newest);
        own = to_newest;
    }
    if (!(own > 0 && own < (double)INFINITY)) return best;
    kl_winner entry = {own, first_row + row, kl_label(pass->labels, 0, row)};
    if (pass->ceiling.key > 0 &&
        (entry.row == pass->ceiling.row || kl_better(pass->ceiling, entry).row == entry.row))
        return best;
    if (pass->random) {
        double u = kl_uniform(kl_random(pass->stream, (uint64_t)entry.row));
        if (own < 0.5 * best.key * (1 - u)) return best; /* -log(u) >= 1 - u, so it cannot win */
        entry.key = own / -kl_log(u);
    }
    return kl_better(best, entry);
}
