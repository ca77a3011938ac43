#include "formats/delimited/records.h"

#include "engine/core/memory.h"

static bool is_padding(const kl_syntax *syntax, char c)
{
    return c == ' ' || (c == '\t' && (syntax->separator != '\t' || syntax->merges_tabs));
}

static bool is_quote(const kl_syntax *syntax, char c)
{
    return c == syntax->quote && c != KL_NO_MARK;
}

static bool ends_cell(const kl_syntax *syntax, char c)
{
    return c == syntax->separator || c == '\n' || (c == '\t' && syntax->separator == ' ');
}

static bool is_comment(const kl_syntax *syntax, const char *line)
{
    const char *at = line;
    while (*at == ' ' || *at == '\t') at++;
    if (syntax->comment) return *at == syntax->comment && *at != KL_NO_MARK;
    if (*at == '#')
        return (at[1] != syntax->separator || at[1] == ' ' || at[1] == '\n') &&
               kl_parse_cell(kl_cell_at(syntax, at), '.', false).kind != KL_NOT_AVAILABLE;
    if (*at != '%') return false;
    int64_t cells = kl_count_cells(syntax, line);
    return cells < syntax->min_cells || cells > syntax->max_cells;
}

kl_line_kind kl_kind_of_line(const kl_syntax *syntax, const char *line)
{
    if (is_comment(syntax, line)) return KL_COMMENT;
    const char *at = line;
    for (; *at != '\n'; at++) {
        bool is_empty_quote = is_quote(syntax, *at) && at[1] == *at && at[2] != *at;
        if (is_empty_quote && syntax->separator != KL_NO_MARK) at++;
        else if (*at != syntax->separator && *at != ' ' && *at != '\t') return KL_RECORD;
    }
    return at == line ? KL_EMPTY_LINE : KL_EMPTY_CELLS;
}

const char *kl_skip_to_record(const kl_syntax *syntax, const char *line)
{
    while (kl_is_skipped(syntax, kl_kind_of_line(syntax, line))) line = kl_next_line(line);
    return line;
}

/* Returns the quote that closes the one at the cell's start. If there is none that holds, it marks the cell,
 * and returns NULL. */
static const char *closing_quote(const kl_syntax *syntax, kl_text_cell *cell)
{
    const char *close = cell->start;
    while ((close = strchr(close + 1, syntax->quote)) && close[1] == syntax->quote) close++;
    cell->unclosed = !close;
    if (!close || syntax->trusts_quotes) return close;
    const char *after = close + 1;
    while (!ends_cell(syntax, *after) && is_padding(syntax, *after)) after++;
    cell->stray_quote =
        !ends_cell(syntax, *after) && memchr(cell->start, '\n', (size_t)(close - cell->start));
    return cell->stray_quote ? NULL : close;
}

kl_text_cell kl_next_cell(const kl_syntax *syntax, const char **cursor)
{
    const char *at = *cursor;
    while (is_padding(syntax, *at)) at++;
    kl_text_cell cell = {.start = at};
    const char *close = is_quote(syntax, *at) ? closing_quote(syntax, &cell) : NULL;
    if (close) at = close + 1;
    while (!ends_cell(syntax, *at)) at++;

    for (cell.end = at; cell.end > cell.start && is_padding(syntax, cell.end[-1]);) cell.end--;
    cell.quoted = close && cell.end == close + 1;
    cell.start += cell.quoted;
    cell.end -= cell.quoted;
    const bool takes_runs = is_padding(syntax, syntax->separator);
    while (takes_runs && is_padding(syntax, *at)) at++;
    cell.last = *at == '\n';
    *cursor = cell.last || !takes_runs ? at + 1 : at;
    return cell;
}

const char *kl_end_of_record(const kl_syntax *syntax, const char *at)
{
    const char *next_line = kl_next_line(at);
    if (!memchr(at, syntax->quote, (size_t)(next_line - 1 - at))) return next_line;
    while (!kl_next_cell(syntax, &at).last) continue;
    return at;
}

int64_t kl_count_cells(const kl_syntax *syntax, const char *at)
{
    int64_t count = 1;
    while (!kl_next_cell(syntax, &at).last) count++;
    return count;
}

kl_text_cell kl_unquote(kl_job *job, const kl_syntax *syntax, kl_text_cell cell, char **buffer)
{
    if (!cell.quoted || !memchr(cell.start, syntax->quote, (size_t)(cell.end - cell.start)) ||
        !kl_grow(job, buffer, cell.end - cell.start, 1))
        return cell;
    char *to = *buffer;
    for (const char *from = cell.start; from < cell.end; from += *from == syntax->quote ? 2 : 1)
        *to++ = *from;
    return (kl_text_cell){.start = *buffer, .end = to, .last = cell.last};
}
