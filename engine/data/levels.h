/* A text column's levels: the symbols that its cells hold. Rows that were chosen from a longer column keep
 * all of its symbols, so some may be in no cell. */
#pragma once

#include "engine/core/value.h"

/* Returns how many cells hold each symbol, for kl_free. */
int64_t *kl_cells_of_symbols(kl_job *job, const kl_value *texts);

/* Returns a new reference to an array of text. Whole numbers are spelled, with their symbols in their order
 * as numbers. */
kl_value *kl_as_texts(kl_job *job, kl_value *array);
