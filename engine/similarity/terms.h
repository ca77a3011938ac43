/* From text to terms. A term is a run of Unicode letters, marks and digits, in NFC. */
#pragma once

#include "engine/core/job.h"

/* A buffer for one term at a time. Free `text` with kl_free. */
typedef struct {
    char *text;
    int64_t length;
} kl_term;

/* Takes the next term from `*cursor`, case-folded unless `keeps_case`. Returns false at the text's end, or on
 * failure. */
bool kl_next_term(kl_job *job, const char **cursor, bool keeps_case, kl_term *term);

/* Case-folds `word` without splitting it into terms. A word that is not UTF-8 is taken for Latin-1. */
bool kl_fold(kl_job *job, const char *word, kl_term *folded);

/* Returns about how many syllables a term has in scripts that put no spaces between words, such as Chinese,
 * Japanese and Thai. */
double kl_unspaced_syllables(const char *term);

/* English function words, with spaces between. */
extern const char kl_english_stopwords[];
