/* Sparse counts: sorted keys, run-length encoded. */
#pragma once

#include "engine/count/count.h"

/* Distinct values, as rising integer keys, and their counts. */
typedef struct {
    kl_value *keys, *counts; /* vectors, which may be longer than `length` */
    int64_t length, missing;
    int64_t dropped; /* rare values that are left out */
} kl_runs;

/* Returns room for so many runs, with a length of 0. */
kl_runs kl_new_runs(kl_job *job, int64_t capacity);

/* Adds `more` to `runs`, which may start as zeros, and frees it. */
void kl_merge_runs(kl_job *job, kl_runs *runs, kl_runs more);

/* Counts values that are too far apart for a table. `range` is the array's min to max. If `top` is set, the
 * runs need only include so many of the commonest. */
kl_status kl_find_runs(kl_job *job, kl_value *array, kl_range range, int64_t top, kl_runs *runs);

void kl_runs_free(kl_runs *runs);

/* Returns a vector's first `length` elements, sharing its memory unless that would keep much more alive. */
kl_value *kl_head_of(kl_job *job, kl_value *vector, int64_t length);

/* Returns the places of the `top` largest of so many counts, largest first, and ties in their order. `top` is
 * at most `length`. Free it with kl_free. */
int64_t *kl_commonest(kl_job *job, const int64_t *counts, int64_t length, int64_t top);

/* Replaces two vectors of 64-bit values and their counts by their `top` commonest, in that order. Ties keep
 * their order. */
void kl_keep_commonest(kl_job *job, kl_value **values, kl_value **counts, int64_t top);
