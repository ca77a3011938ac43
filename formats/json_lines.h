/* JSON Lines: one object a line. */
#pragma once

#include "engine/similarity/documents.h"
#include "formats/reader.h"

bool kl_is_json_lines(const kl_input *input, const kl_text_file *text);

/* Returns a table with a column for each key that holds text, numbers or flags. Blank lines are skipped. */
kl_value *kl_table_of_json_lines(kl_job *job, const kl_input *input, const kl_text_file *text, int64_t limit,
                                 const char *wanted);

/* Returns documents from objects that map terms to weights. A blank line is an empty document. */
kl_value *kl_documents_of_maps(kl_job *job, const kl_input *input, const kl_text_file *text, int64_t limit,
                               kl_term_options options);
