/* Titles' subjects: the names of the data that a result was made from. */
#pragma once

#include "app/shell/call.h"

/* Joins the words that are not options, like "x, s.labels", and adds what by= names. */
kl_small_string subject_of_words(const word *words, int count, const char *separator);

/* Returns the subject of a result, from the command that made it. It is empty if that is not known. */
kl_small_string subject_of_result(session *in, const kl_value *result);

/* Returns a result's natural figure, which the caller frees; or NULL if it has none that reads at most
 * `max_elements`. `made_by` is the running command, for a partial result. A failure here fails no command. */
figure *figure_or_none(session *in, kl_value *result, const char *made_by, int64_t max_elements);
