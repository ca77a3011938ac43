/* Tab completion, from the command table, the values and the files. */
#pragma once

#include "app/shell/command.h"
#include "app/tui/inventory.h"

/* Gives Readline its completion function. */
void complete_from(const inventory *values);

/* The command of the statement that the line's first `length` bytes end in, or NULL. */
const command *command_being_typed(const char *line, int length);

/* While a command runs on another thread, no file may be opened here: HDF5 serves one thread at a time. */
void complete_within_files(bool allowed);
