/* Reads the statement that is being typed, as far as the cursor. */
#pragma once

#include "app/shell/command.h"
#include "app/shell/words.h"

typedef struct {
    statement read;
    const word *words; /* those that are complete, from the command's name on */
    int count;
    const char *partial; /* the word that the cursor is in, unquoted */
    const command *command;
    int name_words;
} typing;

/* Reads the statement that the line's first `length` bytes end in. Free its `read` with statement_free. */
typing read_typing(const char *line, int length);

/* Returns that statement's command, or NULL. */
const command *command_being_typed(const char *line, int length);

/* Returns the expression that the cursor is in, as far as the cursor; or NULL. */
const char *expression_in(const typing *now);

/* Returns the quote that is open before the character at `index`, or \ if that is escaped; or 0. */
char quote_at(const char *line, int index);
