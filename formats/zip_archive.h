/* Opens a zip archive, as .npz and .xlsx files are. */
#pragma once

#include <zip.h>

#include "formats/input.h"

/* Returns an archive for zip_discard, or NULL with the job failed. `kind` is like "a .npz file". */
zip_t *kl_open_zip(kl_job *job, const kl_input *input, const char *kind);
