/* How a file is matched to a format: by its content, then by its name. */
#pragma once

#include "formats/formats.h"
#include "formats/input.h"

/* Returns the format, which is that of the options if they give one. Fails the job if the file is of a kind
 * that cannot be read. */
kl_format kl_detect_format(kl_job *job, const kl_input *input, const kl_load_options *options);

/* Whether the file could be what `other` says, though it was detected as `detected`. */
bool kl_could_be(const kl_input *input, kl_format detected, kl_format other);
