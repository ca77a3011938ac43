/* Writes JSON. */
#pragma once

#include <stdio.h>

#include "engine/core/value.h"

void kl_write_json_string(FILE *out, const char *text);

/* Arrays are nested lists. NaN and the infinities are null. Long and hidden fields are left out. */
void kl_write_json_value(kl_job *job, FILE *out, const kl_value *value);

/* Writes a container's fields, each after a comma. */
void kl_write_json_fields(kl_job *job, FILE *out, const kl_value *result);
