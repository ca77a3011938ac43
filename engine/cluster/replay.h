/* A fit's results for each row, as supplied arrays (core/supply.h) that are worked out again for whichever
 * rows are wanted. They stand in where the rows are not in one memory, and keep the points alive. */
#pragma once

#include "engine/cluster/fits.h"

typedef enum { KL_REPLAY_LABELS, KL_REPLAY_VALUES, KL_REPLAY_NEIGHBORS } kl_replayed;

/* Labels and neighbours are int32, with -1 for none. For the last two the fit must be measured. */
kl_value *kl_replay(const kl_fits *fits, const kl_fit *fit, kl_replayed what, double singleton);
