/* Each guess about a file is one rule, and `rules`, at the end, lists them in order. An option overrides its
 * rule. A rule makes no note, since the file may yet be read again: doubts.c does that. */
#include "formats/delimited/dialect.h"

#include <strings.h>

typedef struct {
    kl_arena *arena;
    const char *path;
    const kl_text_file *text;
    const kl_delimited_options *options;
    kl_hindsight hindsight;
    kl_dialect *dialect;
    kl_syntax *syntax; /* the dialect's */
    const char *start; /* of what is left to explain */
    kl_sample sample;  /* from `start` on */
    int top;           /* the table's first record in the sample */
    bool is_separator_guessed, has_header;
} guess;

static void take_options(guess *at)
{
    const kl_delimited_options *options = at->options;
    kl_number *numbers = kl_arena_alloc(at->arena, options->missing_word_count, sizeof *numbers);
    int count = 0;
    for (int i = 0; numbers && i < options->missing_word_count; i++) {
        const char *word = options->missing_words[i];
        numbers[count] = kl_parse_cell((kl_text_cell){word, .end = word + strlen(word)}, '.', true);
        count += kl_is_number(numbers[count].kind);
    }
    *at->syntax = (kl_syntax){.separator = options->separator,
                              .merges_tabs = at->hindsight.merges_tabs,
                              .quote = (char)(options->quote ? options->quote : '"'),
                              .trusts_quotes = options->quote,
                              .comment = options->comment,
                              .notation = {options->decimal, options->thousands, options->missing_words,
                                           options->missing_word_count, numbers, count}};
    if (at->hindsight.merges_tabs) at->syntax->separator = '\t';
    if (!options->decimal && options->thousands == '.') at->syntax->notation.decimal = ',';
    if (!options->decimal && options->thousands == ',') at->syntax->notation.decimal = '.';
}

const char *kl_after_preamble(const kl_text_file *text, int64_t skip, char *separator)
{
    const char *start = kl_after_lines(text, skip), *declared = start + (*start == '"');
    if (strncasecmp(declared, "sep=", 4) != 0 || declared[4] == '\n') return start;
    if (!*separator) *separator = declared[4];
    return kl_next_line(start);
}

static void skip_preamble(guess *at)
{
    at->start = kl_after_preamble(at->text, at->options->skip, &at->syntax->separator);
}

static void sample_with(guess *at, char separator)
{
    at->syntax->separator = separator;
    kl_take_sample(at->syntax, at->start, &at->sample);
}

static bool starts_with_percent(const char *line)
{
    return line[strspn(line, " \t")] == '%';
}

static void set_percent_lines_aside(guess *at)
{
    kl_syntax uncut = *at->syntax;
    if (!uncut.separator) uncut.separator = KL_NO_MARK;
    const bool has_other_lines = *kl_skip_to_record(&uncut, at->start);
    uncut.max_cells = INT64_MAX;
    if (!has_other_lines || !starts_with_percent(kl_skip_to_record(&uncut, at->start)))
        at->syntax->max_cells = INT64_MAX;
}

static void choose_separator(guess *at)
{
    const char given = at->syntax->separator;
    sample_with(at, (char)(given ? given : KL_NO_MARK));
    if (given || at->sample.count == 0) return;
    at->is_separator_guessed = true;
    const kl_record_facts last = at->sample.records[at->sample.count - 1];
    const bool ends_in_one_number = last.numbers == 1 && last.start[strcspn(last.start, " ,\n")] == '\n';
    bool is_numbers_uncut = true;
    for (int i = 1; i < at->sample.count; i++) is_numbers_uncut &= at->sample.records[i].words == 0;
    char best = KL_NO_MARK;
    double best_score = 0;
    for (const char *separator = "\t;,| "; *separator; separator++) {
        sample_with(at, *separator);
        const kl_sample *cut = &at->sample;
        bool cuts_only_words = ends_in_one_number && cut->count > 0 && cut->records[0].numbers == 0 &&
                               (cut->count < 2 || cut->records[1].cells == 1);
        if (cut->score <= best_score || cuts_only_words) continue;
        best = *separator;
        best_score = cut->score;
    }
    bool is_within_numbers =
        best == at->syntax->notation.decimal || (best == at->options->thousands && is_numbers_uncut);
    sample_with(at, (char)(is_within_numbers ? KL_NO_MARK : best));
}

/* Of several such lines above numbers, only the last can be their header. */
static void admit_percent_lines(guess *at)
{
    const kl_sample *sample = &at->sample;
    if (sample->count == 0) {
        kl_fail(at->arena->job, KL_FILE_ERROR, "%s holds no data%s", at->path,
                at->options->skip ? " after the lines skipped" : "");
        if (!at->options->comment && strchr(at->start, '#'))
            kl_advise(at->arena->job, ". If its lines that start with # are data, add comment=none");
    }
    if (sample->count == 0 || at->options->comment) return;
    const bool is_over_numbers = sample->records[0].words == 0;
    at->syntax->max_cells = sample->cells;
    at->syntax->min_cells = sample->cells - sample->records[sample->count - 1].last_is_empty;
    for (const char *line = kl_skip_to_record(at->syntax, at->start);
         is_over_numbers && starts_with_percent(line) && starts_with_percent(kl_next_line(line));
         line = kl_skip_to_record(at->syntax, at->start)) {
        if (!at->dialect->title) at->dialect->title = line;
        at->start = kl_next_line(line);
    }
    sample_with(at, at->syntax->separator);
}

/* Returns how many records at the top are titles, and no part of the table. */
static int count_titles(const kl_sample *taken)
{
    int64_t cells = taken->cells;
    for (int i = 0; i < KL_MIN(taken->count, KL_MAX_TITLES); i++) {
        const kl_record_facts *one = &taken->records[i];
        bool is_full = one->cells >= cells - 1 && one->cells <= cells &&
                       (one->filled > 1 || one->first_is_empty || one->numbers > 0);
        bool heads_numbers = i + 1 < taken->count && taken->records[i + 1].numbers > 0;
        if (cells > 1 && is_full && kl_is_all_words(one) && (one->cells == cells || heads_numbers)) return i;
        if (cells == 1 && kl_is_all_words(one) && heads_numbers)
            return taken->records[taken->count - 1].numbers > 0 && i < 4 && 2 * i < taken->count - i ? i : 0;
        if ((one->cells == cells && cells > 1 && is_full) || one->words == 0) break;
    }
    int lone = 0;
    while (cells > 1 && lone + 1 < taken->count && taken->records[lone].cells < cells - 1 + (cells == 2) &&
           taken->records[lone].words > 0 &&
           (taken->records[lone].cells == 1 || taken->records[lone].numbers < taken->records[lone].words + 1))
        lone++;
    return lone;
}

/* R's write.table puts one name over a vector's row names and values. It quotes names, and calls the vector
 * x. */
static bool heads_a_vector(const guess *at, int index)
{
    const kl_record_facts *top = &at->sample.records[index], *next = top + 1;
    if (top->cells != 1 || next->cells != 2 || at->sample.cells != 2) return false;
    const char *row = next->start;
    kl_text_cell name = kl_cell_at(at->syntax, top->start), row_name = kl_next_cell(at->syntax, &row),
                 value = kl_next_cell(at->syntax, &row);
    bool is_x = name.end - name.start == 1 && *name.start == 'x';
    if (name.quoted && row_name.quoted) return is_x || !value.quoted;
    return at->syntax->separator != ',' && (is_x || (at->options->header == KL_HEADER && next->words == 0));
}

static void skip_titles(guess *at)
{
    if (at->options->skip || at->options->header == KL_NO_HEADER) return;
    at->top = count_titles(&at->sample);
    if (at->top > 0 && heads_a_vector(at, at->top - 1)) at->top--;
    if (at->top > 0 && !at->dialect->title) at->dialect->title = at->sample.records[0].start;
}

static void refuse_one_number_or_two(guess *at)
{
    const kl_sample *sample = &at->sample;
    if (!at->is_separator_guessed || at->syntax->notation.decimal || at->syntax->separator != ',' ||
        at->top != 1 || sample->cells != 2 || sample->records[0].cells != 1)
        return;
    kl_syntax uncut = *at->syntax;
    uncut.separator = KL_NO_MARK;
    for (int i = 1; i < sample->count; i++)
        if (kl_parse_cell(kl_cell_at(&uncut, sample->records[i].start), ',', false).kind == KL_WORD) return;
    const char *line = sample->records[1].start;
    kl_fail(at->arena->job, KL_FILE_ERROR,
            "line %ld of %s, \"%s\", could be one number or two. Add decimal=, for one, or sep=, for two",
            kl_line_of(at->text, line), at->path, kl_line_excerpt(line).text);
}

static void choose_decimal(guess *at)
{
    if (at->syntax->notation.decimal) return;
    const char *end = at->hindsight.marks_end ? at->hindsight.marks_end : at->sample.end;
    kl_mark_evidence marks =
        kl_weigh_marks(at->arena->job, at->syntax, at->sample.records[at->top].start, end);
    bool is_comma = kl_is_decisive(&marks) ? marks.for_comma > marks.for_point
                                           : marks.doubtful_comma && at->syntax->separator == ';';
    at->syntax->notation.decimal = is_comma ? ',' : '.';
    at->dialect->marks = marks;
}

static void find_header(guess *at)
{
    const kl_record_facts *top = &at->sample.records[at->top];
    kl_header_signs signs = kl_compare_with_body(at->syntax, &at->sample, at->top);
    bool is_short = top->cells == at->sample.cells - 1 && kl_is_all_words(top);
    at->has_header = is_short || signs.word_over_numbers || (signs.counts_up && top->first_is_empty) ||
                     (kl_is_all_words(top) && !signs.word_recurs);
    bool is_sure = at->has_header ? is_short || (signs.word_over_numbers && !signs.number_over_numbers &&
                                                 !signs.word_recurs &&
                                                 2 * top->filled > top->cells - top->first_is_empty)
                                  : top->numbers > 0 && !signs.is_scale && !signs.counts_up &&
                                        (top->words == 0 || signs.word_recurs);
    at->dialect->is_top_doubtful = !is_sure;
}

/* Returns the last comment above the sample's first record, from its # on, or NULL. */
static const char *last_remark(const guess *at)
{
    const char *found = NULL;
    for (const char *line = at->start; line < at->sample.records[0].start; line = kl_next_line(line))
        if (kl_kind_of_line(at->syntax, line) == KL_COMMENT) found = line + strspn(line, " \t");
    return found && found[0] == '#' && found[1] != '#' ? found : NULL;
}

/* A # joined to the first name is part of it, as in #CHROM. One that stands apart, as NumPy writes it, makes
 * a header only over what is surely data. */
static void find_header_in_comment(guess *at)
{
    kl_sample *sample = &at->sample;
    const char *remark = at->options->comment || at->top > 0 ? NULL : last_remark(at);
    if (!remark) return;
    const bool is_joined = !strchr(" \t\n", remark[1]), is_sure = !at->dialect->is_top_doubtful;
    kl_record_facts names = kl_facts_of_record(at->syntax, is_joined ? remark : remark + 1);
    if (names.cells != sample->records[0].cells || (at->has_header && (is_sure || !is_joined)) ||
        (!is_joined && (names.cells == 1 || !kl_is_all_words(&names))))
        return;
    if (at->options->header != KL_HEADER || !(is_joined || is_sure)) {
        at->dialect->header_remark = remark;
        at->dialect->header_takes_remark = is_joined || is_sure;
        return;
    }
    sample->count = KL_MIN(sample->count + 1, KL_SAMPLED_RECORDS);
    memmove(sample->records + 1, sample->records, (size_t)(sample->count - 1) * sizeof names);
    sample->records[0] = names;
}

/* Returns the first line that could be a row of a table with no header, though it may be skipped: one of
 * empty cells, or one like #ff0000,1. */
static const char *first_row_like(const guess *at)
{
    const kl_record_facts *top = at->sample.records;
    for (const char *line = at->start; line < top->start; line = kl_next_line(line)) {
        kl_record_facts facts = kl_facts_of_record(at->syntax, line);
        bool is_like_top = facts.numbers > 0 && line[1] != ' ';
        if (facts.cells == top->cells && (is_like_top || facts.filled == 0)) return line;
    }
    return top->start;
}

static void find_body(guess *at)
{
    const kl_sample *sample = &at->sample;
    const kl_record_facts *top = &sample->records[at->top];
    kl_dialect *dialect = at->dialect;
    const bool has_header = at->options->header ? at->options->header == KL_HEADER : at->has_header;
    at->syntax->keeps_blanks = at->options->blank == KL_KEEP_BLANKS;
    dialect->top = top->start;
    dialect->header = has_header ? top->start : NULL;
    dialect->body = has_header ? kl_end_of_record(at->syntax, top->start) : top->start;
    if (!has_header && at->top == 0) dialect->body = first_row_like(at);

    bool body_ends_empty = true;
    for (int i = at->top + has_header; i < sample->count; i++)
        body_ends_empty &= sample->records[i].last_is_empty || sample->records[i].cells < top->cells;
    dialect->header_is_short = has_header && top->cells == sample->cells - 1 && !body_ends_empty;
    dialect->columns =
        top->cells + dialect->header_is_short - (top->last_is_empty && body_ends_empty && top->cells > 1);
    dialect->has_row_names =
        dialect->header_is_short || (has_header && top->first_is_empty && dialect->columns > 1);
}

static void (*const rules[])(guess *) = {
    take_options,             /* thousands=. implies a decimal comma, and the reverse */
    skip_preamble,            /* skip= lines, and then a line sep=X, which names the separator */
    set_percent_lines_aside,  /* if one opens the file, they have no say in the separator */
    choose_separator,         /* the one that makes records of one length, and cells that are numbers */
    admit_percent_lines,      /* one that is as long as a record is no comment */
    skip_titles,              /* short lines of words at the top, unless R's name for a vector */
    refuse_one_number_or_two, /* "price" over 1,5 could be a header over one column, or a title over two */
    choose_decimal,           /* the mark with more evidence; with none, a comma between semicolons */
    find_header,              /* words over numbers, words that do not recur, or one cell too few */
    find_header_in_comment,   /* under header=yes, a comment that fits as the header is it */
    find_body, /* the top record sets the columns, less an empty last one; an unnamed first is row names */
};

kl_status kl_guess_dialect(kl_arena *arena, const char *path, const kl_text_file *text,
                           const kl_delimited_options *options, kl_hindsight hindsight, kl_dialect *dialect)
{
    *dialect = (kl_dialect){0};
    guess at = {arena, path, text, options, hindsight, dialect, &dialect->syntax, .start = text->bytes};
    for (int i = 0; i < KL_LENGTH(rules) && arena->job->status == KL_OK; i++) rules[i](&at);
    return arena->job->status;
}
