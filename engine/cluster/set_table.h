/* The centroid sets of one job: where each set's clusters lie in the arrays that all the sets share, and
 * which sets the current pass serves. A set's slot is its index in the table. */
#pragma once

#include "engine/core/memory.h"

typedef struct {
    kl_job *job;
    kl_sets all; /* has only its host list: a pass needs kl_select_all_sets */
    int32_t largest_k;
    kl_mirror selection;
} kl_set_table;

kl_status kl_set_table_open(kl_set_table *table, kl_arena *arena, const int32_t *ks, int count);

typedef bool kl_set_test(const void *state, kl_set set);

/* Puts on the device the sets of `among` that pass the test. The selection lasts until the next is made, and
 * may itself be the next `among`. */
kl_sets kl_select_sets(kl_set_table *table, kl_sets among, kl_set_test *test, const void *state);

kl_sets kl_select_all_sets(kl_set_table *table);
