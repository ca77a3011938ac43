#include "formats/delimited/doubts.h"

static int64_t line_of(const kl_survey *survey, const char *at)
{
    return kl_line_of(&survey->text, at);
}

static void note_top(const kl_survey *survey)
{
    kl_job *job = survey->job;
    const kl_dialect *dialect = &survey->dialect;
    const kl_delimited_options *options = &survey->options->delimited;
    const int64_t line = line_of(survey, dialect->top);
    const kl_small_string top = kl_line_excerpt(dialect->top);
    const char *role = dialect->header ? "a header" : "data", *remark = dialect->header_remark;
    if (dialect->title)
        kl_note(job,
                "the table starts on line %ld; what is above it, from \"%s\", is skipped. To start it "
                "elsewhere, add skip=",
                line, kl_line_excerpt(dialect->title).text);
    if (dialect->is_top_doubtful && !options->header && !dialect->header_takes_remark)
        kl_note(job, "line %ld, \"%s\", is taken for %s. If it is not, add header=%s", line, top.text, role,
                dialect->header ? "no" : "yes");
    if (*dialect->top == '%' && !options->comment)
        kl_note(job, "line %ld, \"%s\", is taken for %s. If it is a comment, add comment=%%", line, top.text,
                role);
    if (remark && !options->header)
        kl_note(job, "line %ld, \"%s\", is skipped as a comment. If it names the columns, %s",
                line_of(survey, remark), kl_line_excerpt(remark).text,
                dialect->header_takes_remark ? "add header=yes" : "remove its #");
    if (remark && options->header == KL_HEADER)
        kl_note(job,
                "line %ld, \"%s\", is taken for the header, and not the comment above it. If it is data, "
                "add header=no",
                line, top.text);
    if (dialect->header_is_short)
        kl_note(job,
                "the header is one cell shorter than the rows, so their first cells are taken for row names. "
                "If line %ld is a title, add skip=%ld",
                line, line);
}

static void note_mark(const kl_survey *survey, const char *cell, const char *mark, const char *role,
                      const char *option)
{
    kl_note(survey->job, "the %s in %s on line %ld is taken for a %s mark. If it is not one, add %s", mark,
            kl_cell_excerpt(kl_cell_at(&survey->dialect.syntax, cell)).text, line_of(survey, cell), role,
            option);
}

static bool mixes_integers_and_fractions(const kl_survey *survey)
{
    for (int64_t j = 0; j < survey->dialect.columns - survey->dialect.has_row_names; j++)
        if (survey->columns[j].kinds[KL_INTEGER] && survey->columns[j].kinds[KL_REAL]) return true;
    return false;
}

/* Semicolons separate where the comma is the decimal mark, so between them other readings are doubtful. */
static void note_marks(const kl_survey *survey)
{
    const kl_mark_evidence *marks = &survey->dialect.marks;
    const char separator = survey->dialect.syntax.separator, *grouped = survey->found[KL_GROUPED].first;
    const bool is_comma = survey->dialect.syntax.notation.decimal == ',';
    if (marks->for_comma > marks->for_point) {
        kl_note(survey->job, "the decimal mark is a comma, as on line %ld. If it is not, add decimal=.",
                line_of(survey, marks->comma));
    } else if (marks->for_point) {
        if (separator == ';' && grouped) note_mark(survey, grouped, "comma", "thousands", "decimal=,");
    } else if (marks->doubtful_comma) {
        note_mark(survey, marks->doubtful_comma, "comma", is_comma ? "decimal" : "thousands",
                  is_comma ? "decimal=. or thousands=," : "decimal=,");
    } else if (marks->doubtful_point &&
               (separator == ';' || (separator != ',' && mixes_integers_and_fractions(survey)))) {
        note_mark(survey, marks->doubtful_point, "point", "decimal", "thousands=.");
    }
}

static bool is_among_rows(const kl_survey *survey, kl_tally lines)
{
    return lines.count > 0 && lines.first < survey->last;
}

static void note_skipped_lines(const kl_survey *survey)
{
    const kl_delimited_options *options = &survey->options->delimited;
    const kl_tally *found = survey->found;
    kl_tally blanks = found[KL_SKIPPED_EMPTY_CELLS];
    if (is_among_rows(survey, found[KL_SKIPPED_EMPTY_LINES]))
        kl_add_to_tally(&blanks, found[KL_SKIPPED_EMPTY_LINES]);
    if (blanks.count && !options->blank)
        kl_note(survey->job,
                "line %ld is blank, and is skipped (%s such). To keep those as rows of missing cells, add "
                "blank=keep",
                line_of(survey, blanks.first), kl_format_count(blanks.count).text);

    const kl_tally like_rows = found[KL_COMMENTS_LIKE_ROWS],
                   comments = like_rows.count ? like_rows : found[KL_SKIPPED_COMMENTS];
    if ((like_rows.count || is_among_rows(survey, comments)) && !options->comment)
        kl_note(survey->job,
                "line %ld, \"%s\", is skipped as a comment (%s such). If it is data, add comment=none",
                line_of(survey, comments.first), kl_line_excerpt(comments.first).text,
                kl_format_count(comments.count).text);
}

static void note_quotes_and_tabs(const kl_survey *survey)
{
    const kl_tally stray = survey->found[KL_STRAY_QUOTES], joined = survey->found[KL_JOINED_ROWS];
    if (stray.count)
        kl_note(survey->job,
                "line %ld opens a quote that would close in mid-cell on a later line, so it is read as plain "
                "text (%s such). If no quote is special, add quote=none",
                line_of(survey, stray.first), kl_format_count(stray.count).text);
    if (joined.count && !survey->options->delimited.quote)
        kl_note(survey->job,
                "a quote on line %ld joins lines that look like rows into one cell (%s such). If quotes are "
                "plain text, add quote=none",
                line_of(survey, joined.first), kl_format_count(joined.count).text);
    if (survey->hindsight.merges_tabs)
        kl_note(survey->job,
                "doubled tabs, as on line %ld, are read as one, since that gives every row one length. With "
                "sep=tab they hold an empty cell",
                line_of(survey, strstr(survey->text.bytes, "\t\t")));
}

/* Warns if the last row looks like a spreadsheet's totals, which would be counted as data. */
static void note_total(const kl_survey *survey)
{
    static const char *const words[] = {"total", "totals", "grand total", "sum", "average", "mean"};
    const char *next = survey->last;
    kl_text_cell cell = {0};
    while (cell.start == cell.end && !cell.last) cell = kl_next_cell(&survey->dialect.syntax, &next);
    cell.end -= cell.end > cell.start && cell.end[-1] == ':';
    if (survey->rows > 2 && !cell.last && kl_is_among(cell, words, KL_LENGTH(words)))
        kl_note(
            survey->job,
            "the last row, \"%s\", looks like a summary, and is read as data. To leave it out, add limit=%ld",
            kl_line_excerpt(survey->last).text, survey->rows - 1);
}

void kl_note_doubts(const kl_survey *survey)
{
    note_top(survey);
    note_marks(survey);
    note_skipped_lines(survey);
    note_quotes_and_tabs(survey);
    if (!survey->options->limit) note_total(survey);
}

/* Whether the text starts with several words to each line or separator. */
static bool looks_like_prose(const kl_text_file *text)
{
    enum { MAX_BYTES = 1 << 16, MIN_WORDS = 3 };
    int64_t words = 0, breaks = 0;
    for (int64_t i = 1; text->bytes && i < KL_MIN(text->length, MAX_BYTES); i++) {
        unsigned char before = (unsigned char)text->bytes[i - 1], byte = (unsigned char)text->bytes[i];
        words += before == ' ' && ((byte >= 'a' && byte <= 'z') || byte >= 0x80);
        breaks += before != '\n' && strchr("\n\t,;|", byte);
    }
    return words >= MIN_WORDS * KL_MAX(breaks, 1);
}

void kl_point_to_documents(const kl_survey *survey, const kl_column_type *types)
{
    kl_job *job = survey->job;
    const kl_load_options *options = survey->options;
    const int64_t columns = survey->dialect.columns - survey->dialect.has_row_names;
    if (options->format != KL_ANY_FORMAT || options->option_for[KL_CSV] || options->delimited.prose_column ||
        !looks_like_prose(&survey->text))
        return;
    bool named_as_table = kl_has_extension(survey->path, ".csv .tsv .tab .xlsx");
    if (job->status == KL_FILE_ERROR && !named_as_table)
        kl_advise(job, ". If it is prose, with a document on each line, add format=documents");
    if (job->status != KL_OK || (named_as_table && columns > 1)) return;
    for (int64_t j = 0; j < columns; j++)
        if (types[j].dtype != KL_DTYPES) return;
    kl_note(
        job,
        "this looks like prose, and is read as a table. For a document on each line, add format=documents");
}
