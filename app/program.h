/* The whole program, for kloupe and kloupe-mpi. */
#pragma once

#include "app/shell/session.h"

/* With `ranks` NULL it runs as a single process, and may open a prompt. */
exit_status run_program(int count, char **words, const kl_communicator *ranks);
