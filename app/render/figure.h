/* A figure holds all that a plot shows, and nothing of the value that it came from. So it can be kept, handed
 * to another thread, and drawn again at any size. */
#pragma once

#include <stdio.h>

#include "app/render/cells.h"
#include "engine/core/small_string.h"
#include "engine/data/column_summary.h"

enum {
    FIGURE_POINTS = 4096,
    FIGURE_ROWS = 64,
    HEATMAP_ROWS = 256,
    HEATMAP_COLUMNS = 64,
    LABEL_SIZE = 72,
    STACKED = 3
};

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

/* A heat map's rows, or its columns. */
typedef struct {
    int64_t length; /* of the matrix's side */
    int64_t merged; /* how many of the matrix's each of these stands for */
    int count;
    struct {
        char first[LABEL_SIZE], last[LABEL_SIZE];
    } labels[HEATMAP_ROWS];
} heatmap_side;

typedef struct {
    heatmap_side rows, columns;
    double cells[HEATMAP_ROWS]
                [HEATMAP_COLUMNS]; /* what is shaded: of merged ones, the furthest from 0; NaN is blank */
    double offsets[HEATMAP_ROWS];  /* added to a row's cells to give the numbers that are printed */
    double sizes[HEATMAP_COLUMNS]; /* bars above the columns, if `has_sizes` */
    double low, high;              /* of the cells, and 0 */
    char key[LABEL_SIZE];          /* what the colour bar measures */
    bool is_diverging, has_counts, has_sizes;
    bool keeps_rows; /* rows are unlike each other, so they are paged and never merged */
} figure_heatmap;

/* A scatter plot's points; or the tips of a silhouette plot's bars, each at its place among the rows. */
typedef struct {
    int count, groups;
    char names[FIGURE_ROWS][LABEL_SIZE]; /* of the groups, and then of the rest */
    bool has_rest;                       /* some points are in no named group */
    enum { UNITS_UNKNOWN, UNITS_ALIKE, UNITS_OF_ROWS /* x is the row's number */ } units;
    point points[FIGURE_POINTS];
    int32_t group[FIGURE_POINTS]; /* -1 for the rest */
} figure_points;

/* A tree's branches, the root first. Siblings lie together, and the pairs that matter most come first, so
 * that any odd number from the start make a tree. */
typedef struct {
    int count;
    int64_t left_out; /* branches */
    struct {
        int parent, group; /* `group` is -1 for a branch that is in none */
        int64_t size;
        double from, to; /* `from` is the end nearer the root */
    } each[2 * FIGURE_ROWS];
} figure_tree;

enum { PAGE_ROWS = 100, PAGE_COLUMNS = 24 };

typedef struct {
    char name[LABEL_SIZE];
    const char *type; /* static */
    bool is_text, has_summary;
    kl_column_summary summary; /* of all the rows */
    char commonest[KL_SUMMARY_COMMONEST][LABEL_SIZE], cells[PAGE_ROWS][LABEL_SIZE];
} page_column;

/* Some rows and columns of a table or an array: see page.h. */
typedef struct {
    char name[LABEL_SIZE];
    uint64_t serial;                                /* the value's */
    bool is_lost;                                   /* the value is gone, so there are no other pages */
    int64_t rows, columns, first_row, first_column; /* of the value */
    int row_count, column_count;                    /* in the page */
    char row_labels[PAGE_ROWS][LABEL_SIZE];
    page_column each[PAGE_COLUMNS];
} figure_page;

typedef struct {
    enum {
        FIGURE_OF_COLUMNS,
        FIGURE_OF_ROWS,
        FIGURE_OF_CURVE,
        FIGURE_OF_HEATMAP,
        FIGURE_OF_SCATTER,
        FIGURE_OF_SILHOUETTE,
        FIGURE_OF_TREE,
        FIGURE_OF_PAGE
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
        figure_tree tree;
        figure_page page;
    };
} figure;

typedef struct {
    const char *kind; /* or NULL for the natural one */
    bool log;
    kl_value *by;        /* labels that colour a scatter, or NULL */
    const char *name;    /* for a vector's axis, or NULL */
    const char *subject; /* the data's name, which starts the title; or NULL */
    bool is_pair;        /* the value has two columns, x and y, even if it has only one row */
} figure_options;

/* The part of a figure that is drawn, if it has more than one page. */
typedef struct {
    int64_t row, column; /* the first; drawing moves them into range */
    int rows, columns;   /* set by drawing: how many fitted */
    bool has_more;       /* set by drawing: whether any did not */
} viewport;

/* Whether figure_of has a picture for the value that reads at most so many elements, all in memory. */
bool has_figure(const kl_value *value, int64_t max_elements);

/* Returns the value's figure, which the caller frees. NULL, with the job failed, if it has no such figure. */
figure *figure_of(kl_job *job, kl_value *value, figure_options options);

/* Figures start as zeros, so their bytes can be compared. */
static inline bool is_same_figure(const figure *a, const figure *b)
{
    return memcmp((const char *)a, (const char *)b, sizeof *a) == 0;
}

void figure_of_timeline(const char *command, const kl_timeline *timeline, figure *into);

/* Whether a benchmark's variant sets block= where it does nothing. Such variants share a bar. */
bool varies_idle_block(const char *variant, const char *device);

/* Draws all but the title. */
void draw_figure(const figure *drawn, canvas *on, viewport *view);

/* Returns the height that suits the figure on a canvas like `on`, whose own height is the usual one. It
 * leaves no rows for another page. */
int figure_height(const figure *drawn, const canvas *on);

void print_figure(FILE *out, const figure *drawn, int width, look appearance);

void write_svg(FILE *out, const figure *drawn);
