/* What the command line asks to be run before any prompt: files to load, scripts, and the demo. */
#pragma once

#include "app/arguments.h"

exit_status run_startup(session *in, const arguments *asked);
