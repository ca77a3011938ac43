/* Any number of k-means fits of the same points, which advance together so that each pass over the rows
 * serves them all. */
#pragma once

#include "engine/cluster/cluster.h"
#include "engine/cluster/points.h"
#include "engine/data/columns.h"

typedef enum {
    KL_RUNNING,
    KL_STOPPING, /* awaits its last assignment */
    KL_FINISHED,
    KL_MEASURED, /* has its means, scatters and inertia */
    KL_CHOSEN,   /* awaits its scores */
    KL_SCORED
} kl_fit_state;

typedef struct {
    kl_set set;
    kl_fit_state state;
    int64_t iterations;
    bool converged;
    double inertia; /* about the centroids, scaled like them */
    double scores[KL_CRITERIA];
    double silhouette_error, gap_error; /* standard errors, of a sample and of the references */
} kl_fit;

typedef struct {
    kl_arena arena;
    kl_job *job;
    kl_points *points;
    kl_source source;
    kl_fit *each;
    int count;
    int32_t centroid_count;

    kl_mirror centroids; /* double [centroid][column] */
    kl_mirror totals;    /* int64: the three below, end to end */
    int64_t *sums, *sizes, *moved;
    kl_mirror sets; /* those that the pass in hand serves */

    kl_value *labels; /* [fit][row]: uint8 or int32. On a GPU it is current only after kl_pull. */
    kl_mirror label_memory;
    bool has_touched_labels;
    void *labels_before; /* on the device: [fit][a block's rows] */

    /* Of fits that have been measured. */
    kl_mirror means;    /* kl_mean [column][centroid] */
    kl_mirror clusters; /* kl_cluster [centroid] */
    double *radii;      /* [centroid]: the mean distance to the mean */
} kl_fits;

/* No row has a label yet, and the centroids are the caller's to set. Close the fits whatever it returns. */
kl_status kl_fits_open(kl_fits *fits, kl_points *points, const int32_t *ks, int count);

void kl_fits_close(kl_fits *fits);

static inline double *kl_centroid(const kl_fits *fits, const kl_fit *fit, int32_t label)
{
    return (double *)fits->centroids.host + (fit->set.first + label) * fits->points->columns;
}

/* The mean of a cluster that is not empty. */
kl_mean kl_mean_of(const kl_fits *fits, int32_t centroid, int64_t column);

/* Puts the sets of the fits whose states lie in from..to on the device. */
kl_sets kl_choose_sets(kl_fits *fits, kl_fit_state from, kl_fit_state to);

/* The clusters in those sets, all told. */
double kl_clusters_in(kl_sets sets);

/* The labels from a row on, on the device. */
kl_labels kl_labels_from(const kl_fits *fits, int64_t row);

static inline kl_labels kl_host_labels(const kl_fits *fits)
{
    return (kl_labels){fits->labels->data, fits->points->rows, fits->labels->dtype != KL_UINT8};
}

/* Starts a fit, afresh or again, from these centroids times `factor`. */
void kl_start_fit(kl_fits *fits, kl_fit *fit, const double *centroids, double factor);

/* A pass that brings `totals` up to date with the labels. `before` is as in kl_move_pass. */
kl_move_pass kl_move_pass_for(const kl_fits *fits, kl_sets sets, int64_t first_row, void *before);

/* Finishes every fit with the labels that the caller has put in `labels`. */
kl_status kl_fits_take_labels(kl_fits *fits);

/* Runs kl_draw_pass on one fit's labels and centroids, as they are on the device. -1 if no row can win. */
int64_t kl_draw_row(kl_fits *fits, const kl_fit *fit, kl_draw_pass pass);

/* One fit as `kmeans` reports it. It must be measured, and the labels pulled. */
kl_value *kl_fit_result(kl_fits *fits, const kl_fit *fit, bool copy_labels);

/* seed.c: sets the centroids. Fit i is replicate i % options->replicates of its k, and k never falls. */
kl_status kl_seed(kl_fits *fits, const kl_fit_options *options);

/* lloyd.c */
typedef struct {
    int64_t iterations;
    double shift; /* a fit stops once its centroids' summed squared shift is no more; scaled like them */
} kl_stop_rule;

/* Turns a tolerance, which is relative to the columns' mean variance, into a rule. */
kl_status kl_stop_rule_for(kl_points *points, int64_t iterations, double tolerance, kl_stop_rule *rule);

/* One iteration of every fit that has not finished. It takes the job's progress no further than `until`.
 * False once there is none, or the job has failed. */
bool kl_iterate(kl_fits *fits, kl_stop_rule rule, double until);

/* Iterates until every fit has finished, and measures them. */
kl_status kl_converge(kl_fits *fits, kl_stop_rule rule, double until);

/* refine.c: improves the `count` measured fits in `best`, whose k rise. None gets worse, and inertia falls
 * with k. */
kl_status kl_refine(kl_fits *fits, kl_fit *const *best, int count, kl_stop_rule rule, uint64_t seed,
                    double until);

/* gap.c: gives those fits their gaps, from references that are fitted as they were. */
kl_status kl_find_gaps(kl_points *points, kl_fit *const *best, int count, kl_fit_options options);

/* scores.c: measures the finished fits. */
kl_status kl_measure(kl_fits *fits);

/* Each row's silhouette and nearest other cluster, for a single fit. */
typedef struct {
    double *values;
    void *neighbors; /* as wide as the fit's labels */
} kl_row_scores;

/* Gives the chosen fits their silhouettes. `rows` may be NULL. */
kl_status kl_score(kl_fits *fits, kl_scoring scoring, const kl_row_scores *rows);

/* What a pairwise metric adds to the work for each element, as kl_points_open takes it. */
double kl_pair_work(const kl_value *value, kl_scoring scoring);

/* pairs.c: the same for a pairwise metric. */
kl_status kl_score_by_pairs(kl_fits *fits, kl_scoring scoring, const kl_row_scores *rows);

/* Gives a measured fit the scores that need only its clusters' means and spreads. */
void kl_score_by_means(const kl_fits *fits, kl_fit *fit);
