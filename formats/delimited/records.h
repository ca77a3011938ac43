/* Cuts delimited text into records and cells. The text is as kl_read_text leaves it. */
#pragma once

#include "formats/cells.h"
#include "formats/formats.h"

/* Any of the marks may be KL_NO_MARK. */
typedef struct {
    char separator;   /* ' ' stands for any run of spaces and tabs */
    bool merges_tabs; /* a run of tabs is one separator */
    char quote;
    bool trusts_quotes; /* a quote holds even if it spans lines and closes in mid-cell */
    bool keeps_blanks;  /* a line with nothing but separators, if that, is a record */

    /* 0: a line that starts with # is a comment, unless its first cell is just # or like #N/A; and so is one
     * that starts with %, unless it has from `min_cells` to `max_cells`, as a record would. */
    char comment;
    int64_t min_cells, max_cells;

    kl_notation notation;
} kl_syntax;

typedef enum { KL_RECORD, KL_EMPTY_LINE, KL_EMPTY_CELLS, KL_COMMENT } kl_line_kind;

/* Tells what the line is, whether or not blanks are kept. The text's end counts as a record. */
kl_line_kind kl_kind_of_line(const kl_syntax *syntax, const char *line);

static inline bool kl_is_skipped(const kl_syntax *syntax, kl_line_kind kind)
{
    return kind == KL_COMMENT || (kind != KL_RECORD && !syntax->keeps_blanks);
}

static inline const char *kl_next_line(const char *line)
{
    return strchr(line, '\n') + 1;
}

/* Moves past the lines that are skipped. It stops at the text's NUL. */
const char *kl_skip_to_record(const kl_syntax *syntax, const char *line);

/* Takes one cell, and moves past the separator or line end after it. */
kl_text_cell kl_next_cell(const kl_syntax *syntax, const char **cursor);

static inline kl_text_cell kl_cell_at(const kl_syntax *syntax, const char *start)
{
    return kl_next_cell(syntax, &start);
}

/* Both take a record's start, or that of one of its cells, and go from there to its end. */
const char *kl_end_of_record(const kl_syntax *syntax, const char *at);
int64_t kl_count_cells(const kl_syntax *syntax, const char *at);

/* Returns the cell with its doubled quotes made single. Its text may lie in `*buffer`, which the caller frees
 * with kl_free. */
kl_text_cell kl_unquote(kl_job *job, const kl_syntax *syntax, kl_text_cell cell, char **buffer);
