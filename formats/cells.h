/* Records and cells of delimited text, and the numbers in them. The text is as kl_read_text leaves it. */
#pragma once

#include "engine/core/small_string.h"

typedef struct {
    const char *start, *end; /* without spaces or quotes around it; a quote within is still doubled */
    bool quoted;
    bool last;     /* of its record */
    bool unclosed; /* its quote runs to the end of the text */
} kl_text_cell;

/* Moves past lines that are blank, only separators, or comments. It stops at the text's NUL. */
const char *kl_skip_to_record(const char *line, char separator);

/* Takes one cell, and moves past the separator or line end after it. The separator ' ' stands for any run of
 * spaces and tabs, and '\n' for none. */
kl_text_cell kl_next_cell(const char **cursor, char separator);

/* Moves past one record. Returns how many cells it has. */
int64_t kl_skip_record(const char **at, char separator);

typedef enum {
    KL_EMPTY,
    KL_NOT_AVAILABLE,
    KL_INTEGER,
    KL_LARGE_INTEGER /* only a uint64 holds it */,
    KL_HUGE_INTEGER /* no integer type does */,
    KL_REAL,
    KL_WORD
} kl_cell_kind;

typedef struct {
    kl_cell_kind kind;
    uint64_t bits; /* of an integer */
    double real;   /* of any number, correctly rounded; else NaN */
} kl_number;

/* With `needs_real` false only the kind and `bits` are valid, which is quicker. */
kl_number kl_parse_cell(kl_text_cell cell, char decimal, bool needs_real);

/* For messages: the start of a cell, and of the line from `start` on. */
kl_small_string kl_cell_excerpt(kl_text_cell cell);
kl_small_string kl_line_excerpt(const char *start);

/* Whether the cell is one of the words, in any case. */
bool kl_is_among(kl_text_cell cell, const char *const *words, int count);

/* Whether the cell is a word, like ? or None, that among numbers stands for a missing one. */
bool kl_is_placeholder(kl_text_cell cell);

/* Whether the cell is like $5, 12% or (3.50). */
bool kl_is_number_with_unit(kl_text_cell cell, char decimal);

static inline bool kl_is_number(kl_cell_kind kind)
{
    return kind >= KL_INTEGER && kind <= KL_REAL;
}
