/* The full-screen workbench. This thread only draws and reads keys; a worker runs the commands. */
#pragma once

#include "app/arguments.h"

/* Runs what the command line asks for, and then whatever is typed. Returns false, having done nothing, if the
 * terminal cannot show the workbench. */
bool run_workbench(session *in, const arguments *startup);
