/* Reads any text as commands, and checks each against the table without running it. */
#include <stdlib.h>

#include "app/shell/call.h"

/* What `history` writes must read back as the same words. */
static void check_spelling(const statement *given)
{
    char *text = NULL;
    size_t length;
    FILE *memory = open_memstream(&text, &length);
    write_statement(memory, given);
    fclose(memory);
    statement again;
    if (next_statement(&(lexer){.at = text}, &again) != LEXED || again.count != given->count) abort();
    for (int i = 0; i < given->count; i++)
        if (strcmp(again.words[i].text, given->words[i].text) != 0) abort();
    statement_free(&again);
    free(text);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    session own;
    session_open(&own, NULL);
    own.context.settings.memory = 16 << 20;
    char *text = strndup((const char *)data, size);
    lexer from = {.at = text, .defined = &(definitions){(const char *[]){"A=x y", "B=1..3"}, 2}};
    for (lex_outcome lexed = LEXED; lexed == LEXED || lexed == LEX_FAULT;) {
        statement next;
        if ((lexed = next_statement(&from, &next)) == LEXED) {
            call bound;
            call_open(&bound, &own, (script_place){0});
            call_bind(&bound, next.words, next.count);
            call_close(&bound);
            check_spelling(&next);
        }
        statement_free(&next);
    }
    free(text);
    session_close(&own);
    return 0;
}
