/* HDBSCAN. */
#pragma once

#include "engine/hierarchy/condensed_tree.h"

typedef struct {
    int64_t min_size, min_samples;
    kl_metric metric;  /* KL_EUCLIDEAN or KL_COSINE */
    bool labels_noise; /* noise takes its nearest labelled row's label */
} kl_hdbscan_options;

/* The columns of a result's hidden field `tree`, which has a row for each branch. Birth and death are
 * distances, and the label is -1 unless the branch is in a cluster. */
enum {
    KL_BRANCH_PARENT,
    KL_BRANCH_SIZE,
    KL_BRANCH_BIRTH,
    KL_BRANCH_DEATH,
    KL_BRANCH_LABEL,
    KL_BRANCH_COLUMNS
};

kl_status kl_hdbscan(kl_job *job, kl_value *value, kl_hdbscan_options options, kl_value **out);

/* Returns a result's `tree`. `numbers` are the chosen branches' labels. */
kl_value *kl_tree_matrix(const kl_index *index, const kl_condensed_tree *tree, const int32_t *numbers);

/* Returns each row's chosen branch as int32, or -1 for noise that keeps no label. */
kl_value *kl_branch_labels(kl_index *index, const kl_condensed_tree *tree, bool labels_noise);
