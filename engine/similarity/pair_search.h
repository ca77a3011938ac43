/* Finds the pairs of rows whose cosines pass a threshold, a band of rows at a time, by a low-precision filter
 * and a float64 recheck (see kernels/similarity/cosine.h). */
#pragma once

#include "engine/similarity/pair_rows.h"

typedef struct {
    kl_cosine_filter_pass filter; /* the caller sets its range and thresholds */
    const int32_t *terms;         /* these four as in kl_recheck_pass */
    kl_term_weighting rule;
    kl_distance_operands originals;
    const int32_t *column_ids;

    /* Receives each batch of rows' COO entries, in order. They are on the device, and last until it
     * returns. */
    void (*take)(void *state, const kl_pair_range *rows, const kl_coo_entry *entries, int32_t count);
    void *state;
} kl_pair_search;

kl_status kl_find_pairs(kl_job *job, kl_pair_search search);
