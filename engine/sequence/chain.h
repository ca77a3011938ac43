/* From a user's value to sequences of numbered states. */
#pragma once

#include "engine/sequence/sequence.h"

/* Returns a new reference to an array or to sequences, with a log sorted and split. NULL if the job fails. It
 * chooses the device, for `work` multiply-adds an element. */
kl_value *kl_as_sequences(kl_job *job, kl_value *value, kl_log_keys log, double work);

/* The bounds point into the value, on the host. */
kl_sequence_bounds kl_bounds_of(const kl_value *sequences);

typedef struct {
    kl_value *sequences; /* says where each ends */
    kl_value *states;    /* those that occur, sorted */
    kl_value *codes;     /* the sequences' elements, or others in their place */
    kl_value_rule rule;  /* gives each code's index in `states` */
} kl_chain;

/* Takes over the reference to `sequences`, which may be NULL. Free the chain whatever this returns. */
kl_status kl_chain_of(kl_job *job, kl_value *sequences, kl_chain *chain);

void kl_chain_free(kl_chain *chain);
