/* Tab completion: Readline's side of it. */
#pragma once

#include "app/tui/inventory.h"

/* Installs Readline's completion function, which reads `values`. */
void complete_from(const inventory *values);

/* Sets whether completion may open files. It must not while a command runs on another thread, since HDF5
 * serves one thread at a time. */
void complete_within_files(bool allowed);
