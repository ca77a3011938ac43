/* What may complete the word at the cursor: from the command table, the values and the files. */
#pragma once

#include "app/tui/inventory.h"
#include "app/tui/typing.h"

/* Candidates as they would be typed: what Readline replaces is the whole of the last word. */
typedef struct {
    const inventory *values;
    bool may_open_files;
    const char *lead;    /* like "init=" or "t.", which goes before each */
    const char *partial; /* what follows it so far */
    const char *special; /* the characters that need a \ before them here */
    char **each;         /* from 1 on, with room for Readline's common prefix before them and a NULL after */
    int count;
} completions;

/* Adds `text` and then `ending`, if the text starts with the partial word. */
void offer(completions *to, const char *text, const char *ending);

/* Adds all that may stand at the cursor, outside an expression. */
void offer_for_statement(completions *to, typing now);

/* Adds the names that may stand at the cursor in an expression. `quote` is the one that is open, or 0. */
void offer_for_expression(completions *to, const typing *now, char quote);
