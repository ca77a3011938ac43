/* What k-means and HDBSCAN each find in a sample, from which `cluster` chooses its method. */
#pragma once

#include "engine/cluster/separation.h"
#include "engine/hierarchy/condensed_tree.h"

enum { KL_USUAL_MIN_SIZE = 15, KL_USUAL_MIN_SAMPLES = 5 };

typedef struct {
    int64_t rows;   /* in the sample */
    kl_value *fits; /* a list of its k-means fits, which the caller releases */

    int32_t best_k; /* by the silhouette; 1 if the rows are too few to try more */
    kl_separation best;
    int32_t separate_k; /* the largest k that has only separate clusters, or 0 */

    int32_t dense_k;  /* HDBSCAN's clusters, if each is far denser than the gaps round it; or 0 */
    int64_t min_size; /* the least that gives such clusters */
    double agreement; /* the adjusted Rand index of those and separate_k's, if they are as many */
} kl_survey;

/* The options of a plain `kmeans` or `sweep`. */
kl_fit_options kl_usual_fit(const int64_t *ks, int64_t count);

kl_survey kl_survey_groups(const kl_points *points);

/* The sample's last fit of k clusters, or NULL. Its centroids are scaled as the points are. */
kl_value *kl_surveyed_fit(const kl_survey *survey, int64_t k);

/* The next min_size to try after this one. */
static inline int64_t kl_larger_size(int64_t min_size)
{
    return min_size + min_size / 3;
}
