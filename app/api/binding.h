/* Turns kl_run's arguments and options into a statement, so that the shell's own parser checks them. */
#pragma once

#include "app/shell/call.h"

/* Returns `typed` with the options put after the command's name, and the arguments at the end. Each value
 * among them gets a name in the session's `arguments`, which the caller clears. The statement lasts as long
 * as the call and `typed`. */
statement bind_statement(call *in, const statement *typed, const kl_argument *arguments,
                         const kl_option *options);
