/* A timeline as a result, and back. */
#pragma once

#include "engine/core/value.h"

/* Returns a timeline as a result: the `timing` field of every JSON object. */
kl_value *timing_result(kl_job *job, const kl_timeline *timeline);

/* is_one_timing says whether a result is one command's breakdown. timeline_of returns such a result as a
 * timeline with no spans, which borrows from it. */
bool is_one_timing(const kl_value *result);
kl_timeline timeline_of(const kl_value *result);
