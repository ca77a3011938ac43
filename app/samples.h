/* The sample data, wherever the program was built or installed. */
#pragma once

#include "app/shell/session.h"

/* Returns the sample folder's absolute path, or NULL if it is not found. */
const char *samples_folder(void);

/* Returns "SAMPLES=PATH", to define $SAMPLES. samples_folder must have succeeded first. */
char *samples_definition(void);

exit_status say_samples_are_missing(void);
