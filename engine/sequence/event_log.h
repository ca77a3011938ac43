/* Sorts a log of events into one sequence for each id. */
#pragma once

#include "engine/sequence/sequence.h"

/* Returns sequences in memory, or NULL if the job fails. An event with no id or no time is left out, with a
 * note. It chooses the device, for its own work and `work` more multiply-adds an event. */
kl_value *kl_sequences_of_log(kl_job *job, kl_value *states, kl_log_keys log, double work);
