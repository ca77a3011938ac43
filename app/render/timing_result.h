/* A timeline as a result, and back. */
#pragma once

#include "engine/core/value.h"

/* A timeline as the `timing` of every JSON object has it. */
kl_value *timing_result(kl_job *job, const kl_timeline *timeline);

/* Whether a result is one command's breakdown; and that as a timeline with no spans, which borrows from it.
 */
bool is_one_timing(const kl_value *result);
kl_timeline timeline_of(const kl_value *result);
