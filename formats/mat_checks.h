/* The checks of a MAT file, up to version 7, that matio does not make. */
#pragma once

#include "formats/input.h"

/* Refuses a truncated file, which matio would take for one with fewer variables. */
kl_status kl_check_mat_size(kl_job *job, const kl_input *input);

/* Checks the checksums of those variables from `first` to `end`, in the file's order, that are compressed. */
kl_status kl_check_mat_variables(kl_job *job, const kl_input *input, int64_t first, int64_t end);
