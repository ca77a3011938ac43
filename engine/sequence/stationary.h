/* The stationary distribution of a Markov chain. */
#pragma once

#include "engine/core/value.h"

/* Takes first-order transitions, and returns the share of time that their chain spends in each state in the
 * long run. If there is no single answer, it returns NULL and adds a note that says why. A state that is in
 * no transition gets 0. */
kl_value *kl_stationary(kl_job *job, const kl_value *transitions);
