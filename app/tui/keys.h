/* The keys that scroll the transcript, page the figure and change the view. */
#pragma once

#include "app/tui/panes.h"

/* Call this before Readline reads ~/.inputrc, so that the user can rebind the keys or their commands. */
void bind_keys(viewpoint *of, shared_state *with);

/* Scrolls the transcript to so many rows before its end. */
void scroll_to(viewpoint *of, int rows_back);
