#include "app/tui/typing.h"

#include <stdlib.h>

#include "app/commands/commands.h"
#include "app/render/text.h"

typing read_typing(const char *line, int length)
{
    /* A \1 byte stands for the cursor, so that an empty last word is a word too. The line may end within
     * quotes. */
    static const char *const endings[] = {"\1", "\1\"", "\1'"};
    typing now = {.partial = ""};
    for (int i = 0; i < KL_LENGTH(endings) && now.read.count == 0; i++) {
        char *text;
        if (asprintf(&text, "%.*s%s", length, line, endings[i]) < 0) return now;
        for (lexer from = {.at = text}; *from.at;) {
            statement_free(&now.read);
            if (next_statement(&from, &now.read) != LEX_NEEDS_MORE) continue;
            statement_free(&now.read);
            break;
        }
        free(text);
    }
    char *mark = now.read.count ? strrchr(now.read.words[now.read.count - 1].text, '\1') : NULL;
    if (!mark) return now; /* within a comment */
    *mark = '\0';
    now.partial = now.read.words[now.read.count - 1].text;
    now.words = now.read.words;
    now.count = now.read.count - 1;

    int named = now.count > 1 && strcmp(now.words[1].text, "=") == 0
                    ? 2
                    : now.count > 0 && option_sign(now.words) && !option_sign(now.words)[1];
    now.words += named;
    now.count -= named;
    const char *first = now.count ? now.words[0].text : "";
    if (now.count && option_sign(now.words)) first = option_sign(now.words) + 1;
    now.command = find_command(first, now.count > 1 ? now.words[1].text : NULL, &now.name_words);
    return now;
}

const command *command_being_typed(const char *line, int length)
{
    kl_small_string spaced = formatted("%.*s ", KL_MIN(length, 180), line);
    typing now = read_typing(spaced.text, (int)strlen(spaced.text));
    statement_free(&now.read);
    return now.command;
}

const char *expression_in(const typing *now)
{
    if (!now->command) return NULL;
    size_t length = name_length(now->partial);
    const option *form =
        now->partial[length] == '=' ? find_option(now->command, now->partial, (int)length) : NULL;
    if (form) return form->type == OPTION_EXPRESSION ? now->partial + length + 1 : NULL;
    if (strstr(now->command->arguments, "=EXPRESSION")) return strchr(now->partial, '=');
    return strstr(now->command->arguments, "EXPRESSION") ? now->partial : NULL;
}

char quote_at(const char *line, int index)
{
    char quote = '\0';
    for (int i = 0; i < index; i++) {
        if (line[i] == '\\' && quote != '\'') {
            if (++i == index) return '\\';
        } else if (quote ? line[i] == quote : line[i] == '"' || line[i] == '\'') {
            quote = (char)(quote ? '\0' : line[i]);
        }
    }
    return quote;
}
