/* What a cell of text holds: a number, a word, or nothing. */
#pragma once

#include "engine/core/small_string.h"

typedef struct {
    const char *start, *end; /* without spaces or quotes around it; a quote within is still doubled */
    bool quoted;
    bool last;        /* of its record */
    bool unclosed;    /* it opens a quote that runs to the end of the text, and which is left in it */
    bool stray_quote; /* it opens a quote that would close in mid-cell on a later line, likewise */
} kl_text_cell;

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

/* How numbers and missing values are spelled. */
typedef struct {
    char decimal;
    char thousands;                   /* 0: any of the usual marks */
    const char *const *missing_words; /* NULL: the usual ones, in any case */
    int missing_word_count;
    const kl_number *missing_numbers; /* those of the words that are numbers, so that -999 matches -999.0 */
    int missing_number_count;
} kl_notation;

/* With `needs_real` false only the kind and `bits` are valid, which is quicker. */
kl_number kl_parse_cell_in(const kl_notation *notation, kl_text_cell cell, bool needs_real);

/* The same, in the usual notation. */
static inline kl_number kl_parse_cell(kl_text_cell cell, char decimal, bool needs_real)
{
    return kl_parse_cell_in(&(kl_notation){.decimal = decimal}, cell, needs_real);
}

/* For messages: the start of a cell, and of the line from `start` on. */
kl_small_string kl_cell_excerpt(kl_text_cell cell);
kl_small_string kl_line_excerpt(const char *start);

/* Whether the cell is one of the words, in any case. */
bool kl_is_among(kl_text_cell cell, const char *const *words, int count);

/* Whether the cell is a word, like ? or None, that among numbers stands for a missing one. */
bool kl_is_placeholder(kl_text_cell cell);

/* Whether the cell is like 1E2 or 10e1, which is a number, but is more often a code. */
bool kl_is_exponent_code(kl_text_cell cell);

/* Whether the cell is like $5, 12% or (3.50). */
bool kl_is_number_with_unit(kl_text_cell cell, char decimal);

static inline bool kl_is_number(kl_cell_kind kind)
{
    return kind >= KL_INTEGER && kind <= KL_REAL;
}
