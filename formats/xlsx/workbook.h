/* What the sheets of an .xlsx workbook share (ECMA-376): their list, the strings, and the styles that mark
 * dates. */
#pragma once

#include "engine/core/texts.h"
#include "formats/xlsx/xml.h"

/* How a style shows a number: a set of these flags, or 0 as a number. */
enum { KL_SHOWS_DATE = 1, KL_SHOWS_TIME = 2, KL_SHOWS_ELAPSED = 4 };

typedef struct {
    kl_xml archive;                      /* a part's reader starts as a copy of this */
    kl_texts *sheet_names, *sheet_parts; /* of the worksheets, without the charts */
    bool *is_hidden;
    kl_texts *strings;
    uint8_t *styles;
    int64_t style_count;
    bool counts_from_1904;
} kl_workbook;

/* Close the workbook whatever this returns. */
kl_status kl_workbook_open(kl_job *job, const kl_input *input, kl_workbook *book);
void kl_workbook_close(kl_workbook *book);
