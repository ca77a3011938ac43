/* Words that are not what the command table or the workspace has. Each function fails the call with what was
 * probably meant. */
#pragma once

#include "app/shell/call.h"

/* `second` is the word after, or NULL. */
kl_status refuse_command(call *to, const char *first, const char *second);

kl_status refuse_option(call *to, const char *text, int length);

/* Does nothing if there are as many arguments as the command takes. */
void check_arguments(call *to);

/* Does nothing unless the file is absent, and one beside it has nearly its name. */
void check_spelling_of_path(call *to, const char *path);

/* `name` is the part of the text before any dot. */
void refuse_value(call *to, const char *text, const char *name);
