/* Text that is written to a stream, and becomes a result's field. */
#pragma once

#include <stdio.h>

#include "engine/core/value.h"

typedef struct {
    FILE *file;
    char *text;
    size_t length;
} capture;

/* Returns the stream, or NULL with the job failed. Close the capture either way. */
FILE *open_capture(kl_job *job, capture *opened);

/* Adds the text, if there is any, to `result`, which may be NULL. */
void close_capture(kl_job *job, capture *closed, kl_value *result, const char *field);
