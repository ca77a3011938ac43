/* Counts every window of so many states in a row: a sequence's k-mers, or a Markov chain's contexts with
 * their next states. */
#pragma once

#include "engine/count/runs.h"
#include "engine/sequence/chain.h"

typedef struct {
    int length;
    bool is_canonical; /* as in kl_window_keys_pass */
    int64_t top;       /* if set, `windows` need only include so many of the commonest, ties by key */
} kl_window_options;

typedef struct {
    kl_runs windows;  /* by kl_window_keys_pass's keys */
    kl_runs spectrum; /* how many distinct windows have each count */
    int64_t total, distinct;
    int64_t missing; /* windows that are left out because they hold a missing state */
} kl_window_counts;

/* Returns `states` to the power of `length`: how many different windows there can be. */
uint64_t kl_possible_windows(uint64_t states, int64_t length);

/* Returns the length of the longest window whose keys fit 64 bits. */
int kl_longest_window(int64_t states);

/* The job must not share rows among ranks. Free the counts whatever this returns. */
kl_status kl_count_windows(kl_job *job, const kl_chain *chain, kl_window_options options,
                           kl_window_counts *counts);

void kl_window_counts_free(kl_window_counts *counts);
