#include "app/shell/words.h"

#include <ctype.h>
#include <stdlib.h>
#include <string.h>
#include <utf8proc.h>

#include "kernels/dtype.h"

/* A word being built. */
typedef struct {
    word made;
    size_t length;
    bool started, out_of_memory;
} builder;

static void append(builder *to, const char *text, size_t length, char origin)
{
    length = KL_MIN(length, LONGEST_COMMAND - to->length);
    size_t needed = to->length + length + 1, size = 16;
    while (size < needed) size *= 2;
    char *grown_text = realloc(to->made.text, size), *grown_origin = realloc(to->made.origin, size);
    if (grown_text) to->made.text = grown_text;
    if (grown_origin) to->made.origin = grown_origin;
    to->started = true;
    to->out_of_memory |= !grown_text || !grown_origin;
    if (to->out_of_memory) return;
    memcpy(to->made.text + to->length, text, length);
    memset(to->made.origin + to->length, origin, length);
    to->length += length;
    to->made.text[to->length] = to->made.origin[to->length] = '\0';
}

static bool finish(builder *from, statement *to)
{
    word *grown = from->started && !from->out_of_memory
                      ? realloc(to->words, ((size_t)to->count + 1) * sizeof *grown)
                      : NULL;
    bool ok = grown || !from->started;
    if (grown) {
        to->words = grown;
        to->words[to->count++] = from->made;
    } else {
        free(from->made.text);
        free(from->made.origin);
    }
    *from = (builder){0};
    return ok;
}

bool add_word(statement *to, const char *text, char origin)
{
    builder one = {0};
    append(&one, text, strlen(text), origin);
    return finish(&one, to);
}

void statement_free(statement *freed)
{
    for (int i = 0; i < freed->count; i++) {
        free(freed->words[i].text);
        free(freed->words[i].origin);
    }
    free(freed->words);
    *freed = (statement){0};
}

size_t name_length(const char *text)
{
    size_t length = 0;
    while (isascii(text[length]) &&
           (isalpha(text[length]) || text[length] == '_' || (length > 0 && isdigit(text[length]))))
        length++;
    return length;
}

const char *option_sign(const word *candidate)
{
    size_t length = name_length(candidate->text);
    return length > 0 && candidate->text[length] == '=' && candidate->origin[length] == TYPED
               ? candidate->text + length
               : NULL;
}

static const char *definition_of(const definitions *defined, const char *name, size_t length)
{
    for (int i = defined ? defined->count : 0; i-- > 0;)
        if (strncmp(defined->each[i], name, length) == 0 && defined->each[i][length] == '=')
            return defined->each[i] + length + 1;
    return NULL;
}

/* Expands $NAME, ${NAME} or ${NAME:-DEFAULT}. Any other $ is literal. */
static void expand(lexer *from, builder *to, char origin)
{
    bool braced = from->at[1] == '{';
    const char *name = from->at + 1 + braced, *end = name + name_length(name),
               *close = braced ? end + strcspn(end, "}\n") : end;
    bool has_default = braced && strncmp(end, ":-", 2) == 0;
    if (end == name || (braced && (*close != '}' || (close != end && !has_default)))) {
        if (braced)
            snprintf(from->fault, sizeof from->fault, "${ must be followed by a name and }, as in ${FILE}");
        append(to, from->at++, 1, origin);
        return;
    }
    int length = (int)KL_MIN(end - name, 60);
    const char *value = definition_of(from->defined, name, (size_t)(end - name));
    if (value) append(to, value, strlen(value), origin);
    else if (has_default) append(to, end + 2, (size_t)(close - end - 2), origin);
    else
        snprintf(from->fault, sizeof from->fault, "$%.*s is not set. Start kloupe with -D %.*s=VALUE", length,
                 name, length, name);
    from->at = close + braced;
}

/* The length of a \ and the line end after it, or 0. */
static int continuation(const char *at)
{
    return at[0] != '\\' ? 0 : at[1] == '\n' ? 2 : at[1] == '\r' && at[2] == '\n' ? 3 : 0;
}

/* Appends a quoted string to the word. Returns false if the quote is not closed. */
static bool take_quoted(lexer *from, builder *to)
{
    char quote = *from->at++;
    append(to, "", 0, QUOTED);
    while (*from->at && *from->at != quote) {
        from->line += *from->at == '\n' || (quote == '"' && continuation(from->at));
        if (quote == '"' && continuation(from->at)) {
            from->at += continuation(from->at);
        } else if (quote == '"' && *from->at == '$') {
            expand(from, to, QUOTED);
        } else {
            from->at += quote == '"' && from->at[0] == '\\' && from->at[1] && strchr("\"\\$", from->at[1]);
            append(to, from->at++, 1, QUOTED);
        }
    }
    return *from->at && *from->at++;
}

/* Returns the byte that the text starts with, if that is written as in $'\xe9'; else 0. */
static char escaped_byte(const char *at)
{
    bool is_escape =
        strncmp(at, "$'\\x", 4) == 0 && strspn(at + 4, "0123456789abcdefABCDEF") == 2 && at[6] == '\'';
    return (char)(is_escape ? strtol(at + 4, NULL, 16) : 0);
}

/* Takes the next piece of a word. False if the text ends too soon. */
static bool take_piece(lexer *from, builder *to)
{
    const char *at = from->at;
    if (*at == '\'' || *at == '"') return take_quoted(from, to);
    if (escaped_byte(at)) {
        append(to, &(char){escaped_byte(at)}, 1, QUOTED);
        from->at += strlen("$'\\xe9'");
    } else if (*at == '$') {
        expand(from, to, EXPANDED);
    } else if (continuation(at)) {
        from->at += continuation(at);
        from->line++;
        return *from->at != '\0';
    } else if (*at == '\\') {
        if (!at[1]) return false;
        append(to, at + 1, 1, QUOTED);
        from->at += 2;
    } else {
        size_t length = strcspn(at, " \t\r\n;'\"$\\");
        append(to, at, length, TYPED);
        from->at += length;
    }
    return true;
}

/* Rejects a command that is too long. Where it was meant to end is unknown, so the rest of the text is
 * skipped too. */
static bool give_up(lexer *from)
{
    snprintf(
        from->fault, sizeof from->fault,
        "a command can have 1 MiB and 1,000 lines at most. Is a quote left open, or is this a data file?");
    from->at += strlen(from->at);
    return from->has_given_up = true;
}

lex_outcome next_statement(lexer *from, statement *next)
{
    lexer start = *from;
    builder building = {0};
    bool complete = true, has_memory = true;
    *next = (statement){.line = from->line};
    from->fault[0] = '\0';
    for (const char *first = from->at; complete && *from->at;) {
        bool is_first = next->count == 0 && !building.started && !from->fault[0];
        if (is_first) {
            next->line = from->line;
            first = from->at;
        }
        if (*from->at == '#' && !building.started) {
            from->at += strcspn(from->at, "\n");
        } else if (strchr(" \t\r\n;", *from->at)) {
            char gap = *from->at++;
            from->line += gap == '\n';
            has_memory &= finish(&building, next);
            if ((gap == '\n' || gap == ';') && !is_first) break;
        } else {
            complete = take_piece(from, &building);
            if (from->at - first > LONGEST_COMMAND || from->line - next->line > MAX_COMMAND_LINES)
                complete = give_up(from);
        }
    }
    if (!finish(&building, next) || !has_memory) {
        snprintf(from->fault, sizeof from->fault, "not enough memory to read the command");
        const int line = next->line;
        statement_free(next); /* with a word lost, the rest would be misread */
        next->line = line;
    }
    if (!complete) *from = start;
    return !complete ? LEX_NEEDS_MORE : from->fault[0] ? LEX_FAULT : next->count ? LEXED : LEXED_ALL;
}

static bool needs_quotes(const word *of, size_t at)
{
    return of->origin[at] == QUOTED ||
           (of->origin[at] == EXPANDED && strchr(" \t\r\n;'\"$\\#=~", of->text[at]));
}

/* Writes the text's first character, and returns its length. A byte that is not UTF-8, or a carriage return,
 * is escaped, since reading a script would change it. */
static size_t write_character(FILE *out, const char *text, bool quoted)
{
    utf8proc_int32_t character;
    utf8proc_ssize_t length =
        utf8proc_iterate((const utf8proc_uint8_t *)text, (utf8proc_ssize_t)strnlen(text, 4), &character);
    if (length < 1 || *text == '\r')
        fprintf(out, quoted ? "\"$'\\x%02x'\"" : "$'\\x%02x'", (unsigned char)*text);
    else fprintf(out, quoted && strchr("\"\\$", *text) ? "\\%.*s" : "%.*s", (int)length, text);
    return (size_t)KL_MAX(length, 1);
}

/* Writes a word, quoted where needed. Quotes enclose whole parts between unquoted =, ~ and commas, since
 * those are special only outside quotes. */
static void write_word(FILE *out, const word *written)
{
    if (!written->text[0] || (written->text[0] == '#' && !needs_quotes(written, 0))) fputs("''", out);
    for (size_t start = 0, end; written->text[start]; start = end) {
        bool quoted = false;
        for (end = start;
             written->text[end] && (needs_quotes(written, end) || !strchr("=,~", written->text[end])); end++)
            quoted |= needs_quotes(written, end);
        end += end == start;
        if (quoted) fputc('"', out);
        for (size_t at = start; at < end;) at += write_character(out, written->text + at, quoted);
        if (quoted) fputc('"', out);
    }
}

void write_statement(FILE *out, const statement *written)
{
    for (int i = 0; i < written->count; i++) {
        if (i > 0) fputc(' ', out);
        write_word(out, &written->words[i]);
    }
}
