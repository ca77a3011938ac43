/* Guesses how a delimited text file was written. */
#pragma once

#include "engine/core/memory.h"
#include "formats/delimited/sample.h"
#include "formats/reader.h"

typedef struct {
    kl_syntax syntax;
    const char *header; /* the header's record, or NULL */
    const char *body;
    int64_t columns;      /* in the body, counting row names but not an empty last column */
    bool has_row_names;   /* in the body's first column */
    bool header_is_short; /* the header has no cell above the row names */

    /* What was doubtful, for the notes. */
    const char *top;           /* the table's first record */
    const char *title;         /* the first line that was skipped for a title, or NULL */
    const char *header_remark; /* a comment just above the table that would fit as its header, or NULL */
    bool header_takes_remark;  /* header=yes would take that comment, and not the top record */
    bool is_top_doubtful;      /* it could be a header or data */
    kl_mark_evidence marks;
} kl_dialect;

/* What the whole body has shown, and its first records did not. */
typedef struct {
    bool merges_tabs;
    const char *marks_end; /* decimal marks are weighed up to here, if it is set */
} kl_hindsight;

/* Fails where guessing would be unsafe. The dialect refers to `options`, and to memory in the arena. */
kl_status kl_guess_dialect(kl_arena *arena, const char *path, const kl_text_file *text,
                           const kl_delimited_options *options, kl_hindsight hindsight, kl_dialect *dialect);

/* Returns what follows `skip` lines and then Excel's line sep=X, if there is one. X becomes the separator
 * unless one is set. */
const char *kl_after_preamble(const kl_text_file *text, int64_t skip, char *separator);
