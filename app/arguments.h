/* The program's command line. */
#pragma once

#include "app/shell/session.h"

typedef struct {
    bool is_file; /* -f, not -c */
    const char *text;
} script_source;

typedef struct {
    script_source *scripts;
    const char **files;
    int script_count, file_count;
    bool interactive, plain, demo;
    bool answered; /* --help or the like has been printed, and there is no more to do */
} arguments;

/* Parses the command line, and applies its settings to the session. Call arguments_free whatever it
 * returns. */
exit_status parse_arguments(int count, char **words, session *into, arguments *parsed);

void arguments_free(arguments *freed, session *of);
