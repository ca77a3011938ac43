/* Atomic file output: a temporary file is written beside the target, synced, and then renamed. */
#pragma once

#include <stdio.h>

#include "engine/core/value.h"

typedef struct {
    FILE *file;
    const char *path;
    char *target, *temporary;
    bool overwrite;
} kl_output;

/* Refuses a path that exists, unless it may be overwritten. */
kl_status kl_check_target(kl_job *job, const char *path, bool overwrite);

/* Close the output whatever this returns. */
kl_status kl_output_open(kl_job *job, const char *path, bool overwrite, kl_output *output);

/* Renames the temporary file to the target, or removes it if the job has failed. */
kl_status kl_output_close(kl_job *job, kl_output *output);

/* Removes the temporary files of all this process's open outputs, for a program that is about to die.
 * Async-signal-safe. */
void kl_remove_temporary_files(void);

/* Writes an array's raw elements in pieces, between which the job can be cancelled. */
kl_status kl_write_elements(kl_job *job, FILE *file, const kl_value *array);
