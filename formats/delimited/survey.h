/* The first pass over delimited text. Its body is cut into chunks of whole records, which all threads scan to
 * count each chunk's rows and learn what each column holds. */
#pragma once

#include "engine/core/memory.h"
#include "formats/decimal.h"
#include "formats/delimited/dialect.h"

enum { KL_CHUNK_BYTES = 1 << 20 };

typedef struct {
    int64_t kinds[KL_WORD + 1];  /* how many cells are of each kind */
    bool has_negative, has_long; /* long: an integer that float64 would round */
    int64_t placeholders;        /* words that stand for a missing number */
    kl_text_cell first_word, first_placeholder;
} kl_column_survey;

typedef struct {
    const char *start, *end;
    int64_t first_row, rows;
    const char *last;  /* its last record */
    const char *fault; /* its first record of another length, or with an open quote */
    kl_column_survey *columns;
} kl_chunk;

typedef struct {
    kl_job *job;
    kl_arena arena;
    const char *path;
    kl_text_file text;
    kl_dialect dialect;
    kl_chunk *chunks;
    int64_t chunk_count, rows;
    const kl_column_survey *columns; /* over all the rows; leaves out the column of row names */
} kl_survey;

/* Fails if a record is malformed, or there is none. Free the survey whatever this returns. */
kl_status kl_survey_text(kl_job *job, const kl_input *input, const kl_load_options *options,
                         kl_survey *survey);

void kl_survey_free(kl_survey *survey);

/* The fast path: takes the next cell if it is a number in its commonest form, with nothing around it. Nearly
 * all are. */
KL_INLINE bool kl_take_plain_number(const kl_dialect *dialect, const char **next, kl_number *number,
                                    bool *last)
{
    kl_plain_number plain;
    const char *end = kl_read_plain_number(*next, dialect->decimal, &plain);
    if (!end || (*end != dialect->separator && *end != '\n') || (*end == ' ' && end[1] <= ' ') ||
        (plain.is_integer && plain.digits > INT64_MAX) || dialect->separator == dialect->decimal)
        return false;
    *number = (kl_number){plain.is_integer ? KL_INTEGER : KL_REAL,
                          **next == '-' ? -plain.digits : plain.digits, plain.value};
    *last = *end == '\n';
    *next = end + 1;
    return true;
}

/* Returns the cell with its doubled quotes made single. Its text may lie in `*buffer`, which the caller frees
 * with kl_free. */
KL_INLINE kl_text_cell kl_unquote(kl_job *job, kl_text_cell cell, char **buffer)
{
    if (!cell.quoted || !memchr(cell.start, '"', (size_t)(cell.end - cell.start)) ||
        !kl_grow(job, buffer, cell.end - cell.start, 1))
        return cell;
    char *to = *buffer;
    for (const char *from = cell.start; from < cell.end; from += *from == '"' ? 2 : 1) *to++ = *from;
    return (kl_text_cell){.start = *buffer, .end = to, .last = cell.last};
}
