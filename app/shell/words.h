/* Cuts text into statements and words, with quotes, comments and $NAME as in a shell. */
#pragma once

#include <stdbool.h>
#include <stdio.h>

typedef struct {
    char *text;
    char *origin; /* TYPED, QUOTED or EXPANDED, for each byte of the text */
} word;

enum { TYPED = 't', QUOTED = 'q', EXPANDED = 'e' };

enum { LONGEST_COMMAND = 1 << 20, MAX_COMMAND_LINES = 1000 };

typedef struct {
    word *words;
    int count;
    int line; /* on which it starts */
} statement;

/* The variables for $NAME, each as NAME=VALUE. A later one overrides an earlier. */
typedef struct {
    const char **each;
    int count;
} definitions;

typedef struct {
    const char *at;
    int line;
    const definitions *defined;
    char fault[200];
    bool has_given_up; /* a command was too long, so nothing after it may run */
} lexer;

typedef enum {
    LEXED,
    LEXED_ALL,
    LEX_NEEDS_MORE, /* the text ends within quotes or after a \, and the lexer has not moved */
    LEX_FAULT       /* the lexer is past the statement, whose words are given as far as they could be read */
} lex_outcome;

/* Reads the next statement. Free it whatever the outcome. */
lex_outcome next_statement(lexer *from, statement *next);

void statement_free(statement *freed);

/* Appends a word verbatim, with no unquoting or expansion. Returns false if there is no memory. */
bool add_word(statement *to, const char *text, char origin);

/* The length of the name that the text starts with: a letter or _, then those and digits. */
size_t name_length(const char *text);

/* Returns a pointer to the = in a word of the form NAME=..., or NULL. */
const char *option_sign(const word *candidate);

/* Writes the statement so that it reads back the same. */
void write_statement(FILE *out, const statement *written);
