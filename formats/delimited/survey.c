#include "formats/delimited/survey.h"

#include "engine/core/parallel.h"

/* Without quotes every line end ends a record, so a chunk's end can be found without parsing the chunk. */
static kl_status cut_into_chunks(kl_survey *at, int64_t limit)
{
    const char *next = at->dialect.body, *end = at->text.bytes + at->text.length;
    int64_t size = KL_MAX(KL_CHUNK_BYTES, 1024 * at->dialect.columns), rows = 0;
    bool must_read = limit || strchr(next, '"');
    at->chunks = kl_arena_alloc(&at->arena, (end - next) / size + 1, sizeof *at->chunks);
    while (at->chunks && next < end && !(limit && rows == limit) && kl_check(at->job) == KL_OK) {
        const char *start = next;
        if (!must_read) next = strchr(start + KL_MIN(size, end - start - 1), '\n') + 1;
        for (; must_read && next - start < size && !(limit && rows == limit) &&
               *(next = kl_skip_to_record(next, at->dialect.separator));
             rows++)
            kl_skip_record(&next, at->dialect.separator);
        at->chunks[at->chunk_count++] =
            (kl_chunk){.start = start,
                       .end = next,
                       .columns = kl_arena_alloc(&at->arena, at->dialect.columns, sizeof(kl_column_survey))};
    }
    return at->job->status;
}

static bool has_open_quote(const kl_survey *at, const char *end)
{
    for (const char *next = at->dialect.body; next < end;)
        if (kl_next_cell(&next, at->dialect.separator).unclosed) return true;
    return false;
}

/* Reads the text, detects its dialect and cuts it into chunks. With `tries_start` only the file's start is
 * read. The rows wanted may run past that, since not every line is a row, and then the whole file is read. */
static kl_status find_records(kl_survey *at, const kl_input *input, const kl_load_options *options,
                              bool tries_start)
{
    enum { SPARE_LINES = 2000 };
    kl_job *job = at->job;
    kl_text_options wanted = {.has_short_lines = true};
    if (tries_start) wanted.min_lines = options->limit + options->delimited.skip + SPARE_LINES;
    if (kl_read_text(job, input, wanted, &at->text) != KL_OK) return job->status;
    if (kl_detect_dialect(job, at->path, &at->text, &options->delimited, &at->dialect) != KL_OK)
        return job->status;
    if (at->dialect.columns > KL_MAX_COLUMNS)
        return kl_fail(job, KL_FILE_ERROR,
                       "%s has %s columns, and the limit is %s. Write a row a line, or save it as .npy",
                       at->path, kl_format_count(at->dialect.columns).text,
                       kl_format_count(KL_MAX_COLUMNS).text);
    if (cut_into_chunks(at, options->limit) != KL_OK || !at->text.is_partial) return job->status;
    const char *end = at->chunk_count ? at->chunks[at->chunk_count - 1].end : "";
    if (*end && !has_open_quote(at, end)) return KL_OK;
    kl_free(at->text.bytes);
    at->chunk_count = 0;
    return find_records(at, input, options, false);
}

/* Adds a record's cells to the columns' counts. Returns false if it is malformed. Empty cells past the last
 * column are ignored. */
static bool survey_record(const kl_dialect *dialect, const char **next, kl_column_survey *columns)
{
    int64_t j = 0;
    for (kl_text_cell cell = {0}; !cell.last; j++) {
        kl_number number;
        if (!kl_take_plain_number(dialect, next, &number, &cell.last)) {
            cell = kl_next_cell(next, dialect->separator);
            number = kl_parse_cell(cell, dialect->decimal, false);
        }
        if (cell.unclosed || (j >= dialect->columns && number.kind != KL_EMPTY)) return false;
        if (j >= dialect->columns) continue;
        if (number.kind == KL_WORD && kl_is_placeholder(cell)) {
            if (columns[j].placeholders++ == 0) columns[j].first_placeholder = cell;
        } else if (columns[j].kinds[number.kind]++ == 0 && number.kind == KL_WORD) {
            columns[j].first_word = cell;
        }
        if (number.kind != KL_INTEGER) continue;
        columns[j].has_negative |= (int64_t)number.bits < 0;
        columns[j].has_long |= number.bits + (UINT64_C(1) << 53) > UINT64_C(1) << 54;
    }
    return j >= dialect->columns;
}

static void survey_chunks(void *state, int64_t first, int64_t end)
{
    const kl_survey *at = state;
    for (kl_chunk *part = at->chunks + first; part < at->chunks + end; part++) {
        int64_t rows = 0;
        for (const char *next = part->start;
             !part->fault && (next = kl_skip_to_record(next, at->dialect.separator)) < part->end; rows++) {
            const char *record = part->last = next;
            if (!survey_record(&at->dialect, &next, part->columns)) part->fault = record;
        }
        part->rows = rows;
    }
}

static kl_status refuse_record(const kl_survey *at, const char *record)
{
    int64_t line = kl_line_of(&at->text, record), cells = 0;
    kl_small_string excerpt = kl_line_excerpt(record);
    for (kl_text_cell cell = {0}; !cell.last; cells++) {
        cell = kl_next_cell(&record, at->dialect.separator);
        if (cell.unclosed)
            return kl_fail(at->job, KL_FILE_ERROR, "line %ld of %s opens a quote that is never closed: %s",
                           line, at->path, excerpt.text);
    }
    return kl_fail(at->job, KL_FILE_ERROR,
                   "line %ld of %s has %ld cell%s where the lines above have %ld: \"%s\". Mend the line, or "
                   "give sep=, skip= or limit=",
                   line, at->path, cells, cells == 1 ? "" : "s", at->dialect.columns, excerpt.text);
}

static void join_surveys(kl_column_survey *all, const kl_column_survey *more)
{
    if (all->kinds[KL_WORD] == 0) all->first_word = more->first_word;
    if (all->placeholders == 0) all->first_placeholder = more->first_placeholder;
    all->placeholders += more->placeholders;
    for (int kind = 0; kind <= KL_WORD; kind++) all->kinds[kind] += more->kinds[kind];
    all->has_negative |= more->has_negative;
    all->has_long |= more->has_long;
}

/* Numbers the chunks' rows, and merges every chunk's column counts into the first chunk's. */
static kl_status join_chunks(kl_survey *at)
{
    for (kl_chunk *part = at->chunks; part < at->chunks + at->chunk_count; part++) {
        if (part->fault) return refuse_record(at, part->fault);
        part->first_row = at->rows;
        at->rows += part->rows;
        for (int64_t j = 0; part > at->chunks && j < at->dialect.columns; j++)
            join_surveys(&at->chunks->columns[j], &part->columns[j]);
    }
    if (at->rows == 0)
        return kl_fail(at->job, KL_FILE_ERROR,
                       "%s has a header and no rows. If its one line is data, add header=no", at->path);
    at->columns = at->chunks->columns + at->dialect.has_row_names;
    return KL_OK;
}

kl_status kl_survey_text(kl_job *job, const kl_input *input, const kl_load_options *options,
                         kl_survey *survey)
{
    *survey = (kl_survey){.job = job, .arena.job = job, .path = input->path};
    bool tries_start =
        options->limit && options->limit < input->size && options->delimited.skip < input->size;
    if (find_records(survey, input, options, tries_start) != KL_OK) return job->status;
    kl_begin_step(job, 0.5);
    kl_in_parallel(job, survey->chunk_count, KL_CHUNK_BYTES, survey_chunks, survey);
    return job->status == KL_OK ? join_chunks(survey) : job->status;
}

void kl_survey_free(kl_survey *survey)
{
    kl_free(survey->text.bytes);
    kl_arena_free(&survey->arena);
}
