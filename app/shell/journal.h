/* The journal: what each command that succeeded had to show, kept for `report`. It holds copies, never
 * values, so dropping a value still frees it. */
#pragma once

#include "app/render/figure.h"

typedef struct journal_entry {
    struct journal_entry *next;
    char *command;
    char *html;             /* its tables, text and notes */
    figure *figure;         /* or NULL */
    kl_small_string device; /* empty if the command is not timed */
    double total_ms, kernel_ms;
    int64_t bytes; /* that it takes */
} journal_entry;

typedef struct {
    journal_entry *first, *last;
    int64_t bytes;
    int64_t left_out; /* commands dropped for want of room */
    bool is_off;
} journal;

typedef struct call call;

/* Adds a call that succeeded. It takes over `text`, the command as it would be typed, which may be NULL. */
void add_to_journal(journal *to, call *ended, char *text);

void journal_free(journal *freed);

/* Writes the journal as one HTML page, which needs no other file. */
void write_report(FILE *out, const journal *written, const char *title);
