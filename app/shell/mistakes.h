/* Error messages for unknown commands, options, files and values. Each function fails the call, and suggests
 * what was probably meant. */
#pragma once

#include "app/shell/call.h"

/* `second` is the word after `first`, or NULL. */
kl_status refuse_command(call *to, const char *first, const char *second);

kl_status refuse_option(call *to, const char *text, int length);

/* Fails the call if it has too few or too many arguments, or if one is --help or -h. */
void check_arguments(call *to);

/* Fails the call only if the file is absent and another in its directory has nearly the same name. */
void check_spelling_of_path(call *to, const char *path);

/* `name` is the part of the text before any dot. */
void refuse_value(call *to, const char *text, const char *name);
