/* Users' text on a terminal. It stays text: a control character or a stray byte is shown as an escape. */
#pragma once

#include <stdio.h>

#include "engine/core/small_string.h"

/* One character as it is to be shown. */
typedef struct {
    char text[12];
    int width; /* 0 for a combining mark */
} glyph;

/* Takes one character from `*text`, which must not be at its end. */
glyph next_glyph(const char **text);

int text_width(const char *text);

/* Writes text with its control characters escaped, except for line ends if `keep_lines`. */
void put_text(FILE *out, const char *text, bool keep_lines);

/* Writes text for SVG or HTML, in an element or an attribute. */
void put_markup_text(FILE *out, const char *text);

/* Returns as much of the text as fits `width` cells, ending in ".." if it was cut. */
kl_small_string fitted(const char *text, int width);

/* Like fitted, but it cuts between words if it can, so that no number loses digits. */
kl_small_string fitted_words(const char *text, int width);

/* Breaks text into lines at spaces. `column` is where the first starts, and `indent` where the others do. */
void put_wrapped(FILE *out, const char *text, int column, int indent, int width);

/* Like "1 row" or "3,000 rows". */
kl_small_string counted(int64_t count, const char *noun);

/* Formats a number to about six digits. */
kl_small_string short_number(double value);

/* Formats a number to about three digits. */
kl_small_string rounded_number(double value);

/* printf into a small string. The bytes after its end are zeros, so equal texts are equal structs. */
__attribute__((format(printf, 1, 2))) kl_small_string formatted(const char *format, ...);
