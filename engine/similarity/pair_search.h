/* The pairs of rows whose cosines pass a bar, found a band of rows at a time (see
 * kernels/similarity/cosine.h). */
#pragma once

#include "engine/core/source.h"

typedef struct {
    kl_cosine_operand on_device;
    const kl_length *lengths; /* on the host */
} kl_measured_rows;

/* Measures `count` rows of an array as `dtype`, and packs them if they are to be screened. `picks` may be
 * NULL. A row that is not finite is an error. */
kl_measured_rows kl_measure_rows(kl_arena *arena, kl_value *array, kl_dtype dtype, int32_t *picks,
                                 int64_t count, bool packs);

typedef struct {
    kl_cosine_filter_pass filter; /* its window and bars */
    const int32_t *terms;         /* these two as in kl_recheck_pass */
    kl_word_rule rule;

    /* Is given some rows' links, in order. They are on the device, and last until it returns. */
    void (*take)(void *state, const kl_pair_range *rows, const kl_coo_entry *entries, int32_t count);
    void *state;
} kl_pair_search;

kl_status kl_find_pairs(kl_job *job, kl_pair_search search);
