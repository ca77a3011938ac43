/* Axes with round ticks, and the frame that they make around a plot. */
#pragma once

#include "app/render/canvas.h"
#include "engine/core/small_string.h"

typedef struct {
    double low, high; /* powers of ten if `log` */
    bool log;
    bool is_integer;   /* ticks fall on integers */
    bool has_no_ticks; /* for a y axis whose caller draws its own */
} axis;

typedef struct {
    area inside;
    axis x, y;
} frame;

typedef struct {
    axis x, y;
    const char *x_label, *y_label;
    const char *caveat; /* what a reader must know, which is drawn however small the canvas; or "" */
} frame_plan;

/* Leaves room for the ticks and labels. The caller may then narrow `inside` before drawing it. */
frame lay_out_frame(const canvas *on, frame_plan plan);

void draw_frame(canvas *on, frame placed, frame_plan plan);

/* These return where a value falls on the canvas. */
double frame_x(frame placed, double x);
double frame_y(frame placed, double y);

/* An axis from a little below `low` to a little above `high`. */
axis axis_around(double low, double high, bool log);
