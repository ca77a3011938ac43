/* Timelines in the Chrome trace format, which Perfetto opens. */
#pragma once

#include <stdio.h>

#include "engine/core/timeline.h"

typedef struct {
    char command[32];
    kl_timeline timeline;
} timed_command;

void write_json_trace(FILE *out, const timed_command *commands, int count, const char *tag);
