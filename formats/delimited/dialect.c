#include "formats/delimited/dialect.h"

#include <strings.h>

#include "engine/core/small_string.h"

enum { MAX_RECORDS = 1000, MAX_BYTES = 1 << 20, MAX_TITLES = 30, COLUMNS_COMPARED = 256 };

typedef struct {
    const char *start;
    int64_t cells, filled, numbers, words;
    bool first_is_empty, last_is_empty;
} record;

/* The first records, as one separator would cut them. */
typedef struct {
    char separator;
    record records[MAX_RECORDS];
    int count;
    int64_t cells; /* the commonest number in a record */
    double score;
} sample;

static kl_cell_kind kind_either_way(kl_text_cell cell)
{
    kl_cell_kind kind = kl_parse_cell(cell, '.', false).kind;
    if (kind == KL_WORD && kl_is_placeholder(cell)) return KL_NOT_AVAILABLE;
    return kind == KL_WORD ? kl_parse_cell(cell, ',', false).kind : kind;
}

static record read_record(const char **at, char separator)
{
    record found = {.start = *at};
    for (kl_text_cell cell = {0}; !cell.last; found.cells++) {
        cell = kl_next_cell(at, separator);
        kl_cell_kind kind = kind_either_way(cell);
        found.filled += kind != KL_EMPTY;
        found.numbers += kl_is_number(kind);
        found.words += kind == KL_WORD;
        found.last_is_empty = kind == KL_EMPTY;
        if (found.cells == 0) found.first_is_empty = kind == KL_EMPTY;
    }
    return found;
}

/* Splits the first records at `separator`, and scores it: for making records of one length, and more for
 * making cells that are numbers. */
static void take_sample(const char *text, char separator, sample *taken)
{
    *taken = (sample){.separator = separator, .cells = 1};
    for (const char *at = text; taken->count < MAX_RECORDS && (at - text < MAX_BYTES || taken->count < 3) &&
                                *(at = kl_skip_to_record(at, separator));)
        taken->records[taken->count++] = read_record(&at, separator);

    int max_alike = 0, cut = 0;
    double numbers = 0, filled = 0;
    for (int i = 0; i < taken->count; i++) {
        const record *one = &taken->records[i];
        numbers += (double)one->numbers;
        filled += (double)one->filled;
        if (one->cells == 1) continue;
        cut++;
        int alike = 0;
        for (int j = i; i < 4 * MAX_TITLES && j < taken->count; j++)
            alike += taken->records[j].cells == one->cells;
        bool ties_with_a_title =
            alike == max_alike && i > 0 && taken->records[i - 1].numbers == 0 && one->cells > taken->cells;
        if (alike <= max_alike && !ties_with_a_title) continue;
        max_alike = alike;
        taken->cells = one->cells;
    }
    bool is_plausible = 2 * cut >= taken->count - 2 && cut > 0 &&
                        (separator != ' ' || (2 * cut >= taken->count && numbers > 0));
    if (is_plausible)
        taken->score =
            2.0 * max_alike / taken->count + numbers / KL_MAX(filled, 1) - (separator == ' ' ? 0.3 : 0);
}

static void choose_separator(const char *text, char given, sample *best)
{
    take_sample(text, given ? given : '\n', best);
    if (given) return;
    const record *last = &best->records[KL_MAX(best->count, 1) - 1];
    bool ends_in_one_number = last->numbers == 1 && !memchr(last->start, ' ', strcspn(last->start, "\n")) &&
                              !memchr(last->start, ',', strcspn(last->start, "\n"));
    for (const char *separator = "\t;,| "; *separator; separator++) {
        sample other;
        take_sample(text, *separator, &other);
        bool cuts_only_words = ends_in_one_number && other.count > 0 && other.records[0].numbers == 0 &&
                               (other.count < 2 || other.records[1].cells == 1);
        if (other.score > best->score && !cuts_only_words) *best = other;
    }
}

static bool is_all_words(const record *one)
{
    return one->words > 0 && one->words == one->filled;
}

/* Returns how many records at the top are titles, and no part of the table. */
static int count_titles(const sample *taken)
{
    int64_t cells = taken->cells;
    for (int i = 0; i < KL_MIN(taken->count, MAX_TITLES); i++) {
        const record *one = &taken->records[i];
        bool is_full = one->cells >= cells - 1 && one->cells <= cells &&
                       (one->filled > 1 || one->first_is_empty || one->numbers > 0);
        bool heads_numbers = i + 1 < taken->count && taken->records[i + 1].numbers > 0;
        if (cells > 1 && is_full && is_all_words(one) && (one->cells == cells || heads_numbers)) return i;
        if (cells == 1 && is_all_words(one) && heads_numbers)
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

/* Chooses the decimal mark. A cell that is a number with one mark and not with the other is evidence. 1,234
 * and 1.234 alone are not. */
static char choose_decimal(kl_job *job, const sample *taken, int first)
{
    int64_t for_point = 0, for_comma = 0;
    kl_text_cell doubtful = {0};
    for (int i = first; i < taken->count; i++) {
        const char *at = taken->records[i].start;
        for (kl_text_cell cell = {0}; !cell.last;) {
            cell = kl_next_cell(&at, taken->separator);
            bool with_point = kl_is_number(kl_parse_cell(cell, '.', false).kind),
                 with_comma = kl_is_number(kl_parse_cell(cell, ',', false).kind);
            for_point += with_point && !with_comma;
            for_comma += with_comma && !with_point;
            if (with_point && with_comma && !doubtful.start &&
                memchr(cell.start, ',', (size_t)(cell.end - cell.start)))
                doubtful = cell;
        }
    }
    if (for_comma > for_point) kl_note(job, "the decimal mark is a comma");
    if (for_point || for_comma || !doubtful.start) return for_comma > for_point ? ',' : '.';
    bool comma = taken->separator == ';';
    if (taken->separator != ',')
        kl_note(job, "the comma in %s is taken for a %s mark. If it is not one, add decimal=%c",
                kl_cell_excerpt(doubtful).text, comma ? "decimal" : "thousands", comma ? '.' : ',');
    return comma ? ',' : '.';
}

static bool same_text(kl_text_cell a, kl_text_cell b)
{
    return a.end - a.start == b.end - b.start && memcmp(a.start, b.start, (size_t)(a.end - a.start)) == 0;
}

/* What the columns below say of a record that might be a header. */
typedef struct {
    bool word_over_numbers, number_over_numbers, word_recurs, counts_up;
    bool is_scale; /* rising integers that are years, or that stand over fractions */
} header_signs;

static header_signs compare_with_body(const sample *taken, int first, char decimal)
{
    kl_text_cell top[COLUMNS_COMPARED];
    int balance[COLUMNS_COMPARED] = {0}, count = (int)KL_MIN(taken->records[first].cells, COLUMNS_COMPARED);
    header_signs signs = {.counts_up = count > 1, .is_scale = count > 1};
    int fractions = 0;
    const char *at = taken->records[first].start;
    for (int j = 0; j < count; j++) top[j] = kl_next_cell(&at, taken->separator);
    for (int i = first + 1; i < taken->count; i++) {
        at = taken->records[i].start;
        for (int j = 0; j < KL_MIN(count, taken->records[i].cells); j++) {
            kl_text_cell cell = kl_next_cell(&at, taken->separator);
            kl_cell_kind kind = kl_parse_cell(cell, decimal, false).kind;
            balance[j] += kl_is_number(kind) - (kind == KL_WORD && !kl_is_placeholder(cell));
            fractions += (kind == KL_REAL) - (kind == KL_INTEGER);
            signs.word_recurs |= kind == KL_WORD && same_text(cell, top[j]);
        }
    }
    bool unnamed = taken->records[first].first_is_empty;
    uint64_t before = 0;
    for (int j = unnamed; j < count; j++) {
        kl_number number = kl_parse_cell(top[j], decimal, false);
        signs.word_over_numbers |= number.kind == KL_WORD && !kl_is_placeholder(top[j]) && balance[j] > 0 &&
                                   !(*top[j].start == '0' && top[j].end[-1] <= '9');
        signs.number_over_numbers |= kl_is_number(number.kind) && balance[j] > 0;
        signs.counts_up &= number.kind == KL_INTEGER && number.bits == (uint64_t)(j - unnamed);
        signs.is_scale &= number.kind == KL_INTEGER && number.bits > before &&
                          (fractions > 0 || (number.bits >= 1900 && number.bits <= 2100));
        before = number.bits;
    }
    return signs;
}

static bool is_header(kl_job *job, const sample *taken, int first, char decimal)
{
    const record *top = &taken->records[first];
    header_signs signs = compare_with_body(taken, first, decimal);
    kl_small_string line = kl_line_excerpt(top->start);
    bool header = signs.word_over_numbers || (signs.counts_up && top->first_is_empty) ||
                  (is_all_words(top) && !signs.word_recurs);
    bool is_sure = header ? signs.word_over_numbers && !signs.number_over_numbers &&
                                2 * top->filled > top->cells - top->first_is_empty
                          : top->numbers > 0 && !signs.is_scale && !(signs.counts_up && top->cells > 2) &&
                                (top->words == 0 || signs.word_recurs);
    if (!is_sure)
        kl_note(job, "the line \"%s\" is taken for %s. If it is not, add header=%s", line.text,
                header ? "a header" : "data", header ? "no" : "yes");
    return header;
}

/* "price" over "1,5" could as well be one column with decimal commas as a title over two. */
static bool could_be_decimal_commas(const sample *taken, int first)
{
    if (taken->separator != ',' || first != 1 || taken->cells != 2 || taken->records[0].cells != 1)
        return false;
    for (int i = first; i < taken->count; i++) {
        const char *at = taken->records[i].start;
        if (kl_parse_cell(kl_next_cell(&at, '\n'), ',', false).kind == KL_WORD) return false;
    }
    return true;
}

static const char *skip_preamble(const kl_text_file *text, int64_t lines, char *separator)
{
    const char *at = text->bytes;
    for (; lines > 0 && *at; lines--) at = strchr(at, '\n') + 1;
    const char *declared = at + (*at == '"');
    if (strncasecmp(declared, "sep=", 4) != 0 || declared[4] == '\n') return at;
    if (!*separator) *separator = declared[4];
    return strchr(at, '\n') + 1;
}

static void find_body(const sample *taken, int first, bool has_header, kl_dialect *dialect)
{
    const record *top = &taken->records[first];
    const char *body = top->start;
    if (has_header) kl_skip_record(&body, taken->separator);
    dialect->header = has_header ? top->start : NULL;
    dialect->body = body;

    /* The first record sets the number of columns, unless it is a header with no cell over the row names, as
     * R writes. */
    bool body_ends_empty = true;
    for (int i = first + has_header; i < taken->count; i++)
        body_ends_empty &= taken->records[i].last_is_empty || taken->records[i].cells < top->cells;
    dialect->header_is_short = has_header && top->cells == taken->cells - 1 && !body_ends_empty;
    dialect->columns =
        top->cells + dialect->header_is_short - (top->last_is_empty && body_ends_empty && top->cells > 1);
    dialect->has_row_names =
        dialect->header_is_short || (has_header && top->first_is_empty && dialect->columns > 1);
}

/* Warns of a line like "#ff0000,1", which is skipped as a comment but looks like a row. */
static void note_doubtful_comment(kl_job *job, const kl_text_file *text, const kl_dialect *dialect)
{
    const char *first = NULL;
    int64_t count = 0;
    for (const char *at = dialect->body; dialect->separator != ' ' && (at = strchr(at, '#')); at++) {
        const char *next = at;
        if ((at > text->bytes && at[-1] != '\n') || at[1] == ' ' ||
            kl_skip_to_record(at, dialect->separator) == at ||
            kl_skip_record(&next, dialect->separator) != dialect->columns)
            continue;
        if (count++ == 0) first = at;
    }
    if (first)
        kl_note(job,
                "lines that start with # are skipped as comments, such as line %ld, \"%s\" (%s such). If "
                "they are data, quote their first cells",
                kl_line_of(text, first), kl_line_excerpt(first).text, kl_format_count(count).text);
}

kl_status kl_detect_dialect(kl_job *job, const char *path, const kl_text_file *text,
                            const kl_delimited_options *options, kl_dialect *dialect)
{
    char separator = options->separator;
    const char *start = skip_preamble(text, options->skip, &separator);
    sample taken;
    choose_separator(start, separator, &taken);
    if (!separator && options->decimal == taken.separator) take_sample(start, '\n', &taken);
    if (taken.count == 0)
        return kl_fail(job, KL_FILE_ERROR, "%s holds no data%s", path,
                       options->skip ? " after the lines skipped" : "");

    int first = options->skip || options->header == KL_NO_HEADER ? 0 : count_titles(&taken);
    if (!separator && !options->decimal && could_be_decimal_commas(&taken, first))
        return kl_fail(
            job, KL_FILE_ERROR,
            "line %ld of %s, \"%s\", could be one number or two. Add decimal=, for one, or sep=, for two",
            kl_line_of(text, taken.records[1].start), path, kl_line_excerpt(taken.records[1].start).text);
    if (first > 0)
        kl_note(job, "the table starts on line %ld; what is above it, from \"%s\", is skipped",
                kl_line_of(text, taken.records[first].start), kl_line_excerpt(taken.records[0].start).text);

    *dialect = (kl_dialect){.separator = taken.separator, .decimal = options->decimal};
    if (!dialect->decimal) dialect->decimal = choose_decimal(job, &taken, first);
    bool is_short = taken.records[first].cells == taken.cells - 1 && is_all_words(&taken.records[first]);
    bool has_header = options->header == KL_DETECT_HEADER
                          ? is_short || is_header(job, &taken, first, dialect->decimal)
                          : options->header == KL_HEADER;
    find_body(&taken, first, has_header, dialect);
    if (dialect->header_is_short)
        kl_note(job,
                "the header is one cell shorter than the rows, so their first cells are taken for row names");
    note_doubtful_comment(job, text, dialect);
    return job->status;
}
