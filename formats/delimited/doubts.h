/* Notes on what in delimited text could be read in two ways. Each names a line, and the option that settles
 * it. */
#pragma once

#include "formats/delimited/columns.h"

/* Call it once all the text is scanned. */
void kl_note_doubts(const kl_survey *survey);

/* Suggests format=documents for prose, which here loads as one column of text, or is cut at its commas, or
 * fails for having lines of all lengths. `types` is not read if the job has failed. */
void kl_point_to_documents(const kl_survey *survey, const kl_column_type *types);
