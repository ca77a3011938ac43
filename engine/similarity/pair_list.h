/* The pairs whose score is above a threshold, gathered on the host. */
#pragma once

#include "engine/core/memory.h"
#include "engine/core/value.h"

typedef struct {
    kl_job *job;
    double threshold;
    bool is_symmetric; /* only pairs whose column is less than their row are kept, and they are then turned
                          round */
    kl_coo_entry *entries; /* from kl_allocate, for the caller to free */
    int64_t count;
} kl_pair_list;

/* Keeps those that pass of some entries on the device, whose rows and columns count from the given ones. */
void kl_keep_entries(kl_pair_list *list, const kl_coo_entry *entries, int64_t count, int64_t first_row,
                     int64_t first_column);

/* Keeps those that pass of one row's scores on the host. */
void kl_keep_scores(kl_pair_list *list, const double *scores, int64_t count, int64_t row,
                    int64_t first_column);

/* Gathers all ranks' pairs, and adds the fields pairs, row, column and score, in order of row and column. */
void kl_report_pairs(kl_pair_list *list, kl_value *result);
