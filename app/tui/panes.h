/* Draws the workbench on a canvas of cells. */
#pragma once

#include "app/tui/layout.h"
#include "app/tui/shared_state.h"

/* The UI thread's own state. */
typedef struct {
    view view;
    int scroll;        /* rows back from the transcript's end */
    int64_t text_from; /* the shared UI state's, when it was last drawn */
    bool holds_start;  /* keeps that text's start in view, until a key scrolls */
    int figures_back;  /* from the newest */
    viewport page;     /* of the figure that is shown */
    int64_t paged;     /* that figure's number, so that another starts at its first page */
    inventory values;
    const char *prompt, *line;
    int point; /* the cursor, in bytes of the line */

    /* Left by the last drawing. */
    screen_layout layout;
    int cursor_x, cursor_y;
} viewpoint;

/* Draws every pane, and clamps `scroll` and `figures_back`. The caller holds `shared->lock`. */
void draw_workbench(cell_canvas *sheet, const shared_state *shared, viewpoint *from);
