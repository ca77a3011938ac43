/* Tab completion, from the command table, the values and the files. */
#pragma once

#include "app/shell/command.h"
#include "app/tui/inventory.h"

/* Installs Readline's completion function, which reads `values`. */
void complete_from(const inventory *values);

/* Returns the command of the statement that the line's first `length` bytes end in, or NULL. */
const command *command_being_typed(const char *line, int length);

/* Sets whether completion may open files. It must not while a command runs on another thread, since HDF5
 * serves one thread at a time. */
void complete_within_files(bool allowed);
