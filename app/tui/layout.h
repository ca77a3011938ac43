/* Where each pane goes on a screen of a given size. */
#pragma once

#include <stdbool.h>

/* A pane that is hidden for lack of room has height 0. */
typedef struct {
    int x, y, width, height;
} pane;

typedef enum { VIEW_ALL, VIEW_PLOT, VIEW_TRANSCRIPT, VIEWS } view;

typedef struct {
    pane status, plot, values, timing, transcript, keys, prompt, hint;
} screen_layout;

typedef struct {
    int width, height;
    view view;
    int prompt_rows, value_count;     /* what the prompt and the values pane would like to show */
    int timing_rows, max_timing_rows; /* what the timing pane needs, and what it could use */
} layout_request;

/* As the screen shrinks the side panes go first, then the hint, the keys, the transcript and the status line.
 * The plot and the prompt go last. */
screen_layout lay_out_screen(layout_request asked);
