/* k-means for many k at once, and the scores that choose among them. */
#pragma once

#include "engine/core/value.h"

typedef enum { KL_SQEUCLIDEAN, KL_EUCLIDEAN, KL_COSINE, KL_CITYBLOCK, KL_METRICS } kl_metric;

/* In kl_metric's order, and then NULL. */
extern const char *const kl_metric_names[KL_METRICS + 1];

/* Whether the silhouette needs every pair of rows, and not only the clusters' means. */
static inline bool kl_is_pairwise(kl_metric metric)
{
    return metric == KL_EUCLIDEAN || metric == KL_CITYBLOCK;
}

typedef struct {
    kl_metric metric;  /* under KL_COSINE the k-means is spherical too */
    double singleton;  /* the score of a row alone in its cluster */
    bool skip_missing; /* a row with a NaN gets label -1 and value NaN, not an error */
    bool cannot_skip;  /* the command has no missing=skip to advise */
    int64_t sample;    /* a pairwise metric scores only so many rows, against all; 0 scores all */
    uint64_t seed;     /* of the sample */
    int64_t columns;   /* if not 0, an array that is 1 x columns is one row, and not a vector of that many */
} kl_scoring;

typedef enum { KL_INIT_KMEANS_PLUS_PLUS, KL_INIT_FIRST, KL_INIT_GIVEN } kl_seeding;

/* The names of the seedings before KL_INIT_GIVEN, and then NULL. */
extern const char *const kl_seeding_names[KL_INIT_GIVEN + 1];

typedef enum {
    KL_BY_SILHOUETTE,
    KL_BY_CALINSKI_HARABASZ,
    KL_BY_DAVIES_BOULDIN,
    KL_BY_GAP,
    KL_CRITERIA
} kl_criterion;

/* The criteria's names, which are also their fields' names, and then NULL. */
extern const char *const kl_criterion_names[KL_CRITERIA + 1];

typedef struct {
    const int64_t *ks; /* in any order */
    int64_t k_count;
    kl_seeding seeding;
    kl_value *given; /* centroids; each k starts from the first k */
    int replicates;
    bool refine;
    int64_t iterations;
    double tolerance;
    uint64_t seed;
    kl_scoring scoring;
    kl_criterion criterion;
    int references; /* for KL_BY_GAP */
    bool checks;    /* a sweep gives its verdict */
} kl_fit_options;

kl_status kl_sweep(kl_job *job, kl_value *value, kl_fit_options options, kl_value **out);

/* Like kl_sweep, for exactly one k. */
kl_status kl_kmeans(kl_job *job, kl_value *value, kl_fit_options options, kl_value **out);

/* For each k, how alike the fit of all the rows is to `runs` fits of samples. */
kl_status kl_stability(kl_job *job, kl_value *value, kl_fit_options options, int runs, kl_value **out);

/* Extracts one k's fit from a sweep, in the form of kl_kmeans' result. */
kl_status kl_pick(kl_job *job, kl_value *result, int64_t k, kl_value **out);

typedef struct {
    kl_scoring scoring;
    const char *ignore; /* a label, as text, whose rows are left out; or NULL */
} kl_silhouette_options;

/* Scores each row against its own and its nearest other cluster. Labels are any integers or text. */
kl_status kl_silhouette(kl_job *job, kl_value *value, kl_value *labels, kl_silhouette_options options,
                        kl_value **out);

/* Compares two labellings: adjusted Rand index, normalized mutual information and accuracy. Rows with a
 * missing label in either are left out. */
kl_status kl_agreement(kl_job *job, kl_value *first, kl_value *second, kl_value **out);
