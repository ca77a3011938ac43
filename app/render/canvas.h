/* What plots draw on. Lengths are in character cells, and y runs downward. */
#pragma once

#include <stdbool.h>

enum { SERIES_INKS = 20 };

/* The first series are Okabe and Ito's colours, which stay apart for colour-blind eyes. */
typedef enum { INK_PLAIN, INK_BOLD, INK_FAINT, INK_SERIES, INKS = INK_SERIES + SERIES_INKS } ink;

/* The colours come round again, so this is for things that are labelled where they are drawn. */
static inline ink series_ink(int number)
{
    return (ink)(INK_SERIES + number % SERIES_INKS);
}

/* No two groups share a colour: those past the last one, and -1, are grey. */
static inline ink group_ink(int group)
{
    return group >= 0 && group < SERIES_INKS ? series_ink(group) : INK_FAINT;
}

/* A heat map's shades: a rising scale from 0, and then the two arms of a diverging one, each from weak to
 * strong. */
enum {
    NO_SHADE = -1,
    SHADES = 6,
    DIVERGING_STEPS = 3,
    FIRST_NEGATIVE_SHADE = SHADES,
    FIRST_POSITIVE_SHADE = FIRST_NEGATIVE_SHADE + DIVERGING_STEPS,
    ALL_SHADES = FIRST_POSITIVE_SHADE + DIVERGING_STEPS
};

typedef enum { ALIGN_LEFT, ALIGN_CENTRE, ALIGN_RIGHT } alignment;

typedef struct {
    double x, y;
} point;

typedef struct {
    double left, top, right, bottom;
} area;

typedef struct canvas canvas;

typedef struct {
    void (*text)(canvas *, double x, int row, alignment, ink, const char *text);

    /* Draws the axes down the left of the area and along its foot, in the cells just outside it. */
    void (*axes)(canvas *, area inside);
    void (*tick_left)(canvas *, area inside, double y, const char *label);
    void (*tick_below)(canvas *, area inside, double x, const char *label);

    /* A vertical bar, whose base is on a row boundary. */
    void (*column)(canvas *, area, ink);

    /* A horizontal bar in one row. Where there is no colour, `pattern` (0 to 2) tells stacked ones apart. */
    void (*bar)(canvas *, double left, double right, int row, ink, int pattern);

    void (*line)(canvas *, point from, point to, ink);
    void (*dot)(canvas *, point, ink);
    void (*mark)(canvas *, point, ink);

    /* A scatter plot's point. Where there is no colour it is `letter`, unless that is 0. */
    void (*scatter_point)(canvas *, point, ink, char letter);

    /* A patch of whole cells in a shade, or NO_SHADE, with a label in its middle. */
    void (*patch)(canvas *, area, int shade, const char *label);

    /* Text that climbs to the right from a point. NULL on a canvas that cannot slant it. */
    void (*slanted_text)(canvas *, point from, const char *text);
} canvas_ops;

struct canvas {
    const canvas_ops *draw;
    int width, height;
    int columns_per_cell; /* how many vertical bars one cell can show */
    double cell_aspect;   /* a cell's height over its width */
    bool coloured;
    bool fine; /* whether things can be placed between cells */
};
