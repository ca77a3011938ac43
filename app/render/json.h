/* Values as JSON. NaN and the infinities are null, and numbers read back exactly. */
#pragma once

#include <stdio.h>

#include "engine/core/value.h"

void write_json_string(FILE *out, const char *text);

/* An array as nested lists, a result as an object. A cancelled job cuts a long array short. */
void write_json_value(const kl_job *job, FILE *out, const kl_value *value);

/* Writes `,"name":value` for each field that is not long or hidden. */
void write_json_fields(const kl_job *job, FILE *out, const kl_value *result);

/* Timelines in the Chrome trace format, which Perfetto opens. */
typedef struct {
    char command[32];
    kl_timeline timeline;
} timed_command;

void write_json_trace(FILE *out, const timed_command *commands, int count, const char *tag);
