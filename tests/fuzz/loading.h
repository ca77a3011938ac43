/* What the targets that load files share. Each aborts if a failure has no message, or if memory stays
 * counted. */
#pragma once

#include "formats/formats.h"

/* Begins a job on one thread, with little memory. */
void begin_fuzzed_job(kl_job *job, kl_context *context);

/* Reads the cells of `value`, which may be NULL, releases it, and ends the job. */
void end_fuzzed_job(kl_job *job, kl_value *value);

/* Loads the bytes as a file. */
kl_value *load_bytes(kl_job *job, const void *bytes, size_t size, kl_load_options options);
