/* A canvas of character cells: eighth blocks for bars and braille for curves, or plain ASCII. */
#pragma once

#include <stdint.h>
#include <stdio.h>

#include "app/render/canvas.h"

typedef struct {
    char text[16]; /* empty in the second half of a wide character */
    uint8_t ink;
    int8_t shade; /* of its background, or NO_SHADE */
    uint8_t dots; /* of braille */
} cell;

typedef struct {
    bool ascii, coloured;
} look;

typedef struct {
    canvas canvas;
    look look;
    cell *cells; /* [height][width] */
} cell_canvas;

/* Returns false if there is no memory. */
bool cells_open(cell_canvas *sheet, int width, int height, look look);

void cells_close(cell_canvas *sheet);

void cells_print(const cell_canvas *sheet, FILE *out);

/* These return colours among a terminal's 256, or -1 for an ink that takes the terminal's default. */
int terminal_colour(ink colour);
int terminal_shade(int shade);
int terminal_colour_on_shade(int shade);
