#include "app/tui/complete.h"

#include <stdio.h>
#include <stdlib.h>

#include <readline/readline.h>

#include "app/tui/completions.h"
#include "app/tui/expression_names.h"

static const inventory *known_values;
static bool may_open_files = true;
static const char word_breaks[] = " \t\n;", special_outside_quotes[] = " ;'\"$\\#";

/* Returns the matches as Readline wants them, with their common prefix first. */
static char **finish(completions *made, const char *typed)
{
    if (made->count == 0) return NULL;
    size_t shared = strlen(made->each[1]), longest = shared;
    for (int i = 2; i <= made->count; i++) {
        longest = KL_MAX(longest, strlen(made->each[i]));
        while (strncmp(made->each[1], made->each[i], shared) != 0) shared--;
    }
    while (shared > 0 && shared < longest &&
           ((made->each[1][shared] & 0xc0) == 0x80 || made->each[1][shared - 1] == '\\'))
        shared--;
    made->each[0] = shared ? strndup(made->each[1], shared) : strdup(typed);
    made->each[made->count + 1] = NULL;
    for (int i = 1; shared == longest && i <= made->count; i++) {
        free(made->each[i]);
        made->each[i] = NULL;
    }
    rl_completion_suppress_append = shared == 0 || !made->each[0] || strchr("=/", made->each[0][shared - 1]);
    return made->each;
}

static char **complete(const char *typed, int start, int end)
{
    (void)start;
    rl_attempted_completion_over = 1;
    typing now = read_typing(rl_line_buffer, end);
    completions made = {known_values, may_open_files, "", now.partial, .special = special_outside_quotes};
    bool is_expression = expression_in(&now);
    if (is_expression) offer_for_expression(&made, &now, quote_at(rl_line_buffer, end));
    else if (now.words) offer_for_statement(&made, now);
    statement_free(&now.read);
    char **matches = finish(&made, typed);
    rl_completion_suppress_append |= is_expression;
    return matches;
}

/* Whether the character is within quotes or after a \, and so does not end a word. */
static int is_quoted(char *line, int index) /* NOLINT(readability-non-const-parameter): Readline's type */
{
    return quote_at(line, index) != '\0';
}

/* Readline would start a new word at a quote, as in t."Body. So any quotes in the word are first rewritten as
 * backslashes. In an expression the quotes stay, and Readline completes only the last name. */
static int on_tab(int count, int key)
{
    (void)count, (void)key;
    int start = rl_point;
    while (start > 0 &&
           (!strchr(word_breaks, rl_line_buffer[start - 1]) || is_quoted(rl_line_buffer, start - 1)))
        start--;
    typing now = read_typing(rl_line_buffer, rl_point);
    completions same = {.lead = "", .partial = "", .special = special_outside_quotes};
    const char *expression = expression_in(&now);
    rl_completer_word_break_characters = (char *)(expression ? name_delimiters(expression) : word_breaks);
    rl_char_is_quoted_p = expression ? NULL : is_quoted;
    if (now.words && !expression && strcspn(rl_line_buffer + start, "\"'") < (size_t)(rl_point - start))
        offer(&same, now.partial, "");
    if (same.count) {
        rl_delete_text(start, rl_point);
        rl_point = start;
        rl_insert_text(same.each[1]);
        free(same.each[1]);
    }
    free(same.each);
    statement_free(&now.read);
    return rl_complete_internal(rl_completion_mode(on_tab));
}

void complete_from(const inventory *values)
{
    known_values = values;
    rl_attempted_completion_function = complete;
    rl_completer_word_break_characters = (char *)word_breaks;
    rl_completer_quote_characters = "\1"; /* none, in effect; but without some, a \ is not honoured either */
    rl_basic_quote_characters = "";       /* or a name just after a quote would close it */
    rl_char_is_quoted_p = is_quoted;
    rl_bind_key_in_map('\t', on_tab, emacs_standard_keymap);
    rl_bind_key_in_map('\t', on_tab, vi_insertion_keymap);
}

void complete_within_files(bool allowed)
{
    may_open_files = allowed;
}
