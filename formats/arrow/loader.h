/* Loads the module that links Apache Arrow. */
#pragma once

#include "engine/core/job.h"
#include "formats/arrow/module/module.h"

/* Returns the module, which stays loaded. NULL, with the job failed, if it is absent; `path` is the file that
 * needs it. */
const kl_arrow_module *kl_load_arrow_module(kl_job *job, const char *path);
