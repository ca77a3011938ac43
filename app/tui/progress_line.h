/* A progress bar on standard error, for work that takes a while, if that is a terminal. */
#pragma once

#include "app/shell/session.h"

typedef struct {
    const session *session;
    bool on_terminal, showing;
    double drawn_ms;
} progress_line;

/* Makes `line` the session's audience, which is told of progress and warnings. */
void progress_line_attach(progress_line *line, session *to);

/* Like "64%  0.4 s left". */
kl_small_string format_progress(double share, double elapsed_ms);
