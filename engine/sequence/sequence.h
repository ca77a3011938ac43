/* Analyses of sequences of states. A vector is one sequence, and each row of a matrix or of a table of text
 * is its own. No window of states spans two sequences, or holds a missing state. */
#pragma once

#include "engine/count/count.h"

/* The columns that make a vector of states an event log. Either may be NULL. */
typedef struct {
    kl_value *ids;   /* each id's events are a sequence */
    kl_value *times; /* numbers or dates, which order a sequence; ties keep the rows' order */
} kl_log_keys;

typedef struct {
    kl_range range;
    int order;
    int64_t lag;
    kl_log_keys log;
} kl_transitions_options;

kl_status kl_transitions(kl_job *job, kl_value *value, kl_transitions_options options, kl_value **out);

typedef struct {
    const int64_t *orders; /* rising */
    int64_t order_count;
    kl_log_keys log;
} kl_markov_options;

/* Scores a Markov chain of each order by BIC, on the positions that have a context of the highest. */
kl_status kl_markov(kl_job *job, kl_value *value, kl_markov_options options, kl_value **out);

/* Lists the states that may follow some, given by name, in a result of kl_transitions. Only the last `order`
 * of them matter. */
kl_status kl_predict(kl_job *job, const kl_value *transitions, const char *const *after, int64_t count,
                     kl_value **out);

typedef struct {
    int k;
    bool is_canonical;
    int64_t top; /* 0 lists all */
    kl_log_keys log;
} kl_kmers_options;

kl_status kl_kmers(kl_job *job, kl_value *value, kl_kmers_options options, kl_value **out);
