/* Counts windows in a dense table. The device counts those of all the sequences laid end to end. The few that
 * span two sequences are then taken out again on the host, so that the kernel need not know where any
 * sequence ends. */
#pragma once

#include "engine/core/value.h"

typedef struct {
    kl_sequence_bounds sequences;
    kl_value *array; /* their elements, or codes for them */
    kl_window_rule rule;
} kl_window_table;

/* A rule of order 0 must have lag 1. */
kl_count_pass kl_window_pass(kl_window_rule rule);

/* The `amend` of kl_tally_hooks, for a plan that starts with a kl_window_table. It subtracts the windows that
 * start in this rank's part and span two sequences. */
void kl_remove_crossings(kl_job *job, uint64_t *table, const void *plan);
