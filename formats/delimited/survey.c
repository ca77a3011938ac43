/* Finds the records, and guesses the dialect again where they call for it. */
#include "formats/delimited/survey.h"

#include "engine/core/parallel.h"

enum { CHUNK_BYTES = 1 << 20 };

static void tally_skipped_line(const kl_dialect *dialect, kl_chunk *part, const char *line, kl_line_kind kind)
{
    kl_add_to_tally(&part->found[kind], (kl_tally){1, line});
    if (kind == KL_COMMENT && line[1] != ' ' && kl_count_cells(&dialect->syntax, line) == dialect->columns)
        kl_add_to_tally(&part->found[KL_COMMENTS_LIKE_ROWS], (kl_tally){1, line});
}

/* Counts the records that start in a chunk, up to `limit`, and moves its end to the last one's. */
static void count_rows(const kl_dialect *dialect, kl_chunk *part, int64_t limit)
{
    kl_chunk counted = {part->start, .columns = part->columns};
    const char *next = part->start;
    while (next < part->end && counted.rows < limit) {
        kl_line_kind kind = kl_kind_of_line(&dialect->syntax, next);
        if (kl_is_skipped(&dialect->syntax, kind)) {
            tally_skipped_line(dialect, &counted, next, kind);
            next = kl_next_line(next);
        } else {
            counted.rows++;
            counted.last = next;
            next = kl_end_of_record(&dialect->syntax, next);
        }
    }
    counted.end = next;
    *part = counted;
}

static void count_rows_of_chunks(void *state, int64_t first, int64_t end)
{
    const kl_survey *at = state;
    for (int64_t i = first; i < end; i++) count_rows(&at->dialect, &at->chunks[i], INT64_MAX);
}

/* Chunks are cut at line ends, and counted on all threads. One that turns out to start within a quoted cell
 * is counted again, from where the chunk before it ended. */
static void cut_into_chunks(kl_survey *at)
{
    const char *next = at->dialect.body, *end = at->text.bytes + at->text.length;
    const int64_t size = KL_MAX(CHUNK_BYTES, 1024 * at->dialect.columns), limit = at->options->limit;
    at->chunks = kl_arena_alloc(&at->arena, (end - next) / size + 1, sizeof *at->chunks);
    for (at->chunk_count = 0; at->chunks && next < end; at->chunk_count++) {
        const char *start = next;
        next = kl_next_line(start + KL_MIN(size, end - start - 1));
        at->chunks[at->chunk_count] = (kl_chunk){start, .end = next};
    }
    kl_begin_step(at->job, 0.1);
    if (!limit) kl_in_parallel(at->job, at->chunk_count, CHUNK_BYTES, count_rows_of_chunks, at);

    at->rows = 0;
    for (int64_t i = 0; i < at->chunk_count && kl_check(at->job) == KL_OK; i++) {
        kl_chunk *part = &at->chunks[i];
        const bool is_misplaced = i > 0 && part->start != part[-1].end;
        if (is_misplaced) part->start = part[-1].end;
        if (is_misplaced || limit) count_rows(&at->dialect, part, limit ? limit - at->rows : INT64_MAX);
        part->columns = kl_arena_alloc(&at->arena, at->dialect.columns, sizeof *part->columns);
        part->first_row = at->rows;
        at->rows += part->rows;
        if (part->last) at->last = part->last;
        if (limit && at->rows == limit) at->chunk_count = i + 1;
    }
}

static kl_status find_records(kl_survey *at)
{
    if (kl_guess_dialect(&at->arena, at->path, &at->text, &at->options->delimited, at->hindsight,
                         &at->dialect) != KL_OK)
        return at->job->status;
    if (at->dialect.columns > KL_MAX_COLUMNS)
        return kl_fail(at->job, KL_FILE_ERROR,
                       "%s has %s columns, and the limit is %s. Write a row a line, or save it as .npy",
                       at->path, kl_format_count(at->dialect.columns).text,
                       kl_format_count(KL_MAX_COLUMNS).text);
    cut_into_chunks(at);
    return at->job->status;
}

/* Whether the text read so far holds all the rows wanted, and no quote that may close after it. */
static bool holds_the_rows(const kl_survey *at)
{
    if (at->rows < at->options->limit) return false;
    for (const char *next = at->dialect.body; next < at->chunks[at->chunk_count - 1].end;)
        if (kl_next_cell(&at->dialect.syntax, &next).unclosed) return false;
    return true;
}

/* Under a limit only the file's start is read. The rows wanted may run past that, since not every line is a
 * row, and then the whole file is. */
kl_status kl_survey_open(kl_job *job, const kl_input *input, const kl_load_options *options,
                         kl_survey *survey)
{
    enum { SPARE_LINES = 2000 };
    *survey = (kl_survey){.job = job, .arena.job = job, .path = input->path, .options = options};
    kl_text_options wanted = {.has_short_lines = true};
    if (options->limit && options->limit < input->size && options->delimited.skip < input->size)
        wanted.min_lines = options->limit + options->delimited.skip + SPARE_LINES;
    while (kl_read_text(job, input, wanted, &survey->text) == KL_OK && find_records(survey) == KL_OK &&
           survey->text.is_partial && !holds_the_rows(survey)) {
        kl_free(survey->text.bytes);
        wanted.min_lines = 0;
    }
    if (job->status != KL_OK || survey->rows > 0) return job->status;
    bool has_comments = survey->chunks->found[KL_COMMENTS_LIKE_ROWS].count > 0;
    return kl_fail(job, KL_FILE_ERROR, "%s has a header and no rows. If its %s", survey->path,
                   has_comments ? "comments are data, add comment=none" : "one line is data, add header=no");
}

void kl_survey_free(kl_survey *survey)
{
    kl_free(survey->text.bytes);
    kl_arena_free(&survey->arena);
}

/* A quote that never closes is text if the file has other stray ones. Else the file is likely cut short. */
static bool has_open_quote(const kl_survey *at)
{
    return at->found[KL_OPEN_QUOTES].count > 0 && at->found[KL_STRAY_QUOTES].count == 0;
}

bool kl_has_fault(const kl_survey *survey)
{
    return survey->found[KL_FAULTS].count > 0 || has_open_quote(survey);
}

static void refuse_fault(const kl_survey *at)
{
    const char *record = at->found[KL_FAULTS].first, *quote = at->found[KL_OPEN_QUOTES].first;
    if (has_open_quote(at) && (!record || quote <= record)) {
        kl_fail(at->job, KL_FILE_ERROR,
                "line %ld of %s opens a quote that is never closed: %s. If it is plain text, add quote=none",
                kl_line_of(&at->text, quote), at->path, kl_line_excerpt(quote).text);
        return;
    }
    int64_t cells = kl_count_cells(&at->dialect.syntax, record);
    bool has_quote = at->dialect.syntax.quote != KL_NO_MARK &&
                     memchr(record, at->dialect.syntax.quote, strcspn(record, "\n"));
    kl_fail(at->job, KL_FILE_ERROR,
            "line %ld of %s has %ld cell%s where the lines above have %ld: \"%s\". Mend the line, or give "
            "%ssep=, skip= or limit=. If each line is a sequence of states, add format=sequences",
            kl_line_of(&at->text, record), at->path, cells, cells == 1 ? "" : "s", at->dialect.columns,
            kl_line_excerpt(record).text, has_quote ? "quote=, " : "");
}

/* Tabs that are doubled, as in a table lined up by hand, count as one if that mends every record. */
static bool is_mended_by_merging_tabs(kl_survey *at)
{
    if (at->dialect.syntax.separator != '\t' || at->options->delimited.separator ||
        at->hindsight.merges_tabs || !strstr(at->text.bytes, "\t\t"))
        return false;
    kl_survey merged = *at;
    merged.hindsight.merges_tabs = true;
    if (find_records(&merged) == KL_OK) kl_scan_chunks(&merged, merged.chunk_count, NULL);
    at->arena = merged.arena;
    if (at->job->status != KL_OK || merged.rows == 0 || kl_has_fault(&merged)) return false;
    *at = merged;
    return true;
}

/* Whether there are marks past the sample that could settle the decimal mark, or be doubtful. */
static bool has_marks_to_weigh(const kl_survey *at)
{
    const kl_dialect *dialect = &at->dialect;
    const kl_delimited_options *options = &at->options->delimited;
    if (options->decimal || options->thousands == '.' || options->thousands == ',' ||
        at->hindsight.marks_end || kl_is_decisive(&dialect->marks))
        return false;
    bool found = at->found[KL_GROUPED].count + at->found[KL_OTHER_DECIMAL].count > 0;
    for (int64_t j = 0; dialect->syntax.separator != ',' && j < dialect->columns - dialect->has_row_names;
         j++)
        found |= at->columns[j].kinds[KL_REAL] > 0;
    return found;
}

bool kl_reconsider_dialect(kl_survey *survey)
{
    if (survey->job->status != KL_OK) return false;
    if (kl_has_fault(survey)) {
        if (is_mended_by_merging_tabs(survey)) return true;
        refuse_fault(survey);
        return false;
    }
    if (!has_marks_to_weigh(survey)) return false;
    const char *end = survey->chunks[survey->chunk_count - 1].end;
    kl_dialect again;
    survey->hindsight.marks_end = end;
    if (kl_guess_dialect(&survey->arena, survey->path, &survey->text, &survey->options->delimited,
                         survey->hindsight, &again) != KL_OK)
        return false;
    survey->dialect.marks = again.marks;
    if (again.syntax.notation.decimal == survey->dialect.syntax.notation.decimal) return false;
    survey->dialect.syntax.notation = again.syntax.notation;
    return true;
}
