/* The parts of figure_of and draw_figure that have files of their own, and what they share. */
#pragma once

#include "app/render/figure.h"

/* Copies as much of a text as fits a label of LABEL_SIZE bytes. */
void set_label(char *label, const char *text);

/* Like "mass", or "column 3". */
kl_small_string name_of_column(const kl_value *matrix, int64_t column);

/* Returns an element of an array that may be lazy, or 0 with the job failed. */
double number_at(kl_job *job, const kl_value *array, int64_t index);

static inline const char *text_field(const kl_value *result, const char *name)
{
    return kl_text_at(kl_get(result, name), 0);
}

static inline int64_t integer_field(const kl_value *result, const char *name)
{
    return kl_integer_at(kl_get(result, name), 0);
}

/* Adds a horizontal bar, or counts it as left out if the figure is full. */
void add_row(figure *into, const char *label, double length, const char *note, ink colour);

/* Returns whichever is further from 0. Either may be NaN, for none. */
static inline double more_extreme(double a, double b)
{
    return isnan(a) || fabs(b) > fabs(a) ? b : a;
}

/* counts.c */
void count_figure(const kl_value *result, figure *into);
void histogram_figure(const kl_value *result, figure *into);
void neighbors_figure(const kl_value *result, figure *into);
void pairs_figure(const kl_value *result, figure *into);
void kmers_figure(kl_job *job, const kl_value *result, const char *kind, figure *into);
void prediction_figure(const kl_value *result, figure *into);

/* heatmap.c */
void matrix_figure(kl_job *job, const kl_value *matrix, figure *into);
void transitions_figure(kl_job *job, const kl_value *result, figure *into);
void similarity_figure(kl_job *job, const kl_value *result, figure *into);
void crosstab_figure(kl_job *job, const kl_value *result, figure *into);
void profile_figure(kl_job *job, const kl_value *result, figure *into);
void centroids_figure(kl_job *job, const kl_value *fit, figure *into);

/* draw_heatmap.c */
void draw_heatmap(const figure *drawn, canvas *on, viewport *view);
int heatmap_height(const figure *drawn, const canvas *on);

/* scatter.c */
void scatter_figure(kl_job *job, kl_value *value, figure_options options, figure *into);
void draw_scatter(const figure *drawn, canvas *on);

/* silhouette.c */
void silhouette_figure(kl_job *job, const kl_value *result, figure *into);
void draw_silhouette(const figure *drawn, canvas *on);

/* tree.c */
void tree_figure(kl_job *job, const kl_value *result, figure *into);
void draw_tree(const figure *drawn, canvas *on);
int tree_height(const figure *drawn, const canvas *on);

/* timing_figure.c */
void timing_figure(const kl_value *result, figure *into);
void stacked_bars_figure(const kl_value *result, const char *label_field, figure *into);
