/* Lloyd's algorithm, for many k-means fits at once. */
#pragma once

#include "engine/cluster/clusterings.h"

typedef enum {
    KL_RUNNING,
    KL_STOPPING, /* awaits its last assignment */
    KL_FINISHED,
    KL_MEASURED /* has its statistics and its inertia */
} kl_fit_state;

typedef struct {
    kl_set set;
    kl_fit_state state;
    int64_t iterations;
    int64_t earlier_iterations; /* of the runs that refinement has since improved on */
    bool converged;
    double inertia; /* about the centroids, and scaled like them */
} kl_fit;

typedef struct {
    kl_clusterings all;
    kl_fit *fits; /* [slot] */
    int count;
} kl_lloyd;

/* Opens a running fit for each k. The centroids are the caller's to set. Close it whatever this returns. */
kl_status kl_lloyd_open(kl_lloyd *lloyd, const kl_points *points, const int32_t *ks, int count);

void kl_lloyd_close(kl_lloyd *lloyd);

/* Starts a fit from its first iteration, at these centroids times `factor`. */
void kl_restart_fit(kl_lloyd *lloyd, kl_fit *fit, const double *centroids, double factor);

typedef struct {
    int64_t iterations;
    double shift; /* a fit stops once its centroids' summed squared shift is no more; scaled like them */
} kl_stop_rule;

/* Turns a tolerance, which is relative to the columns' mean variance, into a rule. */
kl_status kl_stop_rule_for(const kl_points *points, int64_t iterations, double tolerance, kl_stop_rule *rule);

/* `call` may be NULL. It may measure and score the fits that have finished. */
typedef struct {
    void (*call)(void *state);
    void *state;
} kl_iteration_hook;

/* Uploads the centroids, iterates until every fit has finished, and measures them. `nested_step` is 0, or
 * says that the fits are new and have nested seeds (see kl_accumulate_nested). */
kl_status kl_converge(kl_lloyd *lloyd, kl_stop_rule rule, int nested_step, kl_iteration_hook after_each);

/* Takes each fit that is KL_FINISHED to KL_MEASURED. */
kl_status kl_measure_finished(kl_lloyd *lloyd);
