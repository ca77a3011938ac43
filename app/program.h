/* The whole program, for kloupe and kloupe-mpi. */
#pragma once

#include "app/shell/session.h"

/* `ranks` NULL runs alone, and may open a prompt. */
exit_status run_program(int count, char **words, const kl_communicator *ranks);
