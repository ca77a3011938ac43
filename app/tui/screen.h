/* The terminal under ncurses. It only shows cells; Readline reads the keys. */
#pragma once

#include "app/render/cells.h"

/* Starts ncurses, and sets `appearance->coloured`. Returns false if the terminal does not support it. */
bool screen_open(look *appearance);
void screen_close(void);

/* Restores the terminal's normal mode, as is needed before a suspension. */
void screen_leave(void);

/* Takes the terminal as it now is, whatever its size or state, for the next screen_show to paint afresh. */
void screen_retake(void);

int screen_width(void);
int screen_height(void);

void screen_show(const cell_canvas *sheet, int cursor_x, int cursor_y);
