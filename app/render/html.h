/* Values as HTML. Every text is escaped, and the page may load and run nothing. */
#pragma once

#include "app/render/table.h"

/* These write all that comes before a page's content, its heading included, and all that comes after. */
void open_html_page(FILE *out, const char *title);
void close_html_page(FILE *out);

/* `style` is byline, summary or note. */
void write_html_paragraph(FILE *out, const char *style, const char *text);

/* Writes an array, a table or a result's main table, leaving out the middle rows past `max_rows`. */
void write_html_table(kl_job *job, FILE *out, const kl_value *value, int64_t max_rows);

/* Writes a few of a table's rows, folded away until the reader asks for them. */
void write_html_preview(kl_job *job, FILE *out, const kl_value *table, int64_t max_rows);

/* Writes a result's single numbers and texts. */
void write_html_scalars(FILE *out, const kl_value *result);

/* `tag` is td or th. */
void write_html_cell(FILE *out, const char *tag, bool is_text, const char *text);
