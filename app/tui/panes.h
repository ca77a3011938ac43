/* Draws the workbench on a canvas of cells. */
#pragma once

#include "app/tui/layout.h"
#include "app/tui/shared_state.h"

/* What the screen's own thread knows. */
typedef struct {
    view view;
    int scroll;        /* rows back from the transcript's end */
    int64_t text_from; /* the board's, when it was last drawn */
    bool holds_start;  /* of that text in view, until a key scrolls */
    int figures_back;  /* from the newest */
    inventory values;
    const char *prompt, *line;
    int point; /* the cursor, in bytes of the line */

    /* Left by the last drawing. */
    screen_layout layout;
    int cursor_x, cursor_y;
} viewpoint;

/* The caller holds the board's lock. It brings `scroll` and `figures_back` within their limits. */
void draw_workbench(cell_canvas *sheet, const shared_state *shared, viewpoint *from);
