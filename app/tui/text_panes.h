/* The panes that wrap text: the transcript, the prompt and its hint. */
#pragma once

#include "app/tui/panes.h"

int prompt_rows(const viewpoint *from, int width);

void draw_transcript(cell_canvas *sheet, const transcript *lines, viewpoint *from);

/* Draws the prompt and the typed line, and places the cursor. */
void draw_prompt(cell_canvas *sheet, viewpoint *from);

/* Draws the usage of the command being typed; or, with the transcript out of sight, its last line. */
void draw_hint(cell_canvas *sheet, const transcript *lines, const viewpoint *from);

/* Returns the `scroll` that puts line `number` at the top of the pane. */
int scroll_to_line(const transcript *lines, int64_t number, pane at);
