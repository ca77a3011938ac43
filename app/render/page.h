/* A page of a table or an array, as a figure: some of its rows, under a summary of each column. The figure
 * knows its value by serial number only, so whoever owns the value turns the pages. */
#pragma once

#include "app/render/figure.h"

/* Whether the value has rows and columns to show. */
bool has_pages(const kl_value *value);

/* Returns a figure with no page yet, which the caller frees; or NULL if there is no memory. */
figure *start_pages(const char *name, const kl_value *value);

/* Whether the figure holds the page that starts where `view` does. */
bool holds_page(const figure *shown, viewport view);

/* Fills the figure with that page. It keeps the summaries that it already has. */
void turn_page(kl_job *job, const kl_value *value, viewport view, figure *shown);

/* Summarises the first column in view that lacks a summary. Returns false if none did. */
bool summarise_next_column(kl_job *job, const kl_value *value, viewport view, figure *shown);

void draw_page(const figure *drawn, canvas *on, viewport *view);
