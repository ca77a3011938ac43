/* Builds values of the kind KL_SEQUENCES, and spells them. Each function returns NULL if the job fails. */
#pragma once

#include "engine/core/value.h"

/* Makes a new vector into sequences. Takes over both references. `starts` ends in the vector's length. */
kl_value *kl_cut_into_sequences(kl_job *job, kl_value *elements, kl_value *starts);

/* Makes a sequence of each vector in a list. Those that are not empty must be all text, or all numbers. */
kl_value *kl_joined_sequences(kl_job *job, const kl_value *list);

/* Returns a matrix of text with a table's cells, in one list of symbols. A column of numbers is taken as
 * missing. */
kl_value *kl_text_matrix(kl_job *job, const kl_value *table);

/* Each sequence as one string, with ? where a symbol is missing. FASTA's letters are joined, and other
 * symbols have spaces between them. `limit` 0 takes all. */
kl_value *kl_spelled_sequences(kl_job *job, const kl_value *sequences, int64_t limit);
