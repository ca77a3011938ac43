/* A figure holds all that a plot shows, and nothing of the value that it came from. So it can be kept, handed
 * to another thread, and drawn again at any size. */
#pragma once

#include <stdio.h>

#include "app/render/cells.h"
#include "engine/core/small_string.h"
#include "engine/core/value.h"

enum { FIGURE_POINTS = 4096, FIGURE_ROWS = 64, HEATMAP_SIZE = 64, LABEL_SIZE = 72, STACKED = 3 };

/* Vertical bars over a numeric axis. */
typedef struct {
    double from, to;
    int count;
    double bins_each; /* if above 1, each bar is the tallest of this many bins */
    bool is_integer;  /* the axis has integers, and each bar is centred on its own */
    double heights[FIGURE_POINTS];
} figure_columns;

/* Labelled horizontal bars. */
typedef struct {
    int count;
    int64_t left_out;
    const char *legend[STACKED]; /* static; set if the bars are stacked */
    ink inks[STACKED];
    struct {
        char label[LABEL_SIZE], note[LABEL_SIZE];
        double parts[STACKED];
        ink ink;
    } each[FIGURE_ROWS];
} figure_rows;

typedef struct {
    int count, marked; /* `marked` is the highlighted point, or -1 */
    char mark[LABEL_SIZE];
    point points[FIGURE_POINTS]; /* x is an integer, and ascending; y may be NaN */
} figure_curve;

typedef struct {
    int rows, columns;
    double low, high;
    char row_labels[HEATMAP_SIZE][LABEL_SIZE], column_labels[HEATMAP_SIZE][LABEL_SIZE];
    float cells[HEATMAP_SIZE][HEATMAP_SIZE]; /* NaN is left blank */
} figure_heatmap;

/* A scatter plot's points; or the tips of a silhouette plot's bars, each at its place among the rows. */
typedef struct {
    int count, groups;

    char names[FIGURE_ROWS][LABEL_SIZE]; /* of the first groups */
    point points[FIGURE_POINTS];
    int32_t group[FIGURE_POINTS]; /* -1 for none */
} figure_points;

typedef struct {
    enum {
        FIGURE_OF_COLUMNS,
        FIGURE_OF_ROWS,
        FIGURE_OF_CURVE,
        FIGURE_OF_HEATMAP,
        FIGURE_OF_SCATTER,
        FIGURE_OF_SILHOUETTE
    } kind;
    kl_small_string title;
    char x_label[LABEL_SIZE], y_label[LABEL_SIZE];
    bool log;
    union {
        figure_columns columns;
        figure_rows rows;
        figure_curve curve;
        figure_heatmap heatmap;
        figure_points points;
    };
} figure;

typedef struct {
    const char *kind; /* or NULL for the natural one */
    bool log;
    kl_value *by;     /* labels that colour a scatter, or NULL */
    const char *name; /* for a vector's axis, or NULL */
} figure_options;

/* Whether figure_of has a picture for the value that costs next to nothing. */
bool has_figure(const kl_value *value);

/* Returns the value's figure, which the caller frees. NULL, with the job failed, if it has no such figure. */
figure *figure_of(kl_job *job, kl_value *value, figure_options options);

void figure_of_timeline(const char *command, const kl_timeline *timeline, figure *into);

/* The scatter and silhouette plots' parts of figure_of and draw_figure. */
void scatter_figure(kl_job *job, kl_value *value, figure_options options, figure *into);
void silhouette_figure(kl_job *job, const kl_value *result, figure *into);
void draw_scatter(const figure *drawn, canvas *on);
void draw_silhouette(const figure *drawn, canvas *on);

/* Draws all but the title. */
void draw_figure(const figure *drawn, canvas *on);

/* Returns the height that suits the figure, up to `max_height`. Horizontal bars and heatmaps may take about
 * twice that. */
int figure_height(const figure *drawn, int max_height);

void print_figure(FILE *out, const figure *drawn, int width, look appearance);

void write_svg(FILE *out, const figure *drawn);
