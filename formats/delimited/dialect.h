/* Works out, from its first lines, how a delimited text file was written. */
#pragma once

#include "formats/cells.h"
#include "formats/reader.h"

typedef struct {
    char separator, decimal;
    const char *header; /* the header's record, or NULL */
    const char *body;
    int64_t columns;      /* in the body, counting row names but not an empty last column */
    bool has_row_names;   /* in the body's first column */
    bool header_is_short; /* the header has no cell above the row names */
} kl_dialect;

/* Notes what it had to guess, and fails where guessing would be unsafe. */
kl_status kl_detect_dialect(kl_job *job, const char *path, const kl_text_file *text,
                            const kl_delimited_options *options, kl_dialect *dialect);
