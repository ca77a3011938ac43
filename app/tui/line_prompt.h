/* A Readline prompt that scrolls like a shell's. */
#pragma once

#include "app/shell/session.h"

exit_status run_line_prompt(session *in);
