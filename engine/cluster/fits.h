/* Any number of k-means fits of the same points, which advance together so that each pass over the rows
 * serves them all. */
#pragma once

#include "engine/cluster/cluster.h"
#include "engine/cluster/points.h"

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

/* Labels that the user brought. */
typedef struct {
    kl_value *codes; /* borrowed; NULL if rows are assigned to centroids */
    int32_t ignored; /* a code whose rows get no label */
    bool may_be_missing;
} kl_given_labels;

typedef struct {
    kl_arena arena;
    kl_job *job;
    kl_points *points;
    kl_source source;
    kl_fit *each;
    int count;
    int32_t centroid_count;

    kl_mirror centroids; /* double [centroid][column] */
    bool is_midway;      /* through Lloyd's iterations, when the host's centroids lag behind the device's */
    kl_mirror sets;      /* those that the pass in hand serves */

    /* Until the first assignment, if it is not 0: each fit has the seeds of the one so many before, and more.
     */
    int seed_step;

    /* The clusters' sums, with the sizes and moves after them: over all the ranks, and for this rank's rows.
     * With one rank those are the same. The shifts come after the second. See sums.h. */
    kl_mirror sums, own_sums;
    int64_t *sizes; /* [centroid] */
    int64_t *moved; /* [fit]: rows, in the last assignment */
    double *shifts; /* [centroid]: see kl_update_pass */

    kl_given_labels given;
    bool wide, keeps_labels;
    kl_value *labels; /* [fit][own row]: int32 if wide, else uint8. Current only after kl_gather_labels. */
    kl_mirror label_memory; /* those if they are kept, else [fit][a block's rows] */
    bool has_touched_labels;
    void *labels_before; /* on the device: [fit][a block's rows] */

    /* Of fits that have been measured. */
    kl_mirror means;      /* kl_double_double [centroid][column] */
    kl_mirror clusters;   /* kl_cluster [centroid] */
    double *radii;        /* [centroid]: the mean distance to the mean */
    double *worst_ratios; /* [centroid]: working space for the Davies-Bouldin index */
} kl_fits;

/* No row has a label yet, and the centroids are the caller's to set. Close the fits whatever it returns. */
kl_status kl_fits_open(kl_fits *fits, kl_points *points, const int32_t *ks, int count);

void kl_fits_close(kl_fits *fits);

static inline double *kl_centroid(const kl_fits *fits, const kl_fit *fit, int32_t label)
{
    return (double *)fits->centroids.host + (fit->set.first + label) * fits->points->columns;
}

static inline bool kl_is_own_row(const kl_fits *fits, int64_t row)
{
    return row >= fits->source.own.first && row < fits->source.own.end;
}

/* Puts the sets of the fits whose states lie in from..to on the device. */
kl_sets kl_choose_sets(kl_fits *fits, kl_fit_state from, kl_fit_state to);

/* What assigning rows to those sets costs. */
kl_cost kl_assign_cost(const kl_fits *fits, kl_sets sets);

/* A pass's own cost, with that of making its labels if they are not kept. */
kl_cost kl_cost_with_labels(const kl_fits *fits, kl_sets sets, double work);

/* labels.c */
kl_status kl_labels_open(kl_fits *fits);

/* Where a block's labels go on the device; and one fit's, with their twin on the host. */
kl_labels kl_place_for_labels(const kl_fits *fits, kl_block block);
kl_mirror kl_mirror_of_labels(const kl_fits *fits, int32_t slot, kl_block block);

/* Each puts them there. The second gives how many rows it left out for a missing value or label. */
void kl_assign_block(kl_fits *fits, kl_sets sets, kl_block block);
int64_t kl_take_given_labels(kl_fits *fits, kl_block block);

/* A block's labels in those sets, as of their last assignment. */
kl_labels kl_labels_of_block(kl_fits *fits, kl_sets sets, kl_block block);

/* Makes `labels` current for the fits that have finished. */
kl_status kl_gather_labels(kl_fits *fits);

static inline kl_labels kl_host_labels(const kl_fits *fits)
{
    return (kl_labels){fits->labels->data, fits->labels->shape[1], fits->wide};
}

/* The same for every rank's rows, as a new reference. */
kl_value *kl_labels_of_all_ranks(kl_fits *fits);

/* Whether a result is to hold what it has for each row, and not to replay it (replay.h). */
bool kl_results_hold_rows(const kl_fits *fits, int64_t bytes_a_row);

/* Starts a fit, afresh or again, from these centroids times `factor`. */
void kl_start_fit(kl_fits *fits, kl_fit *fit, const double *centroids, double factor);

/* On the host and on the device. */
void kl_put_centroid_on_row(kl_fits *fits, const kl_fit *fit, int32_t label, int64_t row);

/* Finishes a lone fit with the labels that were given. Gives how many rows are left out as missing. */
int64_t kl_fits_take_labels(kl_fits *fits, kl_given_labels given);

/* Runs kl_sample_pass on the first `seeds` of one fit's centroids, as they are on the device. Any `distances`
 * are for all this rank's rows. The winner's row is -1 if none can win. */
kl_candidate kl_draw_row(kl_fits *fits, const kl_fit *fit, int32_t seeds, kl_sample_pass pass);

/* One fit as `kmeans` reports it. It must be measured, and its labels gathered if `holds_labels`. */
kl_value *kl_fit_result(kl_fits *fits, const kl_fit *fit, bool holds_labels, bool copies_labels);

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
