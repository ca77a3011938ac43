/* What the columns of delimited text are called, and what type each takes. Row names are no column. */
#pragma once

#include "formats/delimited/survey.h"

typedef struct {
    kl_dtype dtype; /* KL_DTYPES stands for text */
    bool is_forced; /* text by an option, so that a quoted NA is not missing */
    bool is_prose;  /* no cell is missing */
} kl_column_type;

/* Returns the columns' names. Release them even if the job fails. */
kl_texts *kl_name_columns(const kl_survey *survey);

/* Returns a type for each name, from the rows last scanned. It is in the survey's arena, or NULL if the job
 * fails. */
const kl_column_type *kl_type_columns(kl_survey *survey, const kl_texts *names);

/* Notes whatever may surprise in the columns' types. */
void kl_note_columns(const kl_survey *survey, const kl_texts *names, const kl_column_type *types);
