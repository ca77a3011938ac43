/* The pass over every cell, on all threads. */
#include "engine/core/parallel.h"
#include "formats/decimal.h"
#include "formats/delimited/survey.h"

typedef struct {
    const kl_dialect *dialect;
    kl_chunk *chunks;
    const kl_number_sink *sinks;
} scan;

/* What the fast path needs of the syntax, in registers. */
typedef struct {
    char separator, decimal;
    bool takes_runs, is_on;
} fast_path;

static fast_path fast_path_of(const kl_syntax *syntax)
{
    const kl_notation *notation = &syntax->notation;
    return (fast_path){syntax->separator, notation->decimal, syntax->separator == ' ' || syntax->merges_tabs,
                       !notation->missing_number_count && syntax->separator != notation->decimal &&
                           !strchr("0123456789eE+-", syntax->separator)};
}

/* Takes the next cell if it is a number in its commonest form. Nearly all are. */
KL_INLINE bool take_plain_number(fast_path path, const char **next, kl_number *number, bool *last)
{
    const char *start = *next;
    while (*start == ' ') start++;
    kl_plain_number plain;
    const char *end = path.is_on ? kl_read_padded_number(start, path.decimal, &plain) : NULL;
    if (!end || (*end != path.separator && *end != '\n') || plain.has_bare_exponent ||
        (plain.is_integer && plain.digits > INT64_MAX))
        return false;
    while (path.takes_runs && *end != '\n' && (end[1] == ' ' || end[1] == '\t' || end[1] == '\n')) end++;
    *number = (kl_number){plain.is_integer ? KL_INTEGER : KL_REAL,
                          *start == '-' ? -plain.digits : plain.digits, plain.value};
    *last = *end == '\n';
    *next = end + 1;
    return true;
}

KL_INLINE void count_number(kl_column_survey *column, kl_number number)
{
    column->kinds[number.kind]++;
    if (number.kind != KL_INTEGER) return;
    column->has_negative |= (int64_t)number.bits < 0;
    column->has_long |= number.bits + (UINT64_C(1) << 53) > UINT64_C(1) << 54;
}

KL_INLINE void store_number(const kl_number_sink *sink, int64_t row, kl_number number)
{
    uint64_t bits = sink->is_real ? kl_bits_of(number.real) : number.bits;
    if (sink->first) memcpy(sink->first + row * sink->stride, &bits, sizeof bits);
}

/* NA may be Namibia, Na sodium, and Nan or Null somebody's name. */
static bool could_be_a_name(kl_text_cell missing)
{
    static const char *const names[] = {"NA", "Na", "Nan", "Null"};
    for (int i = 0; i < KL_LENGTH(names); i++)
        if ((int64_t)strlen(names[i]) == missing.end - missing.start &&
            memcmp(missing.start, names[i], strlen(names[i])) == 0)
            return true;
    return false;
}

static void tally_marks(const kl_notation *notation, kl_chunk *part, kl_text_cell cell, kl_cell_kind kind,
                        kl_tally this_one)
{
    kl_notation other = *notation;
    other.decimal = notation->decimal == '.' ? ',' : '.';
    if (!memchr(cell.start, other.decimal, (size_t)(cell.end - cell.start))) return;
    if (kl_is_number(kind)) kl_add_to_tally(&part->found[KL_GROUPED], this_one);
    else if (kl_is_number(kl_parse_cell_in(&other, cell, false).kind))
        kl_add_to_tally(&part->found[KL_OTHER_DECIMAL], this_one);
}

/* Counts a cell, at `start`, that the fast path did not take. */
static kl_number count_cell(const kl_notation *notation, kl_chunk *part, int64_t j, const char *start,
                            kl_text_cell cell, bool needs_real)
{
    const kl_tally this_one = {1, start};
    kl_column_survey *column = &part->columns[j];
    kl_number number = kl_parse_cell_in(notation, cell, needs_real);
    if (number.kind == KL_WORD && !notation->missing_words && kl_is_placeholder(cell)) {
        kl_add_to_tally(&column->placeholders, this_one);
        return number;
    }
    count_number(column, number);
    tally_marks(notation, part, cell, number.kind, this_one);
    if (number.kind == KL_WORD && !column->first_word) column->first_word = start;
    if (number.kind == KL_NOT_AVAILABLE && !column->first_name && could_be_a_name(cell))
        column->first_name = start;
    if (number.kind == KL_REAL && kl_is_exponent_code(cell)) kl_add_to_tally(&column->codes, this_one);
    return number;
}

/* Whether a record that ends at `end` spans lines, of which the first two would be rows without its quotes.
 */
static bool joins_rows(const kl_dialect *dialect, const char *record, const char *end)
{
    const char *second = kl_next_line(record);
    if (second == end) return false;
    kl_syntax unquoted = dialect->syntax;
    unquoted.quote = KL_NO_MARK;
    return kl_count_cells(&unquoted, record) >= dialect->columns &&
           kl_count_cells(&unquoted, second) >= dialect->columns;
}

/* Returns the record's end. Empty cells past the last column are ignored, and a blank line is padded. */
static const char *scan_record(const scan *in, fast_path path, kl_chunk *part, const char *record,
                               int64_t row)
{
    const kl_syntax *syntax = &in->dialect->syntax;
    const int64_t columns = in->dialect->columns;
    const kl_number_sink nowhere = {0}, *sinks = in->sinks;
    kl_column_survey *surveys = part->columns;
    const char *next = record;
    bool has_quotes = false, is_long = false;
    int64_t j = 0;
    for (bool last = false; !last; j++) {
        const kl_number_sink *sink = sinks && j < columns ? &sinks[j] : &nowhere;
        kl_number number;
        if (j < columns && take_plain_number(path, &next, &number, &last)) {
            count_number(&surveys[j], number);
            store_number(sink, row, number);
            continue;
        }
        const char *start = next, *after = next;
        kl_text_cell cell = kl_next_cell(syntax, &after);
        next = after;
        last = cell.last;
        has_quotes |= cell.quoted;
        if (cell.unclosed || cell.stray_quote)
            kl_add_to_tally(&part->found[cell.unclosed ? KL_OPEN_QUOTES : KL_STRAY_QUOTES],
                            (kl_tally){1, record});
        if (j >= columns) is_long |= kl_parse_cell(cell, '.', false).kind != KL_EMPTY;
        else store_number(sink, row, count_cell(&syntax->notation, part, j, start, cell, sink->is_real));
    }
    if (is_long || (j < columns && kl_kind_of_line(syntax, record) == KL_RECORD))
        kl_add_to_tally(&part->found[KL_FAULTS], (kl_tally){1, record});
    for (const kl_number empty = {KL_EMPTY, 0, (double)NAN}; j < columns; j++) {
        count_number(&surveys[j], empty);
        store_number(sinks ? &sinks[j] : &nowhere, row, empty);
    }
    if (has_quotes && joins_rows(in->dialect, record, next))
        kl_add_to_tally(&part->found[KL_JOINED_ROWS], (kl_tally){1, record});
    return next;
}

static void scan_chunks(void *state, int64_t first, int64_t end)
{
    const scan *in = state;
    const fast_path path = fast_path_of(&in->dialect->syntax);
    for (kl_chunk *part = in->chunks + first; part < in->chunks + end; part++) {
        memset(part->columns, 0, (size_t)in->dialect->columns * sizeof *part->columns);
        memset(part->found + KL_FAULTS, 0, (KL_FINDINGS - KL_FAULTS) * sizeof *part->found);
        const bool skips_lines = part->found[KL_SKIPPED_EMPTY_LINES].count ||
                                 part->found[KL_SKIPPED_EMPTY_CELLS].count ||
                                 part->found[KL_SKIPPED_COMMENTS].count;
        const char *next = part->start;
        for (int64_t i = 0; i < part->rows && !part->found[KL_FAULTS].count; i++) {
            if (skips_lines) next = kl_skip_to_record(&in->dialect->syntax, next);
            next = scan_record(in, path, part, next, part->first_row + i);
        }
    }
}

static void join_columns(kl_column_survey *all, const kl_column_survey *more)
{
    for (int kind = 0; kind <= KL_WORD; kind++) all->kinds[kind] += more->kinds[kind];
    all->has_negative |= more->has_negative;
    all->has_long |= more->has_long;
    if (!all->first_word) all->first_word = more->first_word;
    if (!all->first_name) all->first_name = more->first_name;
    kl_add_to_tally(&all->placeholders, more->placeholders);
    kl_add_to_tally(&all->codes, more->codes);
}

/* The columns' counts are gathered in the first chunk's. */
void kl_scan_chunks(kl_survey *survey, int64_t count, const kl_number_sink *sinks)
{
    if (survey->job->status != KL_OK ||
        kl_in_parallel(survey->job, count, 1 << 20, scan_chunks,
                       &(scan){&survey->dialect, survey->chunks, sinks}) != KL_OK)
        return;
    memset(survey->found, 0, sizeof survey->found);
    survey->rows_scanned = 0;
    for (const kl_chunk *part = survey->chunks; part < survey->chunks + count; part++) {
        survey->rows_scanned += part->rows;
        for (int i = 0; i < KL_FINDINGS; i++) kl_add_to_tally(&survey->found[i], part->found[i]);
        for (int64_t j = 0; part > survey->chunks && j < survey->dialect.columns; j++)
            join_columns(&survey->chunks->columns[j], &part->columns[j]);
    }
    if (count > 0) survey->columns = survey->chunks->columns + survey->dialect.has_row_names;
}
