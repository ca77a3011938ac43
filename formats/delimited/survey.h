/* Scans delimited text. Its body is cut into chunks of whole records, which all threads go through, to learn
 * what each column holds and to store its numbers. */
#pragma once

#include "formats/delimited/dialect.h"

/* Cells or lines of one kind. */
typedef struct {
    int64_t count;
    const char *first;
} kl_tally;

typedef struct {
    int64_t kinds[KL_WORD + 1];  /* how many cells are of each kind, placeholders aside */
    bool has_negative, has_long; /* long: an integer that float64 would round */
    const char *first_word;
    const char *first_name; /* of the missing cells that could be a name or a code, like NA or Nan */
    kl_tally placeholders;  /* words that stand for a missing number */
    kl_tally codes;         /* numbers like 1E2 */
} kl_column_survey;

/* What is counted over all the columns. The first three are as in kl_line_kind. */
typedef enum {
    KL_SKIPPED_EMPTY_LINES = KL_EMPTY_LINE,
    KL_SKIPPED_EMPTY_CELLS = KL_EMPTY_CELLS,
    KL_SKIPPED_COMMENTS = KL_COMMENT,
    KL_COMMENTS_LIKE_ROWS,
    KL_FAULTS, /* records of another length. This and the rest are found by scanning. */
    KL_OPEN_QUOTES,
    KL_STRAY_QUOTES,
    KL_JOINED_ROWS,   /* records of several lines that could each be a row */
    KL_GROUPED,       /* numbers in which a point or a comma marks thousands */
    KL_OTHER_DECIMAL, /* words that would be numbers with the other decimal mark */
    KL_FINDINGS
} kl_finding;

typedef struct {
    const char *start, *end;
    int64_t first_row, rows;
    const char *last; /* its last record */
    kl_tally found[KL_FINDINGS];
    kl_column_survey *columns;
} kl_chunk;

typedef struct {
    kl_job *job;
    kl_arena arena;
    const char *path;
    const kl_load_options *options;
    kl_text_file text;
    kl_hindsight hindsight;
    kl_dialect dialect;
    kl_chunk *chunks;
    int64_t chunk_count, rows;
    const char *last; /* the last record */

    /* Over the chunks last scanned. `columns` leaves out the column of row names. */
    int64_t rows_scanned;
    kl_tally found[KL_FINDINGS];
    const kl_column_survey *columns;
} kl_survey;

/* Reads the text, guesses its dialect and counts its rows, of which there must be some. Free the survey
 * whatever this returns. */
kl_status kl_survey_open(kl_job *job, const kl_input *input, const kl_load_options *options,
                         kl_survey *survey);

void kl_survey_free(kl_survey *survey);

/* Where a column's numbers go, as int64, uint64 or float64. */
typedef struct {
    char *first; /* NULL: nowhere */
    int64_t stride;
    bool is_real;
} kl_number_sink;

/* Scans the first `count` chunks. `sinks`, which may be NULL, has one for each of the dialect's columns. */
void kl_scan_chunks(kl_survey *survey, int64_t count, const kl_number_sink *sinks);

/* Whether the scan met a record that cannot be read. */
bool kl_has_fault(const kl_survey *survey);

/* After a scan, guesses the dialect again if the body has shown what its start did not, and returns true if
 * it must be scanned again. Fails the job if a record is malformed however it is read. */
bool kl_reconsider_dialect(kl_survey *survey);

static inline void kl_add_to_tally(kl_tally *tally, kl_tally more)
{
    if (!tally->first) tally->first = more.first;
    tally->count += more.count;
}
