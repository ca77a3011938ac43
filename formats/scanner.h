/* A cursor in a text file whose format has a fixed grammar, such as Matrix Market. Its first failure names
 * the line, and after that it reads nothing. */
#pragma once

#include "engine/core/value.h"
#include "formats/input.h"

typedef struct {
    kl_job *job;
    const kl_input *input;
    const char *format; /* its name, for messages */
    kl_text_file text;
    const char *at;
    const char *reported; /* where the progress was last reported */
} kl_scanner;

/* Free `scanner->text.bytes` whatever this returns. */
kl_status kl_scanner_open(kl_job *job, const kl_input *input, const char *format, kl_text_options options,
                          kl_scanner *scanner);

/* Fails the job: the line at the cursor is not of the format, for the reason given. Returns false. */
__attribute__((format(printf, 2, 3))) bool kl_refuse_line(kl_scanner *from, const char *format, ...);

/* Moves past spaces, blank lines, and all from `comment` to a line's end. `comment` may be 0. Returns false
 * at the end of the text, or if the job has failed. */
bool kl_skip_to_content(kl_scanner *from, char comment);

/* Moves past spaces and tabs, and returns the next byte. */
static inline char kl_skip_spaces(kl_scanner *from)
{
    while (*from->at == ' ' || *from->at == '\t') from->at++;
    return *from->at;
}

/* Moves to the start of the next line. */
void kl_skip_line(kl_scanner *from);

/* Fails the job unless the rest of the line is blank or a comment. */
bool kl_expect_line_end(kl_scanner *from, char comment);

/* Moves past `word`, in any case, if it comes next and a space or the line's end follows it. */
bool kl_take_word(kl_scanner *from, const char *word);

/* Sets an element of a float32 or float64 array. */
static inline void kl_set_real(kl_value *array, int64_t index, double value)
{
    if (array->dtype == KL_FLOAT32) ((float *)array->data)[index] = (float)value;
    else ((double *)array->data)[index] = value;
}

/* Returns the end of the number at `at`, as C spells it, or NULL if there is none. */
const char *kl_parse_real(const char *at, double *value);

/* Each reads a number on the current line, or fails the job. `what` is its name in the message. */
bool kl_scan_real(kl_scanner *from, double *value);
bool kl_scan_integer(kl_scanner *from, int64_t least, int64_t most, const char *what, int64_t *value);
bool kl_scan_element(kl_scanner *from, kl_value *array, int64_t index);

/* Fails the job unless the rest of the text is long enough for so many numbers. Call it before making room
 * for a count that the file declares. */
bool kl_expect_numbers(kl_scanner *from, double count);
